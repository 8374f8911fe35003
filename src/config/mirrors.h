/*
 * The registries that the host's package managers are set to use. Only the system's and the user's
 * own settings are read, never a workspace's.
 */
#pragma once

#include "base/strlist.h"

/* Adds HOST:PORT for each. The first call may ask npm and conda for their defaults, and runs
 * no program in the `untrusted` directories. */
void mirrors_list(const struct strlist *untrusted, struct strlist *resources);
/* Adds the NAME=VALUE items that send npm and pip to the same ones, without credentials. */
void mirrors_variables(struct strlist *env);
