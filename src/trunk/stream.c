#include "trunk/stream.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>
#include <uthash.h>
#include <utlist.h>

#include "base/file.h"
#include "base/loop.h"
#include "base/pipe.h"

/* Every stream has the first window. Busy ones grow to the largest, while the budget lasts. */
#define FIRST_WINDOW (128 * KIB)
#define LARGEST_WINDOW (4 * MIB)
#define WINDOW_BUDGET (64 * MIB)
#define MAX_WAITING (256 * MIB)
#define BULK_PIPE_SIZE (256 * KIB)
/* More than a pipe or a terminal holds, so that a job in the background cannot prolong a drain. */
#define MAX_LEFT_BEHIND (2 * MIB)

struct stream {
	struct source source;
	uint32_t id;
	unsigned flags; /* STREAM_READ and STREAM_WRITE go as each direction ends. */
	uint64_t owner;
	size_t credit;         /* What the other end still takes. */
	size_t window, unpaid; /* Ours, and how much of it has been received and not given back. */
	struct buffer backlog;
	size_t backlog_sent;
	bool ends_after_backlog;
	int mark; /* From pipe_mark_unfinished(), or -1. */
	size_t pipe_budget;
	bool was_bulk;
	struct winsize size;
	struct drain *drain;
	size_t undrained;
	UT_hash_handle hh;
	struct stream *prev, *next; /* In `stalled`. */
	struct stream *next_sized;
};

static struct stream *streams, *stalled, *sized;
static size_t all_waiting;
static size_t window_budget = WINDOW_BUDGET;

static size_t waiting_bytes(const struct stream *stream)
{
	return stream->backlog.size - stream->backlog_sent;
}

static void end_reading(struct stream *stream)
{
	if (stream->flags & STREAM_READ)
		trunk_send(FRAME_END, stream->id, NULL, 0);
	stream->flags &= ~(unsigned)STREAM_READ;
}

static void end_writing(struct stream *stream, bool is_early)
{
	if (!(stream->flags & STREAM_WRITE))
		return;
	if (is_early)
		trunk_send(FRAME_STOP, stream->id, NULL, 0);
	pipe_mark_finished(&stream->mark);
	shutdown(stream->source.fd, SHUT_WR);
	stream->flags &= ~(unsigned)STREAM_WRITE;
	all_waiting -= waiting_bytes(stream);
	buffer_clear(&stream->backlog);
	stream->backlog_sent = 0;
}

static void release(struct drain *drain)
{
	if (--drain->waiting == 0)
		drain->done(drain);
}

static void check_drain(struct stream *stream)
{
	struct drain *drain = stream->drain;

	if (drain == NULL ||
	    (stream->undrained > 0 && (stream->flags & drain->side) &&
	     (drain->side == STREAM_WRITE || fd_wait(stream->source.fd, POLLIN, 0) != 0)))
		return;
	stream->drain = NULL;
	release(drain);
}

static void count_drained(struct stream *stream, enum stream_flag side, size_t size)
{
	if (stream->drain != NULL && stream->drain->side == side)
		stream->undrained -= size_min(size, stream->undrained);
}

static void set_stalled(struct stream *stream, bool is_stalled)
{
	if (is_stalled && stream->prev == NULL) {
		DL_APPEND(stalled, stream);
	} else if (!is_stalled && stream->prev != NULL) {
		DL_DELETE(stalled, stream);
		stream->prev = NULL;
	}
}

static void free_stream(struct stream *stream)
{
	set_stalled(stream, false);
	if (stream->flags & STREAM_SIZED)
		LL_DELETE2(sized, stream, next_sized);
	HASH_DEL(streams, stream);
	window_budget += stream->window - FIRST_WINDOW;
	loop_close(&stream->source);
	pipe_give_back(&stream->pipe_budget);
	free(stream);
}

/* Follows every change, and may free the stream. */
static void update(struct stream *stream)
{
	uint32_t events = 0;

	if (stream->ends_after_backlog && waiting_bytes(stream) == 0)
		end_writing(stream, false);
	check_drain(stream);
	if (!(stream->flags & (STREAM_READ | STREAM_WRITE))) {
		free_stream(stream);
		return;
	}
	if ((stream->flags & STREAM_READ) && stream->credit > 0 && stream->prev == NULL)
		events |= EPOLLIN;
	/* With nothing to write, we still want to hear that the reader has gone. */
	if (stream->flags & STREAM_WRITE)
		events |= waiting_bytes(stream) > 0 ? EPOLLOUT : EPOLLERR;
	loop_watch(&stream->source, events);
}

