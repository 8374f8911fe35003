/*
 * libssh refuses `ssh -R` for a Unix socket by itself, and tells only its debug log. This reads
 * that log so that ours can say why, but only while a connection has no channel: that is when
 * clients ask, and logging is too slow for data.
 */
#pragma once

#include "server/connection.h"

/* Comes before libssh reads from the connection. NULL stops listening. */
void unseen_listen(struct connection *connection);
