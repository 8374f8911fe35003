#include "base/text.h"
#include "base/tree.h"
#include "cli/output.h"
#include "config/dirs.h"
#include "sandbox/record.h"
#include "sandbox/template.h"

struct report {
	json_t *rows;
	struct table table;
};

static void add(struct report *report, const char *type, const char *name, char *owned_path)
{
	cleanup_free char *path = owned_path;
	uint64_t bytes = tree_size(path);
	cleanup_free char *size = text_size(bytes);

	json_array_append_new(report->rows, json_pack("{s:s, s:s, s:I}", "type", type, "name", name,
						      "bytes", (json_int_t)bytes));
	table_add(&report->table, type, name, size, NULL);
}

static int run(const struct args *args, struct error *err)
{
	cleanup_strlist struct strlist names = { 0 };
	cleanup_strlist struct strlist ids = { 0 };
	json_auto_t *rows = json_array();
	struct report report = { rows };
	enum format format;
	int result;

	if ((result = output_format(args, &format, err)) < 0 ||
	    (result = dirs_list_sandboxes(&names, err)) < 0 ||
	    (result = template_list(&ids, err)) < 0)
		return result;
	table_add(&report.table, "TYPE", "NAME", "SIZE", NULL);
	strlist_foreach(name, &names) {
		cleanup_sandbox struct sandbox sandbox = { 0 };

		add(&report, "sandbox", *name, sandbox_path(*name, ""));
		if (sandbox_load(*name, &sandbox, err) == 0 && sandbox.copy_dir != NULL)
			add(&report, "workspace", *name, xstrdup(sandbox.copy_dir));
	}
	strlist_foreach(id, &ids) {
		cleanup_template struct template_info info = { 0 };

		template_load(*id, &info, err);
		add(&report, "template", info.name != NULL ? info.name : *id,
		    template_path(*id, ""));
	}
	add(&report, "base", "host", state_path("bases/."));
	if (format == FORMAT_JSON)
		output_json(json_incref(rows));
	else
		table_print(&report.table);
	strlist_free(&report.table.cells);
	return 0;
}

const struct command cmd_df = {
	.name = "df",
	.usage = "[--json]",
	.summary = "Show the disk that sandboxes, templates and their shared base use",
	.example = "sbx df",
	.flags = (const struct flag[]){ FLAGS_FORMAT, { 0 } },
	.run = run,
};
