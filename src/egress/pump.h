/* Moves bytes both ways between two sockets, each plain or TLS, in the calling thread. */
#pragma once

#include <openssl/ssl.h>

#include "egress/http.h"

struct side {
	int fd; /* Non-blocking. A server's may be -1 until the first request has been read. */
	SSL *tls;
};

struct pump {
	struct side client, server;
	struct http_reader *reader; /* If set, what the client sends passes through it. */
	struct buffer to_server;    /* What the reader has made, and is not yet sent. */
};

/*
 * Returns when both directions have ended. Fails if the reader does, and with ECONNRESET if the
 * server's side broke, so that the client can be told that what it has is incomplete.
 */
int pump_run(struct pump *pump, struct error *err);

/* Completes a TLS handshake, within a time limit. */
bool side_handshake(struct side *side);
/* Sends a short, last message, and gives the peer a moment to read it. */
void side_say_last(struct side *side, const char *text);
void side_close(struct side *side);
