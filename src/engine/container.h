/*
 * A sandbox's container in Podman or Docker. It is made at the first start and kept, so that its
 * root keeps what was changed in it. Each caller holds the sandbox's lock.
 */
#pragma once

#include <sys/types.h>

#include "sandbox/record.h"

struct bind {
	char *source;
	char *target;
	bool read_only;
	char *identity; /* Of the source, at the start. */
	struct bind *prev, *next;
};

struct container {
	const struct sandbox *sandbox;
	uid_t uid; /* Inside. */
	gid_t gid;
	uid_t host_uid;
	struct bind *binds;
};

/* Whether its runtime leaves it on our kernel, where descriptors can cross. */
bool container_is_direct(const struct engine *engine);
/* Whether, besides, we have the right to enter its namespaces, and so to mount in it ourselves. */
bool container_can_enter(const struct engine *engine);
/* If so, the agent is the root of that user namespace. */
bool container_has_userns(const struct engine *engine);

/* The steps of a start. The first leaves it stopped, and the second gives it these mounts. */
int container_settle(const struct sandbox *sandbox, struct error *err);
int container_prepare(const struct container *container, struct error *err);
int container_start(const struct sandbox *sandbox, struct error *err);
int container_stop(const struct sandbox *sandbox, struct error *err);
/* Makes an image of a stopped one's root. */
int container_save(const struct sandbox *sandbox, const char *image, struct error *err);
/* The next start makes a new one from the image. */
int container_remove(const struct sandbox *sandbox, struct error *err);
