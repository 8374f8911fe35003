/* For --strict: only the home, the mounts and temporary directories can be written to. */
#pragma once

#include "base/error.h"
#include "base/strlist.h"

/* Inside the sandbox's root. */
int landlock_restrict(const struct strlist *workspaces, struct error *err);
