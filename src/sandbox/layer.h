/*
 * A sandbox's private layers: what it changed in its root, in /usr and in each lent toolchain.
 * Each is a directory with the `upper` and `work` of an overlay, named after where it is mounted.
 */
#pragma once

#include "base/error.h"
#include "base/strlist.h"

#define LAYER_OPAQUE_ATTRIBUTE "user.overlay.opaque"

#define SANDBOX_LAYERS "layers"

/* The layer's directory, allocated. */
char *layer_path(const char *name, const char *target);
/* Makes a layer of an empty directory. */
int layer_fill(const char *path, struct error *err);
/* Makes the layer unless it exists. */
int layer_prepare(const char *name, const char *target, struct error *err);
/* Adds the targets that have a layer, each before any that lies in it. */
int layer_list(const char *name, struct strlist *targets, struct error *err);
/* Whether this directory of an upper layer hides all that the lower ones have there. */
bool layer_is_opaque(int dir);
