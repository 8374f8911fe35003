/*
 * A trunk carries the sandbox interface over one byte stream, to a sandbox that can hand over no
 * descriptor. Its near end, sbx-trunk, answers on the host's init socket. Its far end, a run of
 * sbx-init, makes a connection to the real init for each. Where init hands over a descriptor, the
 * near end hands over one of the same kind, and the two ends copy between them.
 *
 * Each end is a process with one trunk, and exits when that fails. The far end is hostile.
 */
#pragma once

#include <stdnoreturn.h>

#include "base/util.h"

#define TRUNK_VERSION 1
/* The most that a frame from the far end holds. */
#define TRUNK_CHUNK (128 * KIB)
/* In the sandbox's directory. sbx-egress listens, and the near end connects. */
#define TRUNK_EGRESS_SOCKET "egress.sock"

/* What sbx-trunk inherits. */
enum trunk_fd {
	TRUNK_FD_LISTENER = 3,
	TRUNK_FD_STREAM,
	TRUNK_FD_CARRIER, /* A pidfd of the engine's command that carries the stream. */
	TRUNK_FD_END,
};

enum frame_type {
	FRAME_HELLO = 1, /* The far end's first. Its id is TRUNK_VERSION. */
	FRAME_PING,      /* The far end sends it back. */
	/* The id of these is a channel's, which the near end chose. */
	FRAME_OPEN,
	FRAME_MESSAGE,
	FRAME_CLOSE,
	/* The id of these is a stream's, which the far end chose. */
	FRAME_EGRESS, /* A new connection to the proxy. */
	FRAME_DATA,
	FRAME_END,    /* The sender has no more. */
	FRAME_STOP,   /* The sender takes no more. */
	FRAME_CREDIT, /* A uint32_t: the sender takes that many more bytes. */
	FRAME_WINDOW, /* A struct winsize. */
	/* In place of FRAME_HELLO, if another program listens on the proxy's port. */
	FRAME_HELLO_PORT_TAKEN,
};

/* The body follows. */
struct frame {
	uint32_t type;
	uint32_t id;
	uint32_t size;
};

typedef void trunk_handler(const struct frame *frame, const char *body);

/* `input` and `output` differ. */
void trunk_open(int input, int output, size_t max_body, trunk_handler *handler);
/* Sends what is queued, and handles one event. */
void trunk_turn(int timeout_ms);
noreturn void trunk_fail(const char *reason);

void trunk_send(enum frame_type type, uint32_t id, const void *body, size_t size);
/* The same in two steps: room for a body, and then its frame. */
char *trunk_reserve(size_t size);
void trunk_commit(enum frame_type type, uint32_t id, size_t size);
/* Streams then wait, so that a keystroke never queues behind much. */
bool trunk_is_full(void);
