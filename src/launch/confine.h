/* The last steps before init runs: no capabilities, no new privileges, limits and filters. */
#pragma once

#include "launch/plan.h"
#include "sandbox/owner.h"

/* *listener is for init to answer the filter's questions on, or -1 if it asks none. */
int confine(const struct sandbox *sandbox, const struct plan *plan, const struct owner *owner,
	    int *listener, struct error *err);
/* Writes the filter, in the form that asks nothing, for a guest's init to load. */
int confine_export(const struct sandbox *sandbox, bool for_root, int fd, struct error *err);
