/*
 * Carries out a plan in a container of Podman or Docker. If we can enter it, we mount the
 * workspaces ourselves, as our launcher does, before init lets anything run. If not, the engine
 * mounts them.
 */
#pragma once

#include "launch/layout.h"

int contain_start(const struct layout *layout, struct plan *plan, struct error *err);
/*
 * For the warden of a container that cannot be entered: stops it if the host has replaced a file
 * that was pinned.
 */
int contain_check_pins(const struct sandbox *sandbox, const struct plan *plan, struct error *err);