static void note_bulk(struct stream *stream)
{
	if (!stream->was_bulk)
		pipe_grow(stream->source.fd, BULK_PIPE_SIZE, &stream->pipe_budget);
	stream->was_bulk = true;
}

static void check_size(struct stream *stream)
{
	struct winsize size;

	if (!(stream->flags & STREAM_SIZED) || ioctl(stream->source.fd, TIOCGWINSZ, &size) < 0 ||
	    memcmp(&size, &stream->size, sizeof(size)) == 0)
		return;
	stream->size = size;
	trunk_send(FRAME_WINDOW, stream->id, &size, sizeof(size));
}

/* Returns whether it read anything. */
static bool read_some(struct stream *stream)
{
	size_t room = size_min(stream->credit, TRUNK_CHUNK);
	ssize_t got;

	/* Input that was typed after a change of size must not overtake it. */
	check_size(stream);
	got = read(stream->source.fd, trunk_reserve(room), room);
	if (got <= 0) {
		if (got == 0 || (errno != EAGAIN && errno != EINTR))
			end_reading(stream);
		return false;
	}
	trunk_commit(FRAME_DATA, stream->id, (size_t)got);
	stream->credit -= (size_t)got;
	count_drained(stream, STREAM_READ, (size_t)got);
	if ((size_t)got >= 32 * KIB)
		note_bulk(stream);
	return true;
}

static void give_credit(struct stream *stream)
{
	size_t written = stream->unpaid - waiting_bytes(stream), growth;
	uint32_t credit;

	if (written < stream->window / 4)
		return;
	/* Only a reader that keeps up earns a larger window. */
	growth = waiting_bytes(stream) > 0
			 ? 0
			 : size_min(size_min(written, LARGEST_WINDOW - stream->window),
				    window_budget);
	window_budget -= growth;
	stream->window += growth;
	stream->unpaid -= written;
	credit = (uint32_t)(written + growth);
	trunk_send(FRAME_CREDIT, stream->id, &credit, sizeof(credit));
}

static size_t write_some(struct stream *stream, const char *data, size_t size)
{
	ssize_t sent = write(stream->source.fd, data, size);

	if (sent < 0 && errno != EAGAIN && errno != EINTR)
		end_writing(stream, true);
	if (sent < (ssize_t)size)
		note_bulk(stream);
	count_drained(stream, STREAM_WRITE, sent > 0 ? (size_t)sent : 0);
	return sent > 0 ? (size_t)sent : 0;
}

/* Returns whether it wrote anything. */
static bool write_backlog(struct stream *stream)
{
	size_t sent = write_some(stream, stream->backlog.data + stream->backlog_sent,
				 waiting_bytes(stream));

	stream->backlog_sent += sent;
	all_waiting -= sent;
	if (waiting_bytes(stream) == 0) {
		buffer_clear(&stream->backlog);
		stream->backlog_sent = 0;
	} else if (stream->backlog_sent > waiting_bytes(stream)) {
		buffer_drop(&stream->backlog, stream->backlog_sent);
		stream->backlog_sent = 0;
	}
	if (sent > 0)
		give_credit(stream);
	return sent > 0;
}

static void on_ready(struct source *source)
{
	struct stream *stream = CONTAINER_OF(source, struct stream, source);
	bool moved = waiting_bytes(stream) > 0 && write_backlog(stream);

	if ((source->events & EPOLLIN) && trunk_is_full())
		set_stalled(stream, true);
	else if (source->events & EPOLLIN)
		moved |= read_some(stream);
	if (!moved && (fd_wait(source->fd, 0, 0) & (POLLHUP | POLLERR)))
		end_writing(stream, true);
	update(stream);
}

static struct stream *find(uint32_t id)
{
	struct stream *stream;

	HASH_FIND(hh, streams, &id, sizeof(id), stream);
	return stream;
}

