#include <stdio.h>

#include "base/document.h"
#include "base/logfile.h"
#include "base/text.h"
#include "cli/manage.h"
#include "cli/output.h"
#include "config/dirs.h"
#include "sandbox/egress.h"

/* Entries that differ only in their time are one row. */
struct tally {
	const char *sandbox;
	json_t *rows; /* By key. */
	json_t *allowed, *blocked;
};

static void count_entry(const char *line, void *context)
{
	struct tally *tally = context;
	json_auto_t *entry = document_from_line(line, EGRESS_LOG_VERSION);
	json_auto_t *when = json_incref(json_object_get(entry, "time"));
	cleanup_free char *key = NULL;
	json_t *row;

	if (when == NULL)
		return;
	json_object_del(entry, "time");
	json_object_set_new(entry, "sandbox_id", json_string(tally->sandbox));
	key = json_dumps(entry, JSON_COMPACT);
	if ((row = json_object_get(tally->rows, key)) == NULL) {
		row = entry;
		json_object_set(row, "first_seen", when);
		json_object_set(tally->rows, key, row);
		json_array_append(json_object_get(row, "reason") != NULL ? tally->blocked
									 : tally->allowed,
				  row);
	}
	json_object_set(row, "last_seen", when);
	json_object_set_new(row, "count",
			    json_integer(json_integer_value(json_object_get(row, "count")) + 1));
}

static int run(const struct args *args, struct error *err)
{
	cleanup_strlist struct strlist names = { 0 };
	cleanup_free char *now = text_time(time(NULL));
	json_auto_t *rows = json_object();
	json_auto_t *allowed = json_array();
	json_auto_t *blocked = json_array();
	enum format format;
	int result;

	strlist_extend(&names, &args->operands);
	if ((result = output_format(args, &format, err)) < 0 ||
	    (result = names.count > 0 ? manage_check_exists(names.items[0], err)
				      : dirs_list_sandboxes(&names, err)) < 0)
		return result;
	strlist_foreach(name, &names) {
		cleanup_free char *path = sandbox_path(*name, EGRESS_LOG);

		if ((result = logfile_read(path, SIZE_MAX, false, count_entry,
					   &(struct tally){ *name, rows, allowed, blocked }, err)) <
		    0)
			return result;
	}
	if (format == FORMAT_JSON) {
		output_json(json_pack("{s:s, s:O, s:O}", "updated_at", now, "allowed", allowed,
				      "blocked", blocked));
		return 0;
	}
	puts("Allowed:");
	output_rows(allowed, "sandbox_id host proxy_type rule count last_seen");
	puts("\nBlocked:");
	output_rows(blocked, "sandbox_id host proxy_type count last_seen cure");
	return 0;
}

const struct command cmd_policy_log = {
	.name = "policy log",
	.usage = "[--json] [NAME]",
	.summary = "Show where sandboxes connected, and what would allow each refusal",
	.example = "sbx policy log demo",
	.flags =
		(const struct flag[]){
			FLAGS_FORMAT,
			{ "limit",
			  .refusal =
				  "repeats are counted in one row; filter the output of --json" },
			{ "type", .refusal = "every entry is about the network" },
			{ 0 },
		},
	.max_operands = 1,
	.takes_sandbox = true,
	.run = run,
};
