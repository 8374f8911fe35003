/*
 * Copies one descriptor to another in a thread. It never changes a descriptor's flags, so it suits
 * a standard stream that other processes share, and a file that could block an event loop.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/error.h"
#include "base/mover.h"

struct relay {
	int from;
	int to;
	/* If not negative: once this is readable, the copy ends as soon as `from` has no more. */
	int drain_fd;
	/* Called in the thread when `from` has ended or `to` takes no more. May be NULL. */
	void (*finished)(struct relay *relay);
	/* Asked before each step, and again shortly for as long as it says no. May be NULL. */
	bool (*may_go_on)(struct relay *relay);
	bool keeps_reading; /* What cannot be written is dropped. */
	struct mover mover; /* For its options, its backlog and its count. */
	int write_result;   /* The negative errno that ended the copy, or 0. */
	bool was_cut;       /* What pipe_was_cut() said at the end of `from`. */
	atomic_bool stopping;
	pthread_t thread;
};

/* Copies in the calling thread. */
void relay_run(struct relay *relay);
/* The relay must live until relay_join(), or until the program exits. */
int relay_start(struct relay *relay, struct error *err);
/*
 * Ends a started copy early, by interrupting its thread with SIGURG. The signal can come just
 * before a call that blocks, so repeat this until `finished` has been called.
 */
void relay_stop(struct relay *relay);
void relay_join(struct relay *relay);
