#include "base/mover.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/pipe.h"

/* A read this large shows a transfer that is worth setting a pipe up for. */
#define BULK_READ (32 * KIB)
#define BULK_PIPE_SIZE (512 * KIB)
/* More than a pipe holds, so the reader is one that does not wait for the writer's exit. */
#define SPLICE_AFTER (2 * MIB)

/*
 * Not files. Splicing from one would lend out pages that show its later changes, and splicing to
 * one can overwrite what another thread is writing through the same descriptor.
 */
static bool can_splice(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

static void start_bulk(struct mover *mover)
{
	mover->was_bulk = true;
	pipe_grow(mover->from, BULK_PIPE_SIZE, &mover->budget_taken);
	pipe_grow(mover->to, BULK_PIPE_SIZE, &mover->budget_taken);
}

/* A splice keeps its pipe locked while it waits for a socket, so it gets a pipe of its own. */
static void start_splicing(struct mover *mover)
{
	mover->tried_splicing = true;
	if (!mover->may_splice || !can_splice(mover->from) || !can_splice(mover->to) ||
	    pipe2(mover->pipe, O_CLOEXEC) < 0)
		return;
	mover->is_splicing = true;
	pipe_grow(mover->pipe[0], BULK_PIPE_SIZE, &mover->budget_taken);
}

bool mover_has_unread(const struct mover *mover)
{
	int count = 0;

	/* The first is for a socket, and the second for a pipe. */
	if (mover->is_splicing && ioctl(mover->to, TIOCOUTQ, &count) < 0)
		ioctl(mover->to, FIONREAD, &count);
	return count > 0;
}

void mover_reset(struct mover *mover)
{
	if (mover->is_splicing) {
		close_fd(&mover->pipe[0]);
		close_fd(&mover->pipe[1]);
	}
	pipe_give_back(&mover->budget_taken);
	buffer_clear(&mover->backlog);
	mover->backlog_sent = mover->piped = 0;
	mover->was_bulk = mover->tried_splicing = mover->is_splicing = false;
}

static enum move write_failure(struct mover *mover)
{
	int code = errno;

	if (code == EAGAIN || code == EINTR)
		return code == EAGAIN ? MOVE_WAIT_WRITE : MOVE_AGAIN;
	mover_reset(mover);
	errno = code;
	return MOVE_WRITE_FAILED;
}

/* Writes once from the backlog or the pipe, and returns `done` if that was all of it. */
static enum move give(struct mover *mover, enum move done)
{
	struct buffer *backlog = &mover->backlog;
	ssize_t sent = 0;

	if (backlog->size > 0)
		sent = write(mover->to, backlog->data + mover->backlog_sent,
			     backlog->size - mover->backlog_sent);
	else if (mover->piped > 0)
		sent = splice(mover->pipe[0], NULL, mover->to, NULL, mover->piped, 0);
	if (sent < 0)
		return write_failure(mover);
	if (backlog->size == 0) {
		mover->piped -= (size_t)sent;
	} else if ((mover->backlog_sent += (size_t)sent) == backlog->size) {
		buffer_clear(backlog);
		mover->backlog_sent = 0;
	}
	return backlog->size == 0 && mover->piped == 0 ? done : MOVE_AGAIN;
}

static enum move give_copy(struct mover *mover, const char *data, size_t size, enum move done)
{
	ssize_t sent = write(mover->to, data, size);
	enum move result = sent < 0              ? write_failure(mover)
			   : (size_t)sent < size ? MOVE_AGAIN
						 : done;
	size_t taken = sent < 0 ? 0 : (size_t)sent;

	if (result != MOVE_WRITE_FAILED && taken < size)
		buffer_add(&mover->backlog, data + taken, size - taken);
	return result;
}

enum move mover_step(struct mover *mover, char *scratch)
{
	enum move done;
	ssize_t got;

	if (mover->backlog.size > 0 || mover->piped > 0)
		return give(mover, MOVE_AGAIN);
	got = mover->is_splicing
		      ? splice(mover->from, NULL, mover->pipe[1], NULL, BULK_PIPE_SIZE, 0)
		      : read(mover->from, scratch, MOVER_SCRATCH_SIZE);
	if (got < 0 && errno == EAGAIN) {
		mover->from_waits = true;
		return MOVE_WAIT_READ;
	}
	if (got <= 0)
		return got < 0 && errno == EINTR ? MOVE_AGAIN : MOVE_END;
	mover->bytes_read += (size_t)got;
	done = mover->from_waits && (size_t)got < BULK_READ ? MOVE_CAUGHT_UP : MOVE_AGAIN;
	if (mover->is_splicing) {
		mover->piped = (size_t)got;
		return give(mover, done);
	}
	if ((size_t)got >= BULK_READ && !mover->was_bulk)
		start_bulk(mover);
	if (mover->was_bulk && !mover->tried_splicing && mover->bytes_read > SPLICE_AFTER)
		start_splicing(mover);
	if (mover->filter == NULL)
		return give_copy(mover, scratch, (size_t)got, done);
	mover->filter(mover, scratch, (size_t)got, &mover->backlog);
	return give(mover, done);
}
