/* Host paths that the user names, in folders where a sandbox may have planted links. */
#pragma once

#include "base/error.h"

/*
 * The absolute path, free of links but for its last part unless `follow` is set. It fails at a link
 * that lies in any sandbox's writable mount and leads out of it. Open the result through no link.
 */
int host_path_resolve(const char *path, bool follow, char **resolved, struct error *err);
/* Resolves a file in that way, and returns a descriptor for reading it. */
int host_path_open(const char *path, struct error *err);
