/*
 * Messages over a Unix stream socket. Only wire_wait() and wire_call() block. A wire never reads
 * past the end of a message, so the socket can go on to carry something else.
 * Failures are negative errnos, after which the wire is only good for closing.
 */
#pragma once

#include "base/message.h"

#define cleanup_wire __attribute__((cleanup(wire_close)))
#define WIRE_CLOSED                                                                                \
	{                                                                                          \
		.fd = -1                                                                           \
	}

struct wire_header {
	uint32_t size;
	uint32_t id;
	uint32_t type;
};

struct wire {
	int fd;
	size_t max_body; /* Of a received message. */
	struct wire_header header;
	size_t header_received;
	struct message incoming;
	struct wire_packet *outgoing;
	size_t outgoing_size;
};

/* The wire then owns `fd`. */
void wire_open(struct wire *wire, int fd, size_t max_body);
void wire_close(struct wire *wire);

/* Consumes the message, and sends what the socket takes. ENOBUFS if too much is unsent. */
int wire_send(struct wire *wire, struct message *message);
int wire_flush(struct wire *wire);
bool wire_has_unsent(const struct wire *wire);

/* Returns 1 with a message for the caller to free, 0 if none is complete, ECONNRESET at the end. */
int wire_receive(struct wire *wire, struct message *message);
/* Flushes and waits for a message. Returns 0, or ETIMEDOUT after `timeout_ms` (-1: never). */
int wire_wait(struct wire *wire, struct message *message, int timeout_ms);
/* Sends the request and waits for the next message. */
int wire_call(struct wire *wire, struct message *request, struct message *reply, int timeout_ms);

/* Sends one short message, which it consumes, on a socket that has nothing unsent. */
int wire_post(int fd, struct message message);
