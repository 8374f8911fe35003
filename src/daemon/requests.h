/* The daemon's socket: who may use it, and the one request that each client sends. */
#pragma once

#include <uv.h>

#include "base/error.h"

/* `on_idle` is called whenever the last unfinished request has been served. */
int requests_listen(uv_loop_t *loop, void (*on_idle)(void), struct error *err);
/* Stops listening. Clients that have connected are still served. */
void requests_stop_listening(void);
void requests_drop_all(void);
bool requests_pending(void);
