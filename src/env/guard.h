/* Makes read-only the environment files that a sandbox was created without. */
#pragma once

#include "env/plan.h"

void env_guard_plan(struct env_plan *plan, const struct sandbox *existing);
/* Fails with EBUSY if that takes a restart, and the sandbox has open connections. */
int env_guard_apply(const struct env_plan *plan, const struct sandbox *existing, struct error *err);
