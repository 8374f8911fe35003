#include <stdio.h>

#include "cli/describe.h"
#include "cli/engines.h"
#include "cli/output.h"

static char *describe_workspace(const struct sandbox *sandbox)
{
	if (sandbox->workspace_count == 0)
		return xstrdup("-");
	if (sandbox->strategy == STRATEGY_NONE)
		return xstrdup(sandbox->workspaces[0].source);
	return xprintf("%s (%s)", sandbox->workspaces[0].source, strategy_names[sandbox->strategy]);
}

static int run(const struct args *args, struct error *err)
{
	cleanup_strlist struct strlist names = { 0 };
	json_auto_t *list = json_array();
	struct table table = { 0 };
	enum format format;
	int result;

	if ((result = output_format(args, &format, err)) < 0 ||
	    (result = engines_list(args, &names, err)) < 0)
		return result;
	if (format == FORMAT_TABLE)
		table_add(&table, "SANDBOX", "AGENT", "STATUS", "PORTS", "WORKSPACE", "CREATED",
			  NULL);
	strlist_foreach(name, &names) {
		cleanup_sandbox struct sandbox sandbox = { 0 };
		cleanup_free char *ports = NULL;
		cleanup_free char *workspace = NULL;

		result = sandbox_load(*name, &sandbox, err);
		if (result < 0 && result != -ENOENT)
			error_print("warning", err);
		if (result < 0)
			continue;
		if (format == FORMAT_NAMES) {
			puts(sandbox.name);
			continue;
		}
		ports = describe_ports(&sandbox);
		workspace = describe_workspace(&sandbox);
		if (format == FORMAT_JSON)
			json_array_append_new(list, describe_sandbox(&sandbox));
		else
			table_add(&table, sandbox.name, sandbox.agent, describe_status(&sandbox),
				  ports, workspace, sandbox.created_at, NULL);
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
