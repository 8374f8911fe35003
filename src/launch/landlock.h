/* For --strict: only the home, the mounts and temporary directories can be written to. */
#pragma once

#include "launch/plan.h"

/* Inside the sandbox's root. */
int landlock_restrict(const struct sandbox *sandbox, const struct plan *plan, struct error *err);
