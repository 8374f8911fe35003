/*
 * What mounts cannot prevent, the guard of git undoes. A config is open for a moment after the host
 * has replaced it, a mount does not hold in a namespace that lacks it, and a sandbox can make a
 * submodule of its own. Nothing says who made a change: both sides write as one user, both can
 * rename a config.lock into place, and only root's fanotify names the writer. So only what names a
 * program is undone, only if a process ran in the sandbox meanwhile, and it is always kept aside.
 */
#pragma once

#include <jansson.h>
#include <sys/types.h>

#include "base/util.h"

#define AUDIT_BUSY (-1)

struct audit {
	const char *name; /* Of the sandbox. */
	json_t *known;    /* By path, what was last accepted. */
	pid_t init;
	int64_t activity; /* From before that was read. */
};

/* A number that stays the same while only init runs, from 0 at the start; or AUDIT_BUSY. */
int64_t audit_activity(pid_t init);

/* These take what is there now for the user's own doing. */
void audit_accept_config(struct audit *audit, const char *path);
void audit_accept_hooks(struct audit *audit, const char *path);
/* These undo and report what is new, and accept the rest. */
void audit_check_config(struct audit *audit, const char *path);
void audit_check_hooks(struct audit *audit, const char *path, bool is_read_only);
/* For a file that has no place in a git directory. */
void audit_remove(const char *name, const char *path);
