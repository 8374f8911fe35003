/*
 * What a network rule is about: a name (a.test), a pattern (*.a.test, **.a.test, a?.test, **), an
 * address or a CIDR, each with an optional :PORT.
 */
#pragma once

#include "base/error.h"
#include "policy/ip.h"

/* Inside a sandbox, the name of the host's loopback. Rules call it `localhost`. */
#define RESOURCE_HOST_NAME "host.docker.internal"

struct resource {
	char *text; /* The whole, in its one spelling. */
	char *name; /* NULL for an address or a CIDR. */
	struct in6_addr network;
	int prefix;
	int port; /* 0 for all. */
};

/* Whether a URL on the host with this host part means the loopback that has that name. */
bool resource_is_loopback(const char *host);
/* A failure names the part that is wrong. */
int resource_parse(const char *text, struct resource *resource, struct error *err);
/* For a resource with a name. */
bool resource_matches(const struct resource *resource, const char *name);
void resource_free(struct resource *resource);
