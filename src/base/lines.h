/* The lines of a file that people write, without BOM, indentation, CRs, blanks or # comments. */
#pragma once

#include "base/buffer.h"

struct lines {
	char *rest;
	int number; /* Of the line last returned. */
};

/* Reading cuts `text` up in place. Returns false for UTF-16, or for lines ended by CR alone. */
bool lines_begin(struct lines *lines, struct buffer *text);
/* NULL at the end. */
const char *lines_next(struct lines *lines);
