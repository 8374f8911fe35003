#include "sandbox/reports.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/logfile.h"
#include "base/text.h"
#include "sandbox/events.h"
#include "sandbox/record.h"

#define REPORTS_FILE "reports"
#define MAX_SHOWN 10

void reports_add_text(const char *name, const char *rule, const char *text)
{
	cleanup_free char *path = sandbox_path(name, REPORTS_FILE);
	cleanup_free char *lower = text_lower(name);
	cleanup_free char *shown = text_printable(text);

	logfile_append(path, shown);
	event_refusal(&(struct event_source){ lower, event_new_connection() }, rule, "%s", shown);
}

void reports_add(const char *name, const char *format, ...)
{
	char text[2 * KIB];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	reports_add_text(name, "git guard", text);
}

void reports_take(const char *name, struct strlist *reports)
{
	cleanup_free char *path = sandbox_path(name, REPORTS_FILE);
	cleanup_buffer struct buffer text = { 0 };
	cleanup_strlist struct strlist lines = { 0 };
	struct error ignored;

	if (file_read(path, 2 * LOGFILE_MAX_SIZE, &text, &ignored) < 0)
		return;
	unlink(path);
	strlist_split(&lines, buffer_string(&text), "\n");
	strlist_foreach(line, &lines)
		if (reports->count < MAX_SHOWN && !strlist_contains(reports, *line))
			strlist_add(reports, *line);
}
