/* Carries out a plan in a container of Podman or Docker. */
#pragma once

#include "launch/layout.h"

int contain_start(const struct layout *layout, struct plan *plan, struct error *err);
/*
 * For the warden, in a process that ends afterwards: mounts the plan's pins again. If the
 * container cannot be entered, and the host has replaced a file that was pinned, it is stopped.
 */
int contain_pin(const struct sandbox *sandbox, const struct plan *plan, struct error *err);
