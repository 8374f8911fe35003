#include "base/error.h"

#include <stdio.h>

#include "base/text.h"

static void (*on_no_descriptors)(const struct error *err);

void error_on_no_descriptors(void (*end)(const struct error *err))
{
	on_no_descriptors = end;
}

int error_format(struct error *err, int code, const char *format, ...)
{
	va_list values;

	va_start(values, format);
	vsnprintf(err->message, sizeof(err->message), format, values);
	va_end(values);
	err->remedy[0] = '\0';
	return -code;
}

int error_format_errno(struct error *err, const char *format, ...)
{
	int code = errno;
	cleanup_free char *action = NULL;
	va_list values;

	va_start(values, format);
	action = xvprintf(format, values);
	va_end(values);
	error_format(err, code, "%s: %s", action, strerror(code));
	if (code == EMFILE || code == ENFILE) {
		error_format_remedy(err, 0, "close some programs, or raise the limit: ulimit -n");
		if (on_no_descriptors != NULL)
			on_no_descriptors(err);
	}
	return -code;
}

int error_format_prefix(struct error *err, int result, const char *format, ...)
{
	cleanup_free char *cause = xstrdup(err->message);
	cleanup_free char *context = NULL;
	va_list values;

	va_start(values, format);
	context = xvprintf(format, values);
	va_end(values);
	snprintf(err->message, sizeof(err->message), "%s: %s", context, cause);
	return result;
}

int error_format_remedy(struct error *err, int result, const char *format, ...)
{
	va_list values;

	va_start(values, format);
	vsnprintf(err->remedy, sizeof(err->remedy), format, values);
	va_end(values);
	return result;
}

void error_print(const char *label, const struct error *err)
{
	cleanup_free char *message = text_printable(err->message);
	cleanup_free char *remedy = text_printable(err->remedy);

	fprintf(stderr, "%s: %s\n", label, message);
	if (remedy[0] != '\0')
		fprintf(stderr, "hint: %s\n", remedy);
}
