/* One file or symbolic link in a tree that may be hostile. No link is ever followed. */
#pragma once

#include <sys/stat.h>

#include "base/error.h"

struct entry {
	int root;
	const char *path;
	bool exists; /* Directories and special files do not count. */
	struct stat status;
};

/* A path that is missing, or has a file or link in its way, gives one that does not exist. */
int entry_find(int root, const char *path, struct entry *entry, struct error *err);
/* Of the modes, only `mode_bits` count. Returns 1 if they are the same, or 0. */
int entry_equal(const struct entry *a, const struct entry *b, mode_t mode_bits, struct error *err);

/* The rest return -1 and set errno. This one opens the directory of a path, making it if asked. */
int entry_open_parent(int root, const char *path, bool make);
/*
 * Copies with the permissions and times, sharing blocks where it can, to a name that is free.
 * `status` says which of the two kinds it is, and gets what was really read.
 */
int entry_copy_at(int from_dir, const char *from, struct stat *status, int to_dir, const char *to);
/* The same by path, making directories. */
int entry_copy(const struct entry *entry, int to_root, const char *to);

static inline int64_t entry_changed_at(const struct stat *status)
{
	return status->st_ctim.tv_sec * INT64_C(1000000000) + status->st_ctim.tv_nsec;
}
