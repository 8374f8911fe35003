/* Sockets in the sandbox that lead back to the client: -R, and the agent of -A. */
#pragma once

#include "server/connection.h"

/* Takes over a request to start or cancel a -R. Requests are answered in order. */
void listener_request(struct connection *connection, ssh_message request);
/* Returns false, and records why, if the settings forbid it. */
bool listener_lend_agent(struct connection *connection);
/* As with sshd, an agent that one session asked for serves the connection's later ones too. */
bool listener_has_agent(const struct connection *connection);
/* Routes a message from init, if a listener has its id. */
void listener_deliver(struct connection *connection, struct message *message);
/* For a connection that is closing. */
void listener_close_all(struct connection *connection);
