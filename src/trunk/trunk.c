#include "trunk/trunk.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/loop.h"
#include "base/pipe.h"

#define READ_SIZE MIB
#define PIPE_SIZE MIB
#define GATHER_US 1000
#define FULL (256 * KIB)
#define MAX_UNSENT (64 * MIB)

static struct {
	struct source input, output;
	struct buffer received, unsent;
	size_t max_body, pipe_budget;
	bool may_gather; /* The descriptors hold what comes in GATHER_US. */
	trunk_handler *handler;
} trunk;

static void on_input(struct source *source)
{
	struct buffer *received = &trunk.received;
	ssize_t got = read(source->fd, buffer_reserve(received, READ_SIZE), READ_SIZE);
	struct frame frame;
	size_t at = 0;

	if (got < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	if (got <= 0)
		trunk_fail("the other end has gone");
	buffer_commit(received, (size_t)got);
	for (; received->size - at >= sizeof(frame); at += sizeof(frame) + frame.size) {
		memcpy(&frame, received->data + at, sizeof(frame));
		if (frame.size > trunk.max_body)
			trunk_fail("a frame is too large");
		if (received->size - at - sizeof(frame) < frame.size)
			break;
		trunk.handler(&frame, received->data + at + sizeof(frame));
	}
	buffer_drop(received, at);
}

static void on_output(struct source *source)
{
	ssize_t sent = write(source->fd, trunk.unsent.data, trunk.unsent.size);

	if (sent < 0 && errno != EAGAIN && errno != EINTR)
		trunk_fail("the other end has gone");
	buffer_drop(&trunk.unsent, sent > 0 ? (size_t)sent : 0);
	loop_watch(source, trunk.unsent.size > 0 ? EPOLLOUT : 0);
}

/* The launcher has seen to a socket. */
static bool widen(int fd)
{
	return fcntl(fd, F_GETPIPE_SZ) < 0 || pipe_grow(fd, PIPE_SIZE, &trunk.pipe_budget);
}

void trunk_open(int input, int output, size_t max_body, trunk_handler *handler)
{
	trunk.input = (struct source){ .fd = input, .ready = on_input };
	trunk.output = (struct source){ .fd = output, .ready = on_output };
	trunk.received.size = trunk.unsent.size = 0;
	trunk.max_body = max_body;
	trunk.handler = handler;
	trunk.may_gather = widen(input) && widen(output);
	fcntl(input, F_SETFL, O_NONBLOCK);
	fcntl(output, F_SETFL, O_NONBLOCK);
	loop_watch(&trunk.input, EPOLLIN);
}

void trunk_turn(int timeout_ms)
{
	bool was_full = trunk_is_full();

	if (trunk.unsent.size > 0 && trunk.output.events == 0)
		on_output(&trunk.output);
	/* The caller has streams to wake. */
	if (was_full && !trunk_is_full())
		return;
	/* An engine may move 4 KiB at a time, and waking for each costs more than the copy. */
	if (trunk.may_gather && (trunk.received.size > 0 || trunk.unsent.size > 0)) {
		if (loop_turn(0))
			return;
		usleep(GATHER_US);
	}
	loop_turn(timeout_ms);
}

char *trunk_reserve(size_t size)
{
	if (trunk.unsent.size > MAX_UNSENT)
		trunk_fail("the other end does not read");
	return buffer_reserve(&trunk.unsent, sizeof(struct frame) + size) + sizeof(struct frame);
}

void trunk_commit(enum frame_type type, uint32_t id, size_t size)
{
	struct frame frame = { type, id, (uint32_t)size };

	memcpy(trunk.unsent.data + trunk.unsent.size, &frame, sizeof(frame));
	buffer_commit(&trunk.unsent, sizeof(frame) + size);
}

void trunk_send(enum frame_type type, uint32_t id, const void *body, size_t size)
{
	char *room = trunk_reserve(size);

	if (size > 0)
		memcpy(room, body, size);
	trunk_commit(type, id, size);
}

bool trunk_is_full(void)
{
	return trunk.unsent.size >= FULL;
}
