/* Shows how a plan differs from what has been approved. */
#pragma once

#include <stdio.h>

#include "env/state.h"

/* All are {KEY: TEXT}, and may be NULL. */
struct env_baseline {
	json_t *approved;
	json_t *may_run; /* The commands that need no new approval to run again. */
	json_t *created; /* NULL unless the sandbox stays. */
};

/* Prints nothing, and returns false, if there is nothing to approve. */
bool env_review(const struct env_plan *plan, const struct env_baseline *baseline, FILE *file);
/* Whether any of what is settled at creation is no longer as the plan has it. */
bool env_review_waits(const struct env_plan *plan, json_t *created);
/*
 * The plan's effects that have all the flags `with` and none of `without`, as {KEY: TEXT}. A
 * skipped one has the text that it has in `earlier`, if any.
 */
json_t *env_review_texts(const struct env_plan *plan, unsigned with, unsigned without,
			 const json_t *earlier);
