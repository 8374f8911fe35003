/*
 * A sandbox's warden is a process on the host that keeps its guard up. When the host replaces a
 * file, as git does its config, the kernel drops what was mounted on it; the warden restores it.
 */
#pragma once

#include "workspace/guarded.h"

/* Starts one if there is anything to guard. With no `wait_ms`, one that runs already will do. */
int warden_start(const char *name, struct guarded *guarded, int wait_ms, struct error *err);
/* For a sandbox that runs: starts a new one if its own was killed. */
int warden_revive(const char *name, struct error *err);
