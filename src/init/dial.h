/* Connections to the sandbox's own ports, made for clients. */
#pragma once

#include "init/client.h"

/* Answers with INIT_CONNECTED or MESSAGE_FAILED, now or on a later turn. */
void dial_start(struct client *client, struct message *request);
void dial_send_spares(struct client *client, const struct message *request);
