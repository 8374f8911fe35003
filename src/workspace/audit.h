/*
 * What the guard of git cannot prevent, it can notice: a config is open for a moment after the host
 * has replaced it, and a sandbox can make a submodule of its own. The host may have made the same
 * change, so it is reported, and never undone.
 */
#pragma once

#include <jansson.h>

#include "base/strlist.h"

/* Takes a git directory as it is now for the user's own doing. `known` is a JSON object. */
void audit_accept(json_t *known, const char *git_dir);
/* Adds each new setting or hook that could make git run a program, and accepts it. */
void audit_check(json_t *known, const char *git_dir, struct strlist *news);
