/*
 * Who a sandbox is on the host. An ordinary user's sandboxes run as that user. Root's run under an
 * id that no account has, since anything running as host uid 0 could change the machine.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct owner {
	uid_t uid;
	gid_t gid;
	bool for_root;
};

struct owner owner_of_sandboxes(void);
/* Makes a tree that we have just written the sandboxes' own. */
int owner_give(const char *path, struct error *err);
