/* Allocation that cannot fail, scope-bound resources and the clock. */
#pragma once

#include <dirent.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))
#define CONTAINER_OF(pointer, type, member)                                                        \
	((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

#define cleanup_free __attribute__((cleanup(free_pointer)))
#define cleanup_close __attribute__((cleanup(close_fd)))
#define cleanup_closedir __attribute__((cleanup(close_dir)))

/* These abort when memory runs out. Whatever a peer can grow is capped by its owner. */
void *xzalloc(size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *memory, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xstrdup_or_null(const char *text);
char *xstrndup(const char *text, size_t length) __attribute__((returns_nonnull));
char *xprintf(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((returns_nonnull));
char *xvprintf(const char *format, va_list values) PRINTF_LIKE(1, 0)
	__attribute__((returns_nonnull));

void free_pointer(void *pointer_to_pointer);
/* Closes *fd unless it is negative, sets it to -1 and preserves errno. */
void close_fd(int *fd);
void close_dir(DIR **dir);

/* Milliseconds on the monotonic clock. */
int64_t clock_ms(void);
/* The time left until a clock_ms() deadline, never negative. */
int clock_left(int64_t deadline);

/* Hands a descriptor over, so that its scope no longer closes it. */
static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

static inline bool streq(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

static inline size_t size_min(size_t a, size_t b)
{
	return a < b ? a : b;
}
