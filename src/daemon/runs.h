/* The daemon's part in one-off runs: the API's socket, and sweeping up. Others do the work. */
#pragma once

#include <uv.h>

#include "base/error.h"

int runs_start(uv_loop_t *loop, struct error *err);
/* Runs, and requests that are under way, go on. */
void runs_stop(void);
