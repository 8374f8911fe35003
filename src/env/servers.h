/* An environment's MCP servers. */
#pragma once

#include "env/plan.h"

int env_servers_plan(struct env_plan *plan, struct error *err);
/* Stores the plan's servers and their rules. It ends any running one that is not among them. */
int env_servers_apply(const struct env_plan *plan, struct error *err);
/* Ends the commands, and refuses them until they are applied again. */
int env_servers_disable(const char *sandbox, struct error *err);
