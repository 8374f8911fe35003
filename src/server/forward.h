/* Channels that carry one socket of the sandbox's. */
#pragma once

#include "server/connection.h"

/* -L, -D and -W. Takes the request over, and answers it once init has. */
void forward_open(struct connection *connection, ssh_message request);
/*
 * Offers the client a connection that init accepted: on the port that it asked for as `host`, or
 * for the agent if `host` is NULL.
 */
void forward_offer(struct connection *connection, struct message *accepted, const char *host,
		   unsigned port);
