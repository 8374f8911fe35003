/* The last steps before init runs: no capabilities, no new privileges, limits and filters. */
#pragma once

#include "sandbox/owner.h"
#include "sandbox/record.h"

int confine(const struct sandbox *sandbox, const struct owner *owner, struct error *err);
