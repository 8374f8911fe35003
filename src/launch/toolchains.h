/* Lends the toolchains in the user's home at their host paths, so a .venv works for both. */
#pragma once

#include "launch/layout.h"

void toolchains_lend(const struct layout *layout, struct plan *plan);
