/* Fits a root file system out for sandboxes. Its contents may be hostile. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/strlist.h"

/* Where the launcher writes what login shells read. */
#define FURNISH_PROFILE "/run/sbx/profile.sh"
#define FURNISH_BUNDLE "/run/sbx/ca-bundle.crt"
#define FURNISH_JAVA_STORE "/run/sbx/cacerts"
#define FURNISH_JAVA_OPTION "-Djavax.net.ssl.trustStore=" FURNISH_JAVA_STORE
#define FURNISH_DPKG "/run/sbx/bin/dpkg"

/*
 * Adds the agent's account, mount points, and set-up for shells and apt. Unless the root is the one
 * for the host's tools, it also gets the host's time zone.
 */
int furnish_root(int root, bool is_hosts, struct error *err);
/* In a container whose root is the agent: gives the image the same accounts and set-up, once. */
int furnish_container(struct error *err);
/* For an agent that cannot write its root: the least to mount there, as path and text. */
void furnish_outside(uid_t uid, gid_t gid, struct strlist *pairs);
/* Removes the files that each sandbox gets its own of. furnish_root() does this too. */
int furnish_forget_host(int root, struct error *err);
/* Replaces a file, making its parents. */
int furnish_file(int root, const char *path, const void *data, size_t size, struct error *err);
