/*
 * The base: what sandboxes over the host's tools share, made once for each state of the host's
 * packages.
 *
 * An unprivileged overlay cannot copy up what the host's root owns. So the base has a root with the
 * sandboxes' own copies of /etc and of the package manager's records, and a skeleton of /usr: every
 * directory again, empty, which as a middle layer makes each of them writable.
 */
#pragma once

#include "base/error.h"
#include "base/strlist.h"

#define BASE_ROOT "root"
#define BASE_SKELETON "skeleton"
/* Whoever uses a base holds a lease on this file. */
#define BASE_LOCK "lock"

/* Finds or makes the current base. Returns a lease on it, and its allocated path in *dir. */
int base_acquire(char **dir, struct error *err);
/* The host's directories of programs: /usr, and /bin and the like unless they are links. */
void base_lent_dirs(struct strlist *dirs);
