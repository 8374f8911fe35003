/* Applies the mount policy to this machine's real paths, at creation and again at every start. */
#pragma once

#include "sandbox/record.h"

int guard_mounts(const struct workspace *mounts, size_t count, struct error *err);
/* For a folder that is copied in or lent read-only. */
int guard_copy(const char *path, struct error *err);
/* Adds the directories that must never show in a sandbox. */
void guard_private_dirs(struct strlist *dirs);
/* One of those: where new private workspaces go. Allocated. */
char *guard_copies_root(void);
