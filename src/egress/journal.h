/* What `sbx policy log` reads: a line for each connection, and for each refused look-up. */
#pragma once

#include "base/error.h"
#include "policy/network.h"

void journal_init(const char *sandbox);
/* `rule` and `refusal` may be NULL. Safe in any thread. */
void journal_add(const char *kind, const char *host, int port, const struct net_rule *rule,
		 const struct error *refusal);
