/* The client's side of the sandbox interface: requests built, and replies checked. */
#pragma once

#include <sys/ioctl.h>

#include "base/message.h"
#include "sandbox/protocol.h"

struct spawn_request {
	enum init_program program;
	struct strlist arguments;
	struct strlist env;
	const char *directory;
	bool pty;
	struct winsize window;
	const struct terminal_keys *keys; /* NULL for the defaults. */
};

/* With a pty, `input` and `output` are both its master, and `error` is -1. */
struct streams {
	int input;
	int output;
	int error;
};

struct message request_spawn(uint32_t id, const struct spawn_request *spawn);
struct message request_resize(uint32_t id, const struct winsize *window);
struct message request_signal(uint32_t id, int signal_number);
/* For INIT_CONNECT and INIT_LISTEN. */
struct message request_socket(enum init_message type, uint32_t id, const struct strlist *addresses,
			      unsigned port);
void spawn_request_free(struct spawn_request *spawn);

/* Returns false if `fd` is not a terminal. */
bool terminal_keys_read(int fd, struct terminal_keys *keys);

/*
 * Takes the descriptors of INIT_STARTED, INIT_CONNECTED or INIT_ACCEPTED. Only pipes, sockets and
 * ptys pass, since a file of the sandbox's choosing could block its reader.
 */
int reply_take_streams(struct message *reply, struct streams *streams, struct error *err);
/* The same for a socket, which it returns. */
int reply_take_socket(struct message *reply, struct error *err);
