/*
 * Masks for --hide. A file stays hidden under any name that it gets later, since a sandbox can
 * rename the directories above it, and would otherwise find it bare at the next start.
 */
#pragma once

#include "launch/plan.h"

int hide_plan(const struct sandbox *sandbox, struct plan *plan, struct error *err);
