#include "config/log.h"

#include "base/logfile.h"
#include "base/text.h"
#include "config/dirs.h"

void log_line(const char *format, ...)
{
	cleanup_free char *path = state_path(LOG_FILE);
	cleanup_free char *now = text_time(time(NULL));
	cleanup_free char *text = NULL;
	cleanup_free char *printable = NULL;
	cleanup_free char *line = NULL;
	va_list values;

	va_start(values, format);
	text = xvprintf(format, values);
	va_end(values);
	printable = text_printable(text);
	line = xprintf("%s %s", now, printable);
	logfile_append(path, line);
}

void log_error(const struct error *err)
{
	log_line("%s%s%s", err->message, err->remedy[0] != '\0' ? "; " : "", err->remedy);
}
