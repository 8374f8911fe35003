/* What every session finds ready: our programs and files in /run/sbx, and the environment. */
#pragma once

#include "launch/layout.h"

void runtime_plan(const struct layout *layout, struct plan *plan);
