/*
 * Logging in. On the local socket the peer check has already decided, so any method succeeds.
 * Over TCP only a signature by a key in ssh.authorizedKeys does.
 */
#pragma once

#include "server/connection.h"

/* Counts a TCP client that has yet to log in, or refuses it if there are too many. */
int auth_admit_stranger(struct connection *connection, struct error *err);
/* Starts the deadline for logging in. */
void auth_begin(struct connection *connection);
/* Takes the request over. */
void auth_request(struct connection *connection, ssh_message request);
/* Completes a TCP log-in, once its sandbox runs. */
void auth_sandbox_ready(struct connection *connection);
/* Frees what logging in holds. */
void auth_end(struct connection *connection);
