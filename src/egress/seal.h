/* Secrets at rest: libsodium's secretbox, under a key that only this user's state directory has. */
#pragma once

#include "base/error.h"

/* Both allocate their result. Sealing makes the key if there is none. */
int seal_close(const char *plain, char **sealed, struct error *err);
int seal_open(const char *sealed, char **plain, struct error *err);
/* Wipes and frees a string. For the cleanup attribute. */
void seal_wipe(char **plain);

#define cleanup_wipe __attribute__((cleanup(seal_wipe)))
