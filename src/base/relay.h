/*
 * Copies one descriptor to another in a thread, for programs without an event loop. It never
 * changes a descriptor's flags, so it suits a standard stream that other processes share.
 */
#pragma once

#include <pthread.h>

#include "base/error.h"

struct relay {
	int from;
	int to;
	/* If not negative: once this is readable, the copy ends as soon as `from` has no more. */
	int drain_fd;
	/* Called in the thread when `from` has ended or `to` takes no more. May be NULL. */
	void (*finished)(struct relay *relay);
	int write_result; /* The negative errno that ended the copy, or 0. */
	pthread_t thread;
};

/* Copies in the calling thread. */
void relay_run(struct relay *relay);
/* The relay must live until relay_join(), or until the program exits. */
int relay_start(struct relay *relay, struct error *err);
void relay_join(struct relay *relay);
