/*
 * Directories on their way into or out of the state directory. Each is locked while in use, so
 * what a crash left behind can be told from work in progress, and swept away.
 */
#pragma once

#include "base/error.h"

#define SCRATCH_DIR "scratch"
#define cleanup_scratch __attribute__((cleanup(scratch_release)))
#define SCRATCH_NONE                                                                               \
	{                                                                                          \
		.lock = -1                                                                         \
	}

struct scratch {
	char *path;
	int lock;
};

/* Makes an empty directory, to be filled and then renamed into place. */
int scratch_make(struct scratch *scratch, struct error *err);
/* Waits until all in that directory is on the disk, reporting `job` as progress meanwhile. */
int scratch_sync(const char *dir, const char *job, struct error *err);
/* Renames it into place. A directory that has anything in it is never replaced: EEXIST. */
int scratch_commit(const struct scratch *scratch, const char *path, struct error *err);
/* Removes it, unless it has been renamed away. */
void scratch_release(struct scratch *scratch);
/* Takes `dir` out of its place by one rename, then removes it. */
int scratch_discard(const char *dir, struct error *err);

/* The same in `root`, which takes the place of the state directory. */
int scratch_make_in(const char *root, struct scratch *scratch, struct error *err);
int scratch_discard_in(const char *root, const char *dir, struct error *err);
/* Removes only the leftovers. */
void scratch_sweep(const char *root);
