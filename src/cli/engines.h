/* What commands do differently for a sandbox that an engine runs. */
#pragma once

#include "cli/command.h"
#include "sandbox/record.h"

/* Reads the flags, and refuses what the engine cannot do. A cloud sandbox loses its workspace. */
int engines_read_flags(const struct args *args, struct sandbox *sandbox, struct error *err);
/* Adds every sandbox's name, or under --cloud those of the cloud's. */
int engines_list(const struct args *args, struct strlist *names, struct error *err);
