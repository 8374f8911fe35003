/*
 * Fits the copies of the host's package settings for sandboxes: their URLs lose passwords and
 * tokens, and apt's proxy becomes ours.
 */
#pragma once

#include "base/error.h"

/* `root` holds the copies, at the paths that they have on the host. */
int registries_fit(int root, struct error *err);
