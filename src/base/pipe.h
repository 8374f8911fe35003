/*
 * Large pipes, for bulk transfers. They draw on a per-user quota, past which all of that user's new
 * pipes shrink, so a process keeps to a budget.
 */
#pragma once

#include "base/util.h"

/* Adds what it takes from the budget to *taken. Fails for what is no pipe, and past the budget. */
bool pipe_grow(int fd, size_t size, size_t *taken);
/* Once those pipes are closed. Leaves 0. */
void pipe_give_back(size_t *taken);
