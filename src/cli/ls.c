#include <stdio.h>
#include <unistd.h>

#include "cli/output.h"
#include "config/dirs.h"
#include "sandbox/lifecycle.h"

static json_t *describe(const struct sandbox *sandbox, const char *status)
{
	json_t *workspaces = json_array();
	bool missing = false;

	for (size_t i = 0; i < sandbox->workspace_count; i++) {
		json_array_append_new(workspaces, json_string(sandbox->workspaces[i].source));
		missing = missing || access(sandbox->workspaces[i].source, F_OK) < 0;
	}
	return json_pack("{s:s, s:s, s:s, s:s, s:[], s:o, s:b, s:s}", "name", sandbox->name, "id",
			 sandbox->id, "agent", sandbox->agent, "status", status, "ports",
			 "workspaces", workspaces, "workspace_missing", missing, "created_at",
			 sandbox->created_at);
}

static int run(const struct args *args, struct error *err)
{
	cleanup_strlist struct strlist names = { 0 };
	json_auto_t *list = json_array();
	struct table table = { 0 };
	enum format format;
	int result;

	if ((result = output_format(args, &format, err)) < 0 ||
	    (result = dirs_list_sandboxes(&names, err)) < 0)
		return result;
	if (format == FORMAT_TABLE)
		table_add(&table, "SANDBOX", "AGENT", "STATUS", "PORTS", "WORKSPACE", "CREATED",
			  NULL);
	strlist_foreach(name, &names) {
		cleanup_sandbox struct sandbox sandbox = { 0 };
		const char *status;

		result = sandbox_load(*name, &sandbox, err);
		if (result < 0 && result != -ENOENT)
			error_print("warning", err);
		if (result < 0)
			continue;
		if (format == FORMAT_NAMES) {
			puts(sandbox.name);
			continue;
		}
		status = sandbox_init_pid(*name) != 0 ? "running" : "stopped";
		if (format == FORMAT_JSON)
			json_array_append_new(list, describe(&sandbox, status));
		else
			table_add(&table, sandbox.name, sandbox.agent, status, "-",
				  sandbox.workspace_count > 0 ? sandbox.workspaces[0].source : "-",
				  sandbox.created_at, NULL);
	}
	if (format == FORMAT_JSON)
		output_json(json_incref(list));
	table_print(&table);
	return 0;
}

const struct command cmd_ls = {
	.name = "ls",
	.aliases = "list",
	.usage = "[-q | --json]",
	.summary = "List sandboxes",
	.example = "sbx ls --json",
	.flags = (const struct flag[]){ { "quiet", 'q', .help = "Print only the names" },
					FLAGS_FORMAT,
					{ 0 } },
	.run = run,
};
