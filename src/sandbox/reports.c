#include "sandbox/reports.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/lock.h"
#include "base/logfile.h"
#include "base/text.h"
#include "sandbox/events.h"
#include "sandbox/lifecycle.h"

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

/* The lock's size is the mark. */
void reports_expect_warden(const char *name, bool expected)
{
	cleanup_free char *path = sandbox_path(name, SANDBOX_WARDEN_LOCK);

	if (truncate(path, expected) < 0 && errno != ENOENT)
		perror(path);
}

bool reports_warden_is_lost(const char *name)
{
	cleanup_free char *path = sandbox_path(name, SANDBOX_WARDEN_LOCK);
	struct stat status;
	cleanup_close int lock =
		stat(path, &status) == 0 && status.st_size > 0 ? lock_take(path, 0) : -1;

	return lock >= 0 && fstat(lock, &status) == 0 && status.st_size > 0 &&
	       sandbox_init_pid(name) != 0;
}

bool reports_check_warden(const char *name)
{
	bool is_lost = reports_warden_is_lost(name);

	if (is_lost)
		reports_add(name,
			    "the guard of git was killed while '%s' ran; look for settings and "
			    "hooks that are not yours",
			    name);
	return is_lost;
}

void reports_take(const char *name, struct strlist *reports)
{
	cleanup_free char *path = sandbox_path(name, REPORTS_FILE);
	cleanup_buffer struct buffer text = { 0 };
	cleanup_strlist struct strlist lines = { 0 };
	struct error ignored;

	reports_check_warden(name);
	if (file_read(path, 2 * LOGFILE_MAX_SIZE, &text, &ignored) < 0)
		return;
	unlink(path);
	strlist_split(&lines, buffer_string(&text), "\n");
	strlist_foreach(line, &lines)
		if (reports->count < MAX_SHOWN && !strlist_contains(reports, *line))
			strlist_add(reports, *line);
}
