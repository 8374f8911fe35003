/*
 * Most settings are read where they are used. This keeps the two that cannot be, the TCP listener
 * and our ssh config, in step with a settings file that is edited by hand.
 */
#pragma once

#include <uv.h>

/* Applies the settings now, and after every change. Failures are logged. */
void reload_start(uv_loop_t *loop);
void reload_stop(void);
