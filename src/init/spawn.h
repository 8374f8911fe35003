/* Processes started for clients, with their pipes or pty. */
#pragma once

#include "init/client.h"

int spawn_start(struct client *client, const struct message *request, struct error *err);
/* Reaps every child that has ended, and tells its client. Returns whether any child is left. */
bool spawn_reap(void);
