/*
 * Carries out a plan. The sandbox controls its layers, home and workspaces between starts, so no
 * symbolic link is followed on the way to a source or a target, and all is mounted by descriptor.
 */
#pragma once

#include "launch/plan.h"
#include "sandbox/owner.h"

/*
 * On the host: makes layers that are missing and, under root, opens what needs its owner mapped.
 * `name` is NULL for a plan that is no sandbox's.
 */
int mounts_prepare(const char *name, struct plan *plan, const struct owner *owner,
		   struct error *err);
/* In a new mount namespace, while host paths can still be reached: opens the other sources. */
int mounts_open(struct plan *plan, struct error *err);
/*
 * As the agent, before leaving that namespace for one that exists: an overlay can be made only
 * where its layers are, so each that lies over the bind before it becomes a bind too.
 */
int mounts_make_overlays(struct plan *plan, struct error *err);
/* As the agent: applies steps below `root`. */
int mounts_apply(int root, const struct step *steps, struct error *err);
/* As the agent: builds the whole file system, makes it the root, and drops the host's. */
int mounts_enter(const struct plan *plan, struct error *err);
