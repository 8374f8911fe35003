/* Sockets in the sandbox whose connections are handed to a client. */
#pragma once

#include "init/client.h"

int listener_start(struct client *client, const struct message *request, struct error *err);
int listener_start_agent(struct client *client, const struct message *request, struct error *err);
