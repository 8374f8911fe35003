/* The clone that becomes a sandbox's init. */
#pragma once

#include "launch/plan.h"

/* Returns once init runs and its socket listens. The caller holds the sandbox's lock. */
int enter_sandbox(const struct sandbox *sandbox, struct plan *plan, struct error *err);
