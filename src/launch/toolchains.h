/* Lends the toolchains in the user's home at their host paths, so that a .venv works on both sides.
 */
#pragma once

#include "launch/layout.h"

void toolchains_lend(const struct layout *layout, struct plan *plan);
