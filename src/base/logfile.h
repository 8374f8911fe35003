/*
 * A private file of lines that any thread or process may append to. At LOGFILE_MAX_SIZE it becomes
 * PATH.1, replacing the one before, so the pair is bounded.
 */
#pragma once

#include "base/error.h"

#define LOGFILE_MAX_SIZE (4 * MIB)

/* `line` has no newline. A line that cannot be written is dropped. */
void logfile_append(const char *path, const char *line);

typedef void logfile_reader(const char *line, void *context);
/* Gives `reader` the last `count` lines, and with `follow` every later one, for ever. */
int logfile_read(const char *path, size_t count, bool follow, logfile_reader *reader, void *context,
		 struct error *err);
