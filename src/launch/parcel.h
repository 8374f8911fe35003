/* The directory that a guest gets as GUEST_DIR. See sandbox/guest.h. */
#pragma once

#include "launch/layout.h"

/* In the sandbox's directory. A container can write it, so each start makes it anew. */
#define PARCEL_DIR "parcel"

/* Whether a step is about GUEST_DIR. */
bool parcel_has(const struct step *step);
/* Carries out those steps, and adds the rest that init reads. */
int parcel_make(const struct layout *layout, const struct plan *plan, struct error *err);
/* Adds a file, and returns its host path, allocated, or NULL. */
char *parcel_add(const char *name, const char *file, const char *text, size_t size,
		 struct error *err);

/* Whether the sandbox has yet to start for the first time. */
bool parcel_is_first(const char *name);
int parcel_mark_delivered(const char *name, struct error *err);
