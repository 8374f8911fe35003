/*
 * The process that took an order sees it through: it starts `sbx run --rm`, keeps the output, and
 * alone writes the run's record. SIGTERM asks it to cancel the run.
 */
#pragma once

#include "api/order.h"

/* Calls `started` once the run can be looked up, and returns at its end. It fails only before. */
int supervisor_run(const struct order *order, void (*started)(const json_t *record),
		   struct error *err);
