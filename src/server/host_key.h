/*
 * The daemon's host keys, loaded once before any worker starts. There are two, since some Java
 * clients know no Ed25519.
 */
#pragma once

#include <libssh/server.h>

#include "base/error.h"

/* Replaces a stored key that is missing or damaged: clients learn the keys from the proxy. */
int host_keys_load(struct error *err);
/* Makes `ssh` a server on `fd` with these keys, as ssh_bind_accept_fd() does. For any thread. */
int host_keys_accept(ssh_session ssh, int fd);
/* "TYPE BASE64" for each, separated by commas. */
const char *host_keys_public(void);
void host_keys_unload(void);
