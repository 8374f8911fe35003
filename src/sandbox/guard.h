/* Applies the mount policy to this machine's real paths, at creation and again at every start. */
#pragma once

#include "sandbox/record.h"

int guard_workspaces(const struct sandbox *sandbox, struct error *err);
/* Adds the directories that must never show in a sandbox. */
void guard_private_dirs(struct strlist *dirs);
