/* Reads hostile bytes from the front. Going past the end gives nothing, and is remembered. */
#pragma once

#include "base/util.h"

struct cursor {
	const char *at;
	size_t left;
	bool failed;
};

/* NULL once it has failed. */
const char *cursor_take(struct cursor *cursor, size_t size);
/* Big-endian, of at most 8 bytes. 0 once it has failed. */
uint64_t cursor_number(struct cursor *cursor, size_t size);
/* A cursor for the next `size` bytes. Empty once it has failed. */
struct cursor cursor_part(struct cursor *cursor, size_t size);
