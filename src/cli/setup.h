/* What `reset` needs of `setup ssh`. */
#pragma once

#include "cli/command.h"

/* Undoes the setup, or the part that --config or --alias names. */
int setup_remove(const struct args *args, struct error *err);
