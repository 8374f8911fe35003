/* Turns a plan into the bind mounts that an engine can make. */
#pragma once

#include "engine/container.h"
#include "launch/plan.h"

/* After parcel_make(). The files that the plan has for other places are put into the parcel. */
int binds_from_plan(const char *name, const struct plan *plan, struct bind **binds,
		    struct error *err);
/* Whether the mounts, as they were made, still hold what the host now has at the pin's place. */
bool binds_keep(const struct bind *binds, const struct step *pin);
/* An engine mounts by path, and later. Checks that a container on our kernel got what we saw. */
int binds_verify(const struct bind *binds, pid_t init, struct error *err);
