/* Pipes that carry a sandbox's streams: their size, and how they end. */
#pragma once

#include "base/util.h"

/*
 * Large pipes draw on a per-user quota, past which all of that user's new pipes shrink, so a
 * process keeps to a budget. This adds what it takes to *taken. Fails for what is no pipe, and past
 * the budget.
 */
bool pipe_grow(int fd, size_t size, size_t *taken);
/* Once those pipes are closed. Leaves 0. */
void pipe_give_back(size_t *taken);

/*
 * A pipe ends alike whether its writer has finished or was killed. So a writer that only relays can
 * mark the reader's end of a pipe or socket pair, and take the mark off before an orderly end.
 * The first returns a handle for the second, or -1. The handle does not keep `fd` open.
 */
int pipe_mark_unfinished(int fd);
void pipe_mark_finished(int *handle);
/* For a reader that has met the end. */
bool pipe_was_cut(int fd);
#define PIPE_CUT_REASON "the stream to the sandbox dropped before the output ended"
