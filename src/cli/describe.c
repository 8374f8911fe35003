#include "cli/describe.h"

#include <unistd.h>

#include "sandbox/lifecycle.h"

const char *describe_status(const struct sandbox *sandbox)
{
	if (sandbox_init_pid(sandbox->name) != 0)
		return "running";
	return sandbox_is_stopped(sandbox->name) ? "stopped" : "disconnected";
}

char *describe_ports(const struct sandbox *sandbox)
{
	cleanup_strlist struct strlist ports = { 0 };

	for (size_t i = 0; i < sandbox->port_count; i++)
		strlist_take(&ports, port_describe(&sandbox->ports[i]));
	return ports.count > 0 ? strlist_join(&ports, ", ") : xstrdup("-");
}

json_t *describe_sandbox(const struct sandbox *sandbox)
{
	json_t *workspaces = json_array();
	bool missing = false;

	for (size_t i = 0; i < sandbox->workspace_count; i++) {
		json_array_append_new(workspaces, json_string(sandbox->workspaces[i].source));
		missing = missing || access(sandbox->workspaces[i].source, F_OK) < 0;
	}
	return json_pack("{s:s, s:s, s:s, s:s, s:o, s:o, s:b, s:o, s:o, s:s, s:s, s:s}", "name",
			 sandbox->name, "id", sandbox->id, "agent", sandbox->agent, "status",
			 describe_status(sandbox), "ports", sandbox_ports_to_json(sandbox),
			 "workspaces", workspaces, "workspace_missing", missing, "mounts",
			 sandbox_mounts_to_json(sandbox), "limits",
			 sandbox_limits_to_json(&sandbox->limits), "created_at",
			 sandbox->created_at, "strategy", strategy_names[sandbox->strategy],
			 "engine", engine_names[sandbox->engine.kind]);
}
