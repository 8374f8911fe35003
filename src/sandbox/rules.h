/* Stored network rules: {"preset": NAME, "rules": {RESOURCE: {"allow": BOOL, "source": TEXT}}}. */
#pragma once

#include "base/strlist.h"
#include "policy/network.h"

#define RULES_FILE "policy.json"
#define RULES_LOCAL "local"

/* The preset's, the mirrors and the global rules, and with a name that sandbox's too. */
int rules_load(const char *sandbox, struct net_rules *rules, struct error *err);
/* Only those that are stored for one scope. */
int rules_load_scope(const char *sandbox, struct net_rules *rules, struct error *err);

/*
 * Adds all or none. Where the scope has the opposite rule, a local one is refused, and a kit's
 * leaves or makes it a deny.
 */
int rules_add(const char *sandbox, const struct strlist *resources, bool allow, const char *source,
	      struct error *err);
int rules_remove(const char *sandbox, const struct strlist *resources, struct error *err);
int rules_set_preset(const char *preset, struct error *err);

/*
 * Why a query was refused, and the command that would let it through. `address` is what it resolved
 * to, or NULL. Fills in `err`, and returns -EACCES.
 */
int rules_explain(const char *sandbox, const struct net_query *query, struct net_verdict verdict,
		  struct error *err);
