/*
 * Our helper programs report on their stdout, a socket: any number of MESSAGE_PROGRESS, and then
 * MESSAGE_DONE or MESSAGE_FAILED.
 */
#pragma once

#include "base/process.h"
#include "base/wire.h"

#define HELPER_MAX_MESSAGE (16 * KIB)

/* Starts one. options->stdio[1] is ignored. */
int helper_start(struct process_options options, pid_t *pid, struct wire *report,
		 struct error *err);
/* Starts one, and waits for its outcome and its end. `done` may be NULL. */
int helper_run(struct process_options options, int timeout_ms, struct message *done,
	       struct error *err);
/*
 * Waits for the outcome, passing progress on. Each message restarts the timeout. Returns 0 with
 * either outcome in `reply`, or the negative errno of the wire.
 */
int helper_await(struct wire *report, struct message *reply, int timeout_ms);

/* In the helper: reports the outcome, and returns an exit status. */
int helper_finish(int result, const struct error *err);
/* In the helper: goes on in a child, so that the starter has no process to wait for. */
void helper_detach(void);
