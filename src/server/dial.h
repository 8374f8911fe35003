/* The sandbox's end of -L, -D and -W, on either lane: its rule and its events. */
#pragma once

#include "sandbox/events.h"
#include "sandbox/link.h"

#define DIAL_RULE "forwards reach only the sandbox's loopback: localhost, 127.0.0.0/8 and ::1"

/* Asks init to connect, under `id`. Returns false, and records why, if DIAL_RULE forbids it. */
bool dial_start(struct link *link, const struct event_source *events, uint32_t id, const char *host,
		unsigned port);
/* `failure` is NULL if it connected. */
void dial_record(const struct event_source *events, const char *host, unsigned port,
		 const struct error *failure);
