#include "sandbox/events.h"

#include <inttypes.h>

#include "base/document.h"
#include "base/logfile.h"
#include "base/text.h"
#include "config/dirs.h"
#include "config/log.h"

#define MAX_DETAIL (2 * KIB)
#define PLAIN_WORD TEXT_LETTERS_AND_DIGITS "_-./+~@,"

static void append(const struct event_source *source, const char *type, const char *detail,
		   const char *rule)
{
	cleanup_free char *path = state_path(EVENTS_FILE);
	cleanup_free char *now = text_time(time(NULL));
	cleanup_free char *shortened = xstrndup(detail, MAX_DETAIL);
	cleanup_free char *connection = xprintf("%08x", source->connection);
	json_auto_t *event =
		json_pack("{s:i, s:s, s:o, s:s, s:s, s:o, s:o*}", "version", EVENTS_VERSION, "time",
			  now, "sandbox", document_printable(source->sandbox), "connection",
			  connection, "type", type, "detail", document_printable(shortened), "rule",
			  rule != NULL ? document_printable(rule) : NULL);
	cleanup_free char *line = json_dumps(event, JSON_COMPACT);

	if (line != NULL)
		logfile_append(path, line);
}

void event_record(const struct event_source *source, const char *type, const char *format, ...)
{
	cleanup_free char *detail = NULL;
	va_list values;

	va_start(values, format);
	detail = xvprintf(format, values);
	va_end(values);
	append(source, type, detail, NULL);
}

void event_refusal(const struct event_source *source, const char *rule, const char *format, ...)
{
	cleanup_free char *detail = NULL;
	va_list values;

	va_start(values, format);
	detail = xvprintf(format, values);
	va_end(values);
	append(source, "refused", detail, rule);
	log_line("%s%srefused %.512s: %s", source->sandbox, source->sandbox[0] != '\0' ? ": " : "",
		 detail, rule);
}

char *event_program_of(const char *command)
{
	/* Leading NAME=VALUE words are skipped. Quoting could hide where such a value ends. */
	for (;;) {
		size_t length;

		command += strspn(command, " \t\n");
		length = strspn(command, PLAIN_WORD);
		if (length > 0 && strchr(" \t\n;|&<>", command[length]) != NULL)
			return xstrndup(command, length);
		if (length == 0 || command[length] != '=')
			return xstrdup("(script)");
		command += strspn(command, PLAIN_WORD "=:");
		if (*command != ' ')
			return xstrdup("(script)");
	}
}

void event_command(const struct event_source *source, const char *command, bool whole)
{
	cleanup_free char *program = whole ? NULL : event_program_of(command);

	append(source, "command", whole ? command : program, NULL);
}

void event_disconnect(const struct event_source *source, const char *reason, uint64_t bytes_in,
		      uint64_t bytes_out)
{
	event_record(source, "disconnect", "%s; %" PRIu64 " bytes in, %" PRIu64 " out",
		     reason != NULL ? reason : "the client left", bytes_in, bytes_out);
}

unsigned event_new_connection(void)
{
	return arc4random();
}
