/* Every open connection to a sandbox holds a lease, which `stop` and `rm` can see. */
#pragma once

#include <time.h>

#include "base/strlist.h"

enum lease_kind {
	LEASE_SSH,  /* The holder is the client's pid. */
	LEASE_TCP,  /* The holder is the client's port. */
	LEASE_EXEC, /* The holder is the client's pid. */
};

/* Returns the descriptor that holds it, or -1 and errno: EAGAIN while the sandbox is stopping. */
int sandbox_lease_take(const char *name, enum lease_kind kind, uint32_t holder);
/* Keeps new leases out while the descriptor is open. -1 and EAGAIN if any is held. */
int sandbox_lease_exclude(const char *name);
/* When a lease was last taken, or 0. */
time_t sandbox_lease_taken_at(const char *name);
/* Adds a description of each open connection. */
void sandbox_lease_describe(const char *name, struct strlist *connections);
