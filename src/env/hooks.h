/* An environment's lifecycle commands, which run on the host. */
#pragma once

#include "env/plan.h"

#define ENV_INITIALIZE "initialize"
#define ENV_POST_CREATE "postCreate"
#define ENV_PRE_REMOVE "preRemove"

void env_hooks_plan(struct env_plan *plan, const char *phase, unsigned flags);
bool env_hooks_will_run(const struct env_request *request, const char *phase);
/* Runs them in order, up to the first that fails. EINTR if the user interrupts one. */
int env_hooks_run(const struct env_request *request, const char *phase, struct error *err);
