/* Takes over a sandbox of the environment's name that no environment made. */
#pragma once

#include "env/state.h"

/* Whether it has the file's agent and workspace. */
bool env_adopt_matches(const struct env_request *request, const struct sandbox *sandbox);
/* Counts those two as created, so that all else that is settled at creation waits. */
void env_adopt_plan(struct env_plan *plan, const struct env_state *state);
/* The state must have been saved, or the sandbox would pass for what an interruption left. */
int env_adopt(const struct environment *environment, struct error *err);
