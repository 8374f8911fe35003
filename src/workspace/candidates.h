/* For changes.c: the paths that a sandbox may have changed, found as cheaply as can be. */
#pragma once

#include "workspace/changes.h"

int candidates_find(struct changes *changes, struct error *err);
/* NULL if the path was not asked for, or is one that is never applied. */
struct change *candidates_add(struct changes *changes, const char *path);
