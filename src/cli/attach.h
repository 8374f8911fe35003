/*
 * Runs a program in a sandbox on our own standard streams. The sandbox gets pipes or a pty of its
 * own, never a descriptor of ours.
 */
#pragma once

#include "base/wire.h"
#include "sandbox/request.h"
#include "workspace/git.h"

/*
 * Returns the program's exit status once its output has ended. With a pty, it fills in the
 * terminal's size, keys and TERM. Without `pass_input`, the program reads EOF.
 */
int attach_run(const char *name, struct spawn_request *spawn, bool pass_input, struct error *err);
/* The same in a sandbox that is about to go: background jobs get a second to end the output. */
int attach_run_last(const char *name, struct spawn_request *spawn, struct error *err);
/*
 * Runs `sh -c` with these words, which end with NULL, on the input and output that `exchange` names
 * and within its limits. A status other than 0 is an error.
 */
int attach_script(const char *name, const struct git *exchange, const char *const *words,
		  struct error *err);

/* For callers that use the streams themselves: starts the program, and waits for its status. */
int attach_start(struct wire *init, const struct spawn_request *spawn, struct streams *streams,
		 struct error *err);
int attach_wait(struct wire *init, int timeout_ms, struct error *err);
