/* Where port forwards may lead. No name is ever looked up. */
#pragma once

#include "base/strlist.h"

/*
 * Adds the numeric addresses to try for a forward's host, in order. Returns false, adding none,
 * unless the host is `localhost`, in 127.0.0.0/8, or ::1.
 */
bool forward_loopback_addresses(const char *host, struct strlist *addresses);
/* The addresses that `ssh -R` listens on. Any request beyond loopback is narrowed to it. */
void forward_listen_addresses(const char *host, struct strlist *addresses);
/* `allowed` holds port numbers, or `*`. Port 0 asks for any free port. */
bool forward_may_listen(const struct strlist *allowed, unsigned port);
