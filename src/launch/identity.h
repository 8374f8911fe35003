/*
 * Who a sandbox is on the host. An ordinary user's sandboxes run as that user. Root's run under an
 * id that no account has, since anything running as host uid 0 could change the machine.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct identity {
	uid_t uid;
	gid_t gid;
	bool from_root;
};

struct identity identity_of_sandboxes(void);
/* Like fork(), into new namespaces. Explains a refusal. */
pid_t identity_clone(uint64_t namespaces, struct error *err);
/* Makes `uid` and `gid` in the child's user namespace stand for the sandbox's identity. */
int identity_map(const struct identity *identity, pid_t child, uid_t uid, gid_t gid,
		 struct error *err);
/* Root only: shows the files of a detached mount's owner as the sandbox's, and back. */
int identity_map_tree(const struct identity *identity, int tree, const char *path,
		      struct error *err);
/* Adds the likely cause and its cure to a failure to set namespaces up. Returns `result`. */
int identity_explain(int result, struct error *err);
