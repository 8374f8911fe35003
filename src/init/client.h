/* A connection from outside, and what it holds in the sandbox. */
#pragma once

#include "base/loop.h"
#include "base/wire.h"

struct client;
struct resource;

struct resource_kind {
	/* Frees the structure that the resource is part of. */
	void (*release)(struct resource *resource);
	/* A later request with the resource's id. May be NULL. */
	void (*request)(struct resource *resource, const struct message *request);
	/* The client has started or stopped keeping up with its messages. May be NULL. */
	void (*congested)(struct resource *resource, bool congested);
};

struct resource {
	const struct resource_kind *kind;
	struct client *client;
	uint32_t id;
	struct resource *prev, *next;
};

/* Greets the client and serves its requests. Owns `fd`. */
void client_start(int fd);
/* Consumes the message. If the client is gone, that is dealt with on a later turn. */
void client_send(struct client *client, struct message message);

void resource_add(struct resource *resource, const struct resource_kind *kind,
		  struct client *client, uint32_t id);
void resource_release(struct resource *resource);
