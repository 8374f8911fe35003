/* Giving an SSH stream to the client on our stdin and stdout. Both functions own `stream`. */
#pragma once

#include "base/error.h"

/* Passes the descriptor to a client that takes one, as OpenSSH does, and relays for any other. */
int handover(int stream, struct error *err);
/* Returns when the server has ended the stream. */
int handover_relay(int stream, struct error *err);
