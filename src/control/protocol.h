/*
 * The daemon's socket. A client sends one request and gets MESSAGE_DONE or MESSAGE_FAILED, after
 * MESSAGE_PROGRESS if a sandbox is slow to start.
 * Programs of different versions meet here during an upgrade, so numbers keep their meaning.
 */
#pragma once

#include <signal.h>

#include "base/util.h"

#define CONTROL_SOCKET "sbxd.sock"
#define API_SOCKET "api.sock" /* Speaks HTTP. */
#define CONTROL_MAX_MESSAGE (4 * KIB)
/* Held by the one daemon that takes new connections. */
#define DAEMON_LOCK "daemon.lock"
/* Every daemon, draining ones too, holds a lease here labelled with its pid. */
#define DAEMON_LEASES "daemons"

/* Signals reach a draining daemon too, which has no socket. */
#define DAEMON_SIGNAL_LOGOUT SIGUSR1 /* End every SSH connection. */
#define DAEMON_SIGNAL_DRAIN SIGUSR2  /* Make way for a successor, and exit after the last one. */

enum control_message {
	/* Reply: VERSION, HOST_KEY, and TCP_ADDRESS if it listens. */
	CONTROL_STATUS = 2,
	/* NAME, CLIENT_PID, TERMINAL_KEYS. Reply: HOST_KEY; the socket then carries SSH. */
	CONTROL_SSH = 3,
	/* NAME. Starts the sandbox. Reply: descriptors of a greeted socket to init, and a lease. */
	CONTROL_ATTACH = 4,
	/* Applies the settings of the TCP listener. */
	CONTROL_RELOAD = 5,
};

enum control_field {
	CONTROL_FIELD_NAME = 1,
	CONTROL_FIELD_CLIENT_PID = 2,
	CONTROL_FIELD_TERMINAL_KEYS = 3,
	CONTROL_FIELD_HOST_KEY = 4, /* "TYPE BASE64", separated by commas. */
	CONTROL_FIELD_VERSION = 5,
	CONTROL_FIELD_TCP_ADDRESS = 6,
};
