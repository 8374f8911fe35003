#include "base/cursor.h"

const char *cursor_take(struct cursor *cursor, size_t size)
{
	const char *start = cursor->at;

	cursor->failed |= size > cursor->left;
	if (cursor->failed)
		return NULL;
	cursor->at += size;
	cursor->left -= size;
	return start;
}

uint64_t cursor_number(struct cursor *cursor, size_t size)
{
	const char *bytes = cursor_take(cursor, size);
	uint64_t number = 0;

	for (size_t i = 0; bytes != NULL && i < size; i++)
		number = number << 8 | (unsigned char)bytes[i];
	return number;
}

struct cursor cursor_part(struct cursor *cursor, size_t size)
{
	const char *start = cursor_take(cursor, size);

	return (struct cursor){ start, start != NULL ? size : 0 };
}