void stream_add(uint32_t id, int fd, unsigned flags, uint64_t owner)
{
	struct stream *stream = xzalloc(sizeof(*stream));

	if (find(id) != NULL || streams_count() >= (size_t)2 * STREAM_MAX_COUNT)
		trunk_fail("too many streams, or two with one id");
	*stream = (struct stream){
		{ .fd = fd, .ready = on_ready }, id,        flags, owner, .credit = FIRST_WINDOW,
		.window = FIRST_WINDOW,          .mark = -1
	};
	HASH_ADD(hh, streams, id, sizeof(id), stream);
	if (flags & STREAM_SIZED) {
		/* No client asks for this size, so the first that it sets counts as a change. */
		memset(&stream->size, 0xff, sizeof(stream->size));
		ioctl(fd, TIOCSWINSZ, &stream->size);
		LL_PREPEND2(sized, stream, next_sized);
	}
	if (fcntl(fd, F_SETFL, O_NONBLOCK) < 0) {
		end_reading(stream);
		end_writing(stream, true);
	}
	update(stream);
}

bool stream_mark_reader(uint32_t id, int theirs)
{
	struct stream *stream = find(id);

	return stream != NULL && (stream->mark = pipe_mark_unfinished(theirs)) >= 0;
}

static void take_data(struct stream *stream, const char *data, size_t size)
{
	size_t sent;

	if (!(stream->flags & STREAM_WRITE))
		return;
	if (size > stream->window - stream->unpaid)
		trunk_fail("a stream overran its window");
	stream->unpaid += size;
	sent = waiting_bytes(stream) == 0 ? write_some(stream, data, size) : 0;
	if (!(stream->flags & STREAM_WRITE))
		return;
	if ((all_waiting += size - sent) > MAX_WAITING)
		trunk_fail("too much is waiting to be read");
	buffer_add(&stream->backlog, data + sent, size - sent);
	give_credit(stream);
}

void stream_receive(const struct frame *frame, const char *body)
{
	struct stream *stream = find(frame->id);
	struct winsize size;
	uint32_t credit;

	if (stream == NULL)
		return;
	if (frame->type == FRAME_DATA) {
		take_data(stream, body, frame->size);
	} else if (frame->type == FRAME_END) {
		stream->ends_after_backlog = true;
	} else if (frame->type == FRAME_STOP) {
		shutdown(stream->source.fd, SHUT_RD);
		stream->flags &= ~(unsigned)STREAM_READ;
	} else if (frame->type == FRAME_CREDIT && frame->size == sizeof(credit)) {
		memcpy(&credit, body, sizeof(credit));
		stream->credit += credit;
	} else if (frame->type == FRAME_WINDOW && frame->size == sizeof(size) &&
		   (stream->flags & (STREAM_TERMINAL | STREAM_SIZED)) == STREAM_TERMINAL) {
		memcpy(&size, body, sizeof(size));
		ioctl(stream->source.fd, TIOCSWINSZ, &size);
	}
	update(stream);
}

void streams_drain(struct drain *drain)
{
	drain->waiting = 1;
	for (struct stream *stream = streams; stream != NULL; stream = stream->hh.next) {
		if (stream->owner != drain->owner || stream->drain != NULL)
			continue;
		stream->drain = drain;
		stream->undrained =
			drain->side == STREAM_READ ? MAX_LEFT_BEHIND : waiting_bytes(stream);
		drain->waiting++;
		check_drain(stream);
	}
	release(drain);
}

size_t streams_count(void)
{
	return HASH_COUNT(streams);
}

size_t streams_count_sized(void)
{
	const struct stream *stream;
	size_t count;

	LL_COUNT2(sized, stream, count, next_sized);
	return count;
}

/* In turn, so that each gets its share. */
void streams_wake(void)
{
	while (stalled != NULL && !trunk_is_full()) {
		struct stream *stream = stalled;

		set_stalled(stream, false);
		if (stream->flags & STREAM_READ)
			read_some(stream);
		update(stream);
	}
}

bool streams_check_sizes(void)
{
	for (struct stream *stream = sized; stream != NULL; stream = stream->next_sized)
		check_size(stream);
	return sized != NULL;
}
