/* A growable run of bytes. Zero-initialise it; once written to, it is NUL-terminated. */
#pragma once

#include "base/util.h"

#define cleanup_buffer __attribute__((cleanup(buffer_clear)))

struct buffer {
	char *data;
	size_t size;
	size_t capacity;
};

/* Returns room for `size` more bytes. buffer_commit() keeps those that were filled. */
char *buffer_reserve(struct buffer *buffer, size_t size);
void buffer_commit(struct buffer *buffer, size_t size);
void buffer_add(struct buffer *buffer, const void *data, size_t size);
void buffer_add_string(struct buffer *buffer, const char *text);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
/* Removes the first `size` bytes. */
void buffer_drop(struct buffer *buffer, size_t size);
/* The contents as a string, never NULL. */
const char *buffer_string(const struct buffer *buffer);
/* Hands the contents over as an allocated string, and empties the buffer. */
char *buffer_take(struct buffer *buffer);
void buffer_clear(struct buffer *buffer);
