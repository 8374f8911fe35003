/* Directory trees whose contents are hostile: any depth, any mode, links to anywhere. */
#pragma once

#include "base/error.h"

/* Removes the directory and all below it, following no link. A missing one is no error. */
int tree_remove(const char *path, struct error *err);

/* Opens `path` below `root`, through no symbolic link. Returns -1 and sets errno on failure. */
int tree_open(int root, const char *path, int flags);
/*
 * Makes `path` and its missing parents below `root`, as a directory or as an empty file, and opens
 * it with O_PATH. Fails with ELOOP at any symbolic link. Returns -1 and sets errno on failure.
 */
int tree_make(int root, const char *path, bool is_directory);
