/* Plans a sandbox's mounts: the host's folders, a private workspace, and what guards them. */
#pragma once

#include "launch/plan.h"
#include "workspace/guarded.h"

void workspaces_plan(const struct sandbox *sandbox, struct plan *plan);
/* Makes the paths read-only, and keeps the directories above them from being renamed. */
void workspaces_plan_pins(const struct sandbox *sandbox, const struct guarded *guarded,
			  struct plan *plan);
/* hide_plan(), on the files that are really mounted. */
int workspaces_plan_masks(const struct sandbox *sandbox, struct plan *plan, struct error *err);
