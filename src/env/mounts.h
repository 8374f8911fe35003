/* What an environment mounts, and which of its own files a sandbox could change. */
#pragma once

#include "env/plan.h"

int env_mounts_plan(struct env_plan *plan, struct error *err);
/* Adds the host directories that the planned sandbox can write. */
void env_mounts_writable(const struct env_plan *plan, struct strlist *dirs);
