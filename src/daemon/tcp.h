/* The optional TCP listener, for SSH clients that cannot run a ProxyCommand. */
#pragma once

#include <uv.h>

#include "base/error.h"

void tcp_init(uv_loop_t *loop);
/* Starts, moves or stops the listener as the settings now say. */
int tcp_apply_settings(struct error *err);
/* "ADDRESS port PORT", or NULL while it is off. */
const char *tcp_address(void);
/* For good: later changes of the settings are ignored. */
void tcp_stop(void);
