/*
 * -L and -D on the fast lane, where the daemon listens for the client. A doorway is a listening
 * socket on the host, and a tunnel is a connection that came through one. Both end with the lane.
 */
#pragma once

#include "server/lane.h"

/* Listens, but accepts nothing yet. Returns NULL, or what the request needs that only SSH has. */
const char *tunnel_add_doorway(struct lane *lane, const struct mux_request *request);
void tunnel_open_doorways(struct lane *lane);
/* Routes a message from init, if a tunnel has its id. The lane may be gone afterwards. */
void tunnel_deliver(struct lane *lane, struct message *message);
void tunnel_close_all(struct lane *lane);
