/* Limits on memory, CPU and processes, through cgroups of version 1 or 2. */
#pragma once

#include <sys/types.h>

#include "sandbox/record.h"

/* Puts a new init under the sandbox's limits, or fails and says why. */
int cgroup_apply(const struct sandbox *sandbox, pid_t init, struct error *err);
/* Removes the groups of a sandbox that has stopped. */
void cgroup_remove(const char *name);
