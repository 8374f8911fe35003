/*
 * Joins the standard streams of a fast-lane client to a sandbox's.
 *
 * The client's descriptors may be terminals, files or pipes that others share, so each direction
 * runs in a thread that may block, and nothing changes their flags. They never enter the sandbox.
 * These functions are for the loop, and none blocks.
 */
#pragma once

#include <uv.h>

#include "sandbox/request.h"

struct stdio_relay;

/* What has happened so far. */
struct stdio_state {
	bool input_ended;  /* The client's stdin is no longer being read. */
	bool output_ended; /* Stdout and stderr have been written, as far as they can be. */
	bool output_cut;   /* They have, but a trunk dropped before their end. */
	bool disconnect;   /* The user has typed the escape for that. */
	uint64_t bytes_in, bytes_out;
};

/* Takes the client's descriptors over. `changed` is called from the loop when the state has. */
struct stdio_relay *stdio_new(uv_loop_t *loop, int *fds, size_t count, void (*changed)(void *),
			      void *context);
/* Whether one is the daemon's controlling terminal, whose job control would stop the daemon. */
bool stdio_has_own_terminal(const struct stdio_relay *stdio);
/* Returns false if stdin is a terminal that cannot be shared safely with the caller's shell. */
bool stdio_check_terminal(struct stdio_relay *stdio, pid_t caller);
/* The client's terminal, borrowed, or -1. */
int stdio_terminal(const struct stdio_relay *stdio);
/* For a session with a pty. `escape` is ssh's escape character, or above 255 for none. */
void stdio_expect_pty(struct stdio_relay *stdio, uint32_t escape);

/* Takes the streams over; any may be -1. `notice`, unless NULL, goes to stderr first. */
int stdio_start(struct stdio_relay *stdio, struct streams streams, const char *notice,
		struct error *err);
/* The program has exited: input stops, and a pty's output ends once it has been read. */
void stdio_finish(struct stdio_relay *stdio);
struct stdio_state stdio_state(const struct stdio_relay *stdio);
/* Stops everything. It frees itself once its threads have ended. Accepts NULL, and leaves NULL. */
void stdio_close(struct stdio_relay **stdio);
