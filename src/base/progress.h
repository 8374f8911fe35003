/* Tells whoever is waiting that a long job is under way. */
#pragma once

#include "base/util.h"

enum progress_sink {
	PROGRESS_NOWHERE,
	PROGRESS_TERMINAL, /* Stderr, if that is a terminal. */
	PROGRESS_STDERR,   /* Elsewhere than on a terminal, one line for each job. */
	PROGRESS_PARENT,   /* MESSAGE_PROGRESS on stdout, for helper_run(). */
};

void progress_set_sink(enum progress_sink sink);
/* "JOB" or "JOB: DETAIL". Call it often: all but a few calls a second return at once. */
void progress_report(const char *format, ...) PRINTF_LIKE(1, 2);
/* Runs `work` in a thread, and reports `text` meanwhile. Returns its result, or else NULL. */
void *progress_await(void *(*work)(void *), void *context, const char *text);
/* Clears the line on a terminal. */
void progress_end(void);
