/*
 * Moves bytes from one descriptor to another, a step at a time. A step blocks only if a descriptor
 * does, and no flag of either is changed.
 */
#pragma once

#include "base/buffer.h"

#define MOVER_SCRATCH_SIZE (256 * KIB)

enum move {
	MOVE_AGAIN,        /* Another step may do more. */
	MOVE_CAUGHT_UP,    /* All is written, and `from` probably has no more for now. */
	MOVE_WAIT_READ,    /* `from` has nothing. */
	MOVE_WAIT_WRITE,   /* `to` takes nothing. */
	MOVE_END,          /* `from` has ended or failed, and all is written. */
	MOVE_WRITE_FAILED, /* With errno. What was unwritten is dropped. */
};

/* Zero all but the first two members, which it borrows. */
struct mover {
	int from, to;
	/* Optional: appends to `output` what is written in place of the bytes read. */
	void (*filter)(struct mover *mover, const char *data, size_t size, struct buffer *output);
	/*
	 * Optional: lets bulk data between pipes and sockets be spliced. That can pass on a file's
	 * pages, which show its later changes, so it is not for data that enters a sandbox.
	 */
	bool may_splice;
	_Atomic uint64_t bytes_read;
	struct buffer backlog; /* Goes out before anything is read. */

	size_t backlog_sent;
	bool from_waits; /* It has turned out not to block. */
	bool was_bulk, tried_splicing, is_splicing;
	int pipe[2];
	size_t piped, budget_taken;
};

/* `scratch` has MOVER_SCRATCH_SIZE bytes, and is not used between steps. */
enum move mover_step(struct mover *mover, char *scratch);
/* Whether spliced bytes may still wait for the reader of `to`. */
bool mover_has_unread(const struct mover *mover);
/* Frees what it holds. It may then start afresh. */
void mover_reset(struct mover *mover);
