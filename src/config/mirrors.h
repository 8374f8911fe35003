/*
 * The registries that the host's package managers are set to use. Only the system's and the user's
 * own settings are read, never a workspace's.
 */
#pragma once

#include "base/strlist.h"

typedef void mirrors_dir_lister(struct strlist *dirs);

/*
 * Adds HOST:PORT for each. The first call may ask npm and conda for their defaults. Only then does
 * it call `list_untrusted`, and it runs no program in those directories.
 */
void mirrors_list(mirrors_dir_lister *list_untrusted, struct strlist *resources);
/* Adds the NAME=VALUE items that send npm and pip to the same ones, without credentials. */
void mirrors_variables(struct strlist *env);
