/* The commands that a sandbox's kits run at every start. */
#pragma once

#include "sandbox/record.h"

/* Waits a while for them. A failure is logged, and does not keep the user out. */
void startup_run(const struct sandbox *sandbox);
