/*
 * Carries out a plan. The sandbox controls its home and workspaces between starts, so no symbolic
 * link is followed on the way to a source or a target, and everything is mounted by descriptor.
 */
#pragma once

#include "launch/identity.h"
#include "launch/plan.h"

/* Before the clone, under root: opens the workspaces, which takes the host's privileges. */
int mounts_open_workspaces(struct plan *plan, const struct identity *identity, struct error *err);
/* In the new namespaces, while host paths can still be reached: opens the other sources. */
int mounts_open_sources(struct plan *plan, struct error *err);
/* As the agent: builds the file system, makes it the root, and drops the host's. */
int mounts_enter(const struct plan *plan, struct error *err);
