/*
 * A leased connection to a sandbox's init, on a libuv loop.
 *
 * Opening starts the sandbox if it is stopped, through a launcher process, and ends within
 * LINK_OPEN_TIMEOUT_MS of the last progress with `ready` or `lost`. Callbacks come only from the
 * loop, never from within a call below, and may close the link. After `lost`, closing is all that
 * is left to do.
 */
#pragma once

#include <uv.h>

#include "base/message.h"
#include "sandbox/lease.h"

#define LINK_OPEN_TIMEOUT_MS 10000

struct link;

struct link_handler {
	void (*ready)(void *context);
	/* Starting is slow, but under way. This one may be NULL, and must not close the link. */
	void (*progress)(void *context, const char *text);
	/* The message is untrusted. The handler may take its descriptors. */
	void (*message)(void *context, struct message *message);
	void (*lost)(void *context, int result, const struct error *err);
};

/* `name` has passed name_check(). */
struct link *link_open(uv_loop_t *loop, const char *name, enum lease_kind kind, uint32_t holder,
		       const struct link_handler *handler, void *context);
/* Consumes the message. A failure is reported through `lost`. */
void link_send(struct link *link, struct message message);
/* As sending INIT_CONNECT, and answered the same way, but often without waiting for init. */
void link_connect(struct link *link, uint32_t id, const struct strlist *addresses, unsigned port);
/* Moves a ready link's socket and lease into `message`, for another process to use. */
void link_hand_over(struct link *link, struct message *message);
/* Accepts NULL, and leaves NULL. */
void link_close(struct link **link);
