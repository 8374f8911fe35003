/*
 * Runs a program in a sandbox on our own standard streams. The sandbox gets pipes or a pty of its
 * own, never a descriptor of ours.
 */
#pragma once

#include "sandbox/request.h"

/*
 * Returns the program's exit status once its output has ended. With a pty, it fills in the
 * terminal's size, keys and TERM. Without `pass_input`, the program reads EOF.
 */
int attach_run(const char *name, struct spawn_request *spawn, bool pass_input, struct error *err);
