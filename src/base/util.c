#include "base/util.h"

#include <errno.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static void *must(void *memory)
{
	if (memory == NULL) {
		fputs("error: out of memory\n", stderr);
		abort();
	}
	return memory;
}

void *xzalloc(size_t size)
{
	return must(calloc(1, size));
}

void *xrealloc(void *memory, size_t size)
{
	return must(realloc(memory, size));
}

char *xstrdup(const char *text)
{
	return must(strdup(text));
}

char *xstrdup_or_null(const char *text)
{
	return text != NULL ? xstrdup(text) : NULL;
}

char *xstrndup(const char *text, size_t length)
{
	return must(strndup(text, length));
}

char *xvprintf(const char *format, va_list values)
{
	char *text;

	return must(vasprintf(&text, format, values) < 0 ? NULL : text);
}

char *xprintf(const char *format, ...)
{
	va_list values;
	char *text;

	va_start(values, format);
	text = xvprintf(format, values);
	va_end(values);
	return text;
}

void free_pointer(void *pointer_to_pointer)
{
	free(*(void **)pointer_to_pointer);
}

void close_fd(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(take_fd(fd));
	errno = saved;
}

void close_dir(DIR **dir)
{
	if (*dir != NULL)
		closedir(*dir);
}

int64_t clock_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int clock_left(int64_t deadline)
{
	int64_t left = deadline - clock_ms();

	return left > 0 ? (int)left : 0;
}
