/*
 * Keeps git in a sandbox from recording what --hide has emptied. An untracked file is ignored
 * there. A tracked one is refused: the index is the host's too, and the repository has its contents
 * anyway.
 */
#pragma once

#include "launch/plan.h"

/* The keys of `masks` are the host paths of all that is hidden. */
int hide_git_plan(const struct sandbox *sandbox, json_t *masks, struct plan *plan,
		  struct error *err);
