/* ssh's escapes, such as ~. after a newline. On the fast lane it leaves them to us. */
#pragma once

#include "base/buffer.h"

/* Zero all but the first member. */
struct escape {
	char character;
	bool in_line, pending;
	bool disconnect; /* The user has asked to. Nothing passes after that. */
};

/* Appends what the program gets to `output`, and what the user is told to `notice`. */
void escape_filter(struct escape *escape, const char *data, size_t size, struct buffer *output,
		   struct buffer *notice);
