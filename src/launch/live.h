/* Changes the mounts of a sandbox while it runs. These leave the process in its namespaces. */
#pragma once

#include "sandbox/record.h"

int live_mount(const char *name, const struct workspace *workspace, struct error *err);
int live_unmount(const char *name, const char *target, struct error *err);
