/*
 * The registries that the host's package managers are set to use. Only the system's and the user's
 * own settings are read, never a workspace's.
 */
#pragma once

#include "base/strlist.h"

#define MIRRORS_APT_SETTINGS "/etc/apt/apt.conf /etc/apt/apt.conf.d/*"

typedef void mirrors_dir_lister(struct strlist *dirs);

/*
 * Adds HOST:PORT for each. The first call may ask npm and conda for their defaults. Only then does
 * it call `list_untrusted`, and it runs no program in those directories.
 */
void mirrors_list(mirrors_dir_lister *list_untrusted, struct strlist *resources);
/* Adds the URLs of apt's sources, unless its settings hold no URL, and so no proxy. */
void mirrors_apt_proxied(struct strlist *urls);
/* Adds the NAME=VALUE items that send npm and pip to the same ones, without credentials. */
void mirrors_variables(struct strlist *env);

/*
 * An http:// or https:// URL as a sandbox gets it, allocated: without its user, its password and
 * any token, and with the host's loopback under the name that it has inside.
 */
char *mirrors_sandbox_url(const char *text);
/* Whether a part of a URL looks random. */
bool mirrors_is_token(const char *word);
