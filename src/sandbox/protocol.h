/*
 * The sandbox interface: the messages between a client (the daemon, or `sbx exec`) and init.
 *
 * Init greets each connection with INIT_HELLO. A request carries an id that the client chose, and
 * every later message about the same process, connection or listener repeats it. A request that
 * fails is answered with MESSAGE_FAILED. INIT_RELEASE, or the end of the connection, frees what an
 * id holds: a pty hangs up, a listener closes, and a process without a pty runs on.
 *
 * Streams are descriptors. Sandboxes outlive upgrades, so these numbers never change their meaning.
 */
#pragma once

#include <termios.h>

#include "base/util.h"

#define INIT_PROTOCOL_VERSION 1
/* An INIT_FIELD_ENV that starts with this yields to the sandbox's own variable of its name. */
#define INIT_ENV_FALLBACK "?"
#define INIT_SOCKET "init.sock"
#define INIT_MAX_REQUEST (8 * MIB)
#define INIT_MAX_REPLY (4 * KIB)
/* How long processes have between the request to stop and SIGKILL. */
#define INIT_STOP_GRACE_MS 2000
/* The launcher passes the listening socket as this descriptor. */
#define INIT_LISTENER_FD 3
/* And as this one, a lock that init holds for life. */
#define INIT_LOCK_FD 4
/* And as this one, under root, the listener of its seccomp filter. */
#define INIT_SECCOMP_FD 5
#define INIT_PROGRAM "/run/sbx/init"
/* Init is also these programs, when run under their names. */
#define INIT_SUDO "/run/sbx/bin/sudo"
#define INIT_COPY "/run/sbx/copy"
/* Where OpenSSH's server is looked for, and where the host's is lent with its libraries. */
#define INIT_SFTP_SERVERS                                                                          \
	"/usr/lib/openssh/sftp-server", "/usr/libexec/openssh/sftp-server",                        \
		"/usr/lib/ssh/sftp-server", "/usr/libexec/ssh/sftp-server",                        \
		"/usr/libexec/sftp-server"
#define INIT_LENT_SFTP "/run/sbx/sftp"
#define INIT_AGENT_SOCKET "/run/sbx/ssh-agent.sock"

enum init_message {
	INIT_HELLO = 1,     /* VERSION */
	INIT_SPAWN = 2,     /* PROGRAM, ARGUMENT..., ENV..., DIRECTORY, WINDOW, TERMINAL_KEYS */
	INIT_STARTED = 3,   /* Descriptors: a pty master, or stdin, stdout and stderr. */
	INIT_EXITED = 4,    /* STATUS. Output may still be waiting in the streams. */
	INIT_RESIZE = 5,    /* WINDOW */
	INIT_SIGNAL = 6,    /* SIGNAL, for the process group. */
	INIT_CONNECT = 7,   /* ADDRESS..., tried in order; PORT */
	INIT_CONNECTED = 8, /* Descriptor: the socket. */
	INIT_LISTEN = 9,    /* ADDRESS..., PORT */
	INIT_LISTEN_AGENT =
		10, /* The newest such listener gets the connections to INIT_AGENT_SOCKET. */
	INIT_LISTENING = 11, /* PORT */
	INIT_ACCEPTED = 12,  /* ADDRESS and PORT of the peer. Descriptor: the socket. */
	INIT_RELEASE = 13,
	INIT_HANG_UP = 14, /* Closes init's copy of the pty master. INIT_EXITED still follows. */
	/*
	 * Answered with the same type. Descriptors: IPv4 TCP sockets, for the client to connect. It
	 * may add one that is still trying the first address to an INIT_CONNECT.
	 */
	INIT_SPARES = 15,
};

enum init_field {
	INIT_FIELD_VERSION = 1,
	INIT_FIELD_PROGRAM = 2, /* enum init_program */
	INIT_FIELD_ARGUMENT = 3,
	INIT_FIELD_ENV = 4,           /* NAME=VALUE, over the sandbox's own variables. */
	INIT_FIELD_DIRECTORY = 5,     /* Relative to the workspace. Without it: the home. */
	INIT_FIELD_WINDOW = 6,        /* struct winsize. In INIT_SPAWN it asks for a pty. */
	INIT_FIELD_TERMINAL_KEYS = 7, /* struct terminal_keys */
	INIT_FIELD_STATUS = 8,        /* As from wait(). */
	INIT_FIELD_SIGNAL = 9,
	INIT_FIELD_ADDRESS = 10, /* Numeric. */
	INIT_FIELD_PORT = 11,
};

enum init_program {
	INIT_RUN_ARGV = 0,
	INIT_RUN_LOGIN_SHELL = 1,
	INIT_RUN_SHELL_COMMAND = 2, /* One argument, for the shell's -c. */
	INIT_RUN_SFTP = 3,
};

/* The part of a client terminal's modes that a new pty copies. */
struct terminal_keys {
	cc_t control[NCCS];
	uint8_t utf8;
};
