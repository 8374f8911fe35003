/* What a forked child of init does to become the program that was asked for. */
#pragma once

#include <stdnoreturn.h>

#include "base/message.h"

void program_set_workspace(const char *path);
/*
 * With a pty, only stdio[0] is set. Failure is reported on the child's stderr, with status 125 if
 * the directory is wrong, 126 if the program cannot run, and 127 if it is missing.
 */
noreturn void program_run(const struct message *request, bool pty, const int stdio[3]);
