/*
 * The SSH server. A sandbox's connections spread over worker threads of its own, each with its
 * loop. These functions are for the daemon's main thread.
 */
#pragma once

#include <uv.h>

#include "base/error.h"
#include "policy/name.h"
#include "sandbox/protocol.h"

/* Of TCP clients that have not yet logged in. */
#define SERVER_MAX_STRANGERS 64

/* A connection that the daemon passes to the server. */
struct admission {
	int fd;
	/* A TCP client must bring a key, and its user name picks the sandbox. */
	bool over_tcp;
	bool by_lane; /* It speaks the protocol of the fast lane, not SSH. */
	char sandbox[NAME_MAX_LENGTH + 1];
	uint32_t client_pid;
	bool has_keys;
	struct terminal_keys keys;
	struct connection *moved; /* A TCP client that has logged in on another worker. */
	struct admission *prev, *next;
};

/* `on_idle` is called, in any thread, when the last connection has ended. */
int server_start(uv_loop_t *loop, void (*on_idle)(void), struct error *err);
/* The server then owns the descriptor. The proxy is answered with MESSAGE_DONE or a failure. */
void server_admit(const struct admission *admission);
/* Ends every connection soon, telling each client the reason, which must be a constant. */
void server_disconnect_all(const char *reason);
size_t server_connection_count(void);
/* Ends every connection, and waits for the workers. */
void server_stop(void);
