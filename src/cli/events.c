#include "sandbox/events.h"

#include <stdio.h>
#include <strings.h>

#include "base/document.h"
#include "base/logfile.h"
#include "base/text.h"
#include "cli/output.h"
#include "config/dirs.h"
#include "policy/name.h"

struct view {
	const char *sandbox; /* NULL for all. */
	enum format format;
	bool follow;
	size_t printed;
};

static void print_event(const char *line, void *context)
{
	struct view *view = context;
	json_auto_t *event = document_from_line(line, EVENTS_VERSION);
	const char *time, *sandbox, *connection, *type, *detail, *rule = NULL;
	cleanup_free char *text = NULL;
	cleanup_free char *printable = NULL;

	if (json_unpack(event, "{s:s, s:s, s:s, s:s, s:s, s?s}", "time", &time, "sandbox", &sandbox,
			"connection", &connection, "type", &type, "detail", &detail, "rule",
			&rule) < 0 ||
	    (view->sandbox != NULL && strcasecmp(sandbox, view->sandbox) != 0))
		return;
	if (view->format == FORMAT_JSON) {
		fputs(view->follow ? "" : view->printed++ > 0 ? ",\n" : "\n", stdout);
		json_dumpf(event, stdout, JSON_COMPACT);
		fputs(view->follow ? "\n" : "", stdout);
		return;
	}
	text = xprintf("%s  %s  %s  %-10s  %s%s%s", time, sandbox[0] != '\0' ? sandbox : "-",
		       connection, type, detail, rule != NULL ? ": " : "",
		       rule != NULL ? rule : "");
	printable = text_printable(text);
	puts(printable);
}

static int run(const struct args *args, struct error *err)
{
	struct view view = { .sandbox = args->operands.count > 0 ? args->operands.items[0] : NULL,
			     .follow = args_has(args, "follow") };
	cleanup_free char *path = state_path(EVENTS_FILE);
	bool as_array;
	int result;

	if ((result = output_format(args, &view.format, err)) < 0 ||
	    (view.sandbox != NULL && (result = name_check(view.sandbox, err)) < 0) ||
	    (result = dirs_prepare_state(err)) < 0)
		return result;
	as_array = view.format == FORMAT_JSON && !view.follow;
	fputs(as_array ? "[" : "", stdout);
	result = logfile_read(path, SIZE_MAX, view.follow, print_event, &view, err);
	fputs(as_array ? "\n]\n" : "", stdout);
	return result;
}

const struct command cmd_events = {
	.name = "events",
	.usage = "[--follow] [--json] [NAME]",
	.summary = "Show connections, commands, transfers, forwards and refusals",
	.details = "--json prints an array, or with --follow one object a line.",
	.example = "sbx events --follow demo",
	.flags = (const struct flag[]){ { "follow", 'f', .help = "Keep printing new events" },
					FLAGS_FORMAT,
					{ 0 } },
	.max_operands = 1,
	.takes_sandbox = true,
	.run = run,
};
