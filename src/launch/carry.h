/* Starts a trunk to a sandbox that hands over no descriptors. See trunk/trunk.h. */
#pragma once

#include "sandbox/record.h"

/* The sandbox is then on record as running, and has its proxy. */
int carry_start(const struct sandbox *sandbox, struct error *err);
