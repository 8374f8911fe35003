/* Applying: has a plan approved, and carries it out. `args` are for asking the user. */
#pragma once

#include "env/plan.h"

/* Only prints what applying would ask. */
int env_apply_preview(struct env_request *request, struct error *err);
/* Creates the sandbox, or brings it up to date. Returns whether it is new. */
int env_apply(const struct args *args, struct env_request *request, struct error *err);
/* Returns whether there was a sandbox. */
int env_apply_removal(const struct args *args, struct env_request *request, struct error *err);
