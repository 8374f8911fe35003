/* A function that fails returns a negative errno and fills in an error; the top reports it. */
#pragma once

#include <errno.h>

#include "base/util.h"

struct error {
	char message[1024];
	char remedy[1024]; /* Empty when none is known. */
};

/* Describes the failure, clears the remedy and yields -code. */
#define error_set(err, code, ...) error_negative(error_format(err, code, __VA_ARGS__))
/* The same for a failed system call: appends errno's text and yields -errno. */
#define error_errno(err, ...) error_negative(error_format_errno(err, __VA_ARGS__))
/* Adds a remedy and yields result, so that it can wrap either of the above. */
#define error_remedy(err, result, ...) error_negative(error_format_remedy(err, result, __VA_ARGS__))

/* Puts "CONTEXT: " in front of the message, keeps the remedy and yields result. */
#define error_prefix(err, result, ...) error_negative(error_format_prefix(err, result, __VA_ARGS__))

/* Writes "LABEL: message" and the remedy to stderr, with control characters escaped. */
void error_print(const char *label, const struct error *err);

/*
 * With no descriptor left, whatever is looked for seems absent, and a program would act on that.
 * So error_errno() then calls this, if it is set, to end the program. The next command recovers.
 */
void error_on_no_descriptors(void (*end)(const struct error *err));

int error_format(struct error *err, int code, const char *format, ...) PRINTF_LIKE(3, 4);
int error_format_errno(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
int error_format_prefix(struct error *err, int result, const char *format, ...) PRINTF_LIKE(3, 4);
int error_format_remedy(struct error *err, int result, const char *format, ...) PRINTF_LIKE(3, 4);

/* Inline, so that compilers and analysers see that a failure is always negative. */
static inline int error_negative(int result)
{
	return result < 0 ? result : -EIO;
}
