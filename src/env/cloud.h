/* An environment under --cloud. */
#pragma once

#include "env/plan.h"

/* Names all that a pod cannot have, or else adds the flags that make the sandbox one. */
int env_cloud_plan(struct env_plan *plan, struct error *err);
