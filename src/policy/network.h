/* Where a sandbox may connect. Deny beats allow, and no match denies. */
#pragma once

#include <uthash.h>

#include "policy/resource.h"

#define cleanup_rules __attribute__((cleanup(net_rules_free)))

struct net_rule {
	struct resource resource;
	bool allow;
	bool is_mirror; /* The host's own settings name it, so it may be an internal address. */
	char *source;   /* Who made it: local, a preset, a kit or a package manager. */
	char *sandbox;  /* NULL for all. */
	struct net_rule *prev, *next;
	struct net_rule *sibling; /* The next under the same key. */
};

/* Indexed by the fixed end of their name, or by network, so that their number costs nothing. */
struct net_rules {
	struct net_rule *all;
	struct net_index *index;
	bool has_prefix[IP_BITS + 1];
};

struct net_query {
	const char *name;               /* Lower case. NULL if an address was asked for. */
	const struct in6_addr *address; /* NULL until the name has been resolved. */
	bool is_own_address;            /* It is one of the host's. */
	int port;                       /* 0 asks whether any port is open. */
};

enum net_reason {
	NET_ALLOWED,
	NET_NO_RULE,
	NET_DENIED,
	NET_INTERNAL, /* Its name is allowed, but no rule names its address. */
};

struct net_verdict {
	enum net_reason reason;
	const struct net_rule *rule; /* The one that decided, or NULL. */
};

struct net_verdict net_decide(const struct net_rules *rules, const struct net_query *query);

struct net_rule *net_rules_add(struct net_rules *rules, const char *resource, bool allow,
			       const char *source, const char *sandbox, struct error *err);
void net_rules_free(struct net_rules *rules);
