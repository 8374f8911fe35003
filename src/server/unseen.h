/* What libssh tells only its debug log. Logging is too slow for data, so it is on only briefly. */
#pragma once

#include "server/connection.h"

typedef int channel_writer(ssh_channel channel, const void *data, uint32_t size);

/*
 * libssh refuses `ssh -R` for a Unix socket by itself. This lets our log say why, but only while a
 * connection has no channel, which is when clients ask. It comes before libssh reads from the
 * connection. NULL stops listening.
 */
void unseen_listen(struct connection *connection);

/*
 * Makes a channel's first write. libssh 0.10 takes 10 from the client's packet size, which it does
 * not show, and with nothing left it queues empty packets until its buffer has 256 MiB. This aborts
 * the connection at the first of them.
 */
int unseen_first_write(struct connection *connection, channel_writer *writer, ssh_channel channel,
		       const void *data, uint32_t size);
