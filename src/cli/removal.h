/* Removing a sandbox, without losing work. */
#pragma once

#include "base/pending.h"
#include "cli/command.h"
#include "sandbox/record.h"

/* Fails unless the sandbox exists, is idle, and has no work to lose, which it lists. */
int removal_check(const char *name, struct error *err);
/* Asks, unless --force was given. What would be refused anyway is refused first. */
int removal_confirm(const struct args *args, const struct strlist *names, struct error *err);

/* Fails as removal_check() does without `force`. With it, commits are saved first. */
int removal_run(const char *name, bool force, struct error *err);
/* The same, but even `force` ends no connection. */
int removal_run_idle(const char *name, bool force, struct error *err);

/* These use force, on what the user did not name. So ENOENT, if another has taken its name. */
/* For one that this command made. */
int removal_run_own(const struct sandbox *sandbox, struct error *err);
/* For one whose creation failed. A pod is not asked for its work. What fails is left in `note`. */
void removal_run_unfinished(const struct sandbox *sandbox, struct pending *note);
/* For one that sandboxes_abandoned() names. `force` is ignored. */
int removal_run_abandoned(const char *name, bool force, struct error *err);
