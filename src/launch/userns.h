/* Making user namespaces, and explaining why the system refuses one. */
#pragma once

#include "sandbox/owner.h"

/* Like fork(), into new namespaces. */
pid_t userns_clone(uint64_t namespaces, struct error *err);
/* Makes `uid` and `gid` in the child's user namespace stand for the sandboxes' owner. */
int userns_map(const struct owner *owner, pid_t child, uid_t uid, gid_t gid, struct error *err);
/* Root only: shows the files of a detached mount's owner as the sandbox's, and back. */
int userns_map_tree(const struct owner *owner, int tree, const char *path, struct error *err);
/* In the sandbox's namespace: leaves the host's ids for the agent's, keeping the capabilities. */
int userns_become_agent(struct error *err);
/* Adds the likely cause and its cure to a failure to set namespaces up. Returns `result`. */
int userns_explain(int result, struct error *err);
