/* Directory trees whose contents are hostile: any depth, any mode, links to anywhere. */
#pragma once

#include <fcntl.h>
#include <sys/types.h>

#include "base/error.h"

/* Removes an entry and all below it, following no link. A missing one is no error. */
int tree_remove(int parent, const char *path, struct error *err);
/* Makes `id` the user and group of everything. */
int tree_give(const char *path, uid_t id, struct error *err);
/* The bytes of disk in use, as far as they can be read. */
uint64_t tree_size(const char *path);

/* The rest return a descriptor, or -1 and errno. These three fail with ELOOP at a symbolic link. */
int tree_open(int root, const char *path, int flags);
int tree_open_host(const char *path, int flags);
/* Makes `path` and its missing parents, as a directory or an empty file, and opens it O_PATH. */
int tree_make(int root, const char *path, bool is_directory);

/* These two follow links as if `root` were the root directory, so none leads out of it. */
#define TREE_OWN_ROOT                                                                              \
	AT_FDCWD /* For absolute paths. It needs no openat2(), which gVisor lacks.                 \
		  */
int tree_open_following(int root, const char *path, int flags);
int tree_make_following(int root, const char *path);
