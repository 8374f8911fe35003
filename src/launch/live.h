/* Changes the mounts of a sandbox while it runs. These leave the process in its namespaces. */
#pragma once

#include <sys/types.h>

#include "launch/plan.h"

int live_apply(const struct sandbox *sandbox, pid_t init, struct plan *plan, struct error *err);
int live_mount(const char *name, const struct workspace *workspace, struct error *err);
int live_unmount(const char *name, const char *target, struct error *err);
