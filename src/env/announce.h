/* Writes MCP servers into the settings of the agent inside a sandbox. */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* Both are as in sandbox/mcp.h. The entries for `before` go, and all else in the file stays. */
int env_announce(const char *sandbox, const char *agent, json_t *before, json_t *servers,
		 struct error *err);
