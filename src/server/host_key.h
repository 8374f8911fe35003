/* The daemon's Ed25519 host key. It is loaded once, before any worker starts. */
#pragma once

#include <libssh/libssh.h>

#include "base/error.h"

/* Makes a new key if the stored one is missing or unreadable: clients learn it from the proxy. */
int host_key_load(struct error *err);
/* For the caller to own. */
ssh_key host_key_copy(void);
/* "TYPE BASE64" */
const char *host_key_public(void);
void host_key_unload(void);
