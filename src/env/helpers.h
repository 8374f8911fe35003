/* Finds the files of host commands that a sandbox could change, and so get out. */
#pragma once

#include "env/plan.h"

/* Notes a shell command that runs in `dir`, or for NULL in an empty directory. */
void env_helpers_add_script(struct env_plan *plan, const char *key, const char *script,
			    const char *dir);
void env_helpers_add_argv(struct env_plan *plan, const char *key, json_t *argv);
/*
 * For the commands whose keys are in `shown`. It sees only the paths that a command names, not what
 * those go on to load.
 */
void env_helpers_warn(const struct env_plan *plan, const json_t *shown, struct strlist *warnings);
