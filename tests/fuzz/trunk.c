/* Frames from a trunk's far end, through the near end, to a client on channel 1. */
#include <setjmp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/loop.h"
#include "base/wire.h"
#include "config/dirs.h"
#include "fuzz.h"
#include "sandbox/protocol.h"
#include "trunk/channel.h"
#include "trunk/near.h"

#define CHANNEL 1
/* Few terminals are left for the rest of the machine otherwise. */
#define MAX_FRAMES 24

static jmp_buf failure;
static struct run {
	const char *unseen; /* The next frame that is due. */
	const char *end;
	size_t frame_count, held_count;
	struct wire client;
	struct held {
		uint32_t id;
		int fd; /* -1 if the client never got it. */
		bool is_open;
	} held[MAX_FRAMES * MESSAGE_MAX_FDS];
} run;

/* The program exits here, and so has no need to free anything. */
noreturn void trunk_fail(const char *reason)
{
	(void)reason;
	longjmp(failure, 1);
}

int leaks_are_ignored(void) __asm__("__lsan_is_turned_off");
int leaks_are_ignored(void)
{
	return true;
}

void fuzz_prepare(void)
{
	loop_init();
	near_init(dirs_home());
}

static void note_streams(const struct frame *frame, const char *body)
{
	struct envelope envelope;

	if (frame->type != FRAME_MESSAGE || frame->size < sizeof(envelope))
		return;
	memcpy(&envelope, body, sizeof(envelope));
	for (uint32_t i = 0; i < size_min(envelope.stream_count, MESSAGE_MAX_FDS); i++)
		run.held[run.held_count++] = (struct held){ envelope.first_stream + i, -1 };
}

/* Only the host makes descriptors, and each of them is a stream. */
static void take_replies(size_t first_held)
{
	struct message reply;

	while (wire_receive(&run.client, &reply) == 1) {
		REQUIRE(reply.fd_count == 0 || first_held + reply.fd_count == run.held_count);
		for (size_t i = 0; i < reply.fd_count; i++) {
			struct held *held = &run.held[first_held + i];

			held->fd = message_take_fd(&reply, i);
			held->is_open = !isatty(held->fd) && (reply.fd_count == 1 || i > 0);
		}
		message_free(&reply);
	}
}

/* A frame's data reaches its own stream whole, and no other. */
static void check_streams(const struct frame *frame, const char *body)
{
	for (struct held *held = run.held; held < run.held + run.held_count; held++) {
		cleanup_buffer struct buffer got = { 0 };
		bool is_its = held->id == frame->id;

		held->is_open &= !(is_its && frame->type == FRAME_END);
		if (!held->is_open)
			continue;
		fuzz_drain(held->fd, &got);
		REQUIRE(is_its && frame->type == FRAME_DATA
				? fuzz_same(&got, &(struct buffer){ (char *)body, frame->size })
				: got.size == 0);
	}
}

static void on_frame(const struct frame *frame, const char *body)
{
	size_t first_held = run.held_count;

	REQUIRE(sizeof(*frame) + frame->size <= (size_t)(run.end - run.unseen));
	REQUIRE(memcmp(frame, run.unseen, sizeof(*frame)) == 0);
	REQUIRE(memcmp(body, run.unseen + sizeof(*frame), frame->size) == 0);
	run.unseen += sizeof(*frame) + frame->size;
	if (run.frame_count++ >= MAX_FRAMES)
		return;
	note_streams(frame, body);
	near_receive(frame, body);
	take_replies(first_held);
	check_streams(frame, body);
}

static void settle(void)
{
	while (loop_turn(0))
		streams_wake();
}

static void feed(int far, const char *data, size_t size)
{
	struct cutter cutter = fuzz_cut(data, size);
	struct frame next;

	while (fuzz_next_piece(&cutter)) {
		REQUIRE(write(far, cutter.piece, cutter.size) == (ssize_t)cutter.size);
		settle();
	}
	if ((size_t)(run.end - run.unseen) >= sizeof(next)) {
		memcpy(&next, run.unseen, sizeof(next));
		REQUIRE(next.size <= TRUNK_CHUNK &&
			next.size > (size_t)(run.end - run.unseen) - sizeof(next));
	}
	/* Whatever the far end has said, nothing outlasts the client. */
	wire_close(&run.client);
	for (size_t i = 0; i < run.held_count; i++)
		close_fd(&run.held[i].fd);
	settle();
	REQUIRE(streams_count() == 0);
}

static void clean_up_after_failure(void)
{
	for (size_t i = 0; i < run.held_count; i++) {
		stream_receive(&(struct frame){ FRAME_STOP, run.held[i].id }, NULL);
		stream_receive(&(struct frame){ FRAME_END, run.held[i].id }, NULL);
	}
	channel_remove(CHANNEL);
	wire_close(&run.client);
}

void fuzz_one(const char *data, size_t size)
{
	int far, near = fuzz_socket_pair(SOCK_STREAM, &far);

	run = (struct run){ data, data + size, .client.max_body = INIT_MAX_REPLY };
	trunk_open(near, dup(near), TRUNK_CHUNK, on_frame);
	channel_add(CHANNEL, fuzz_socket_pair(SOCK_STREAM, &run.client.fd), INIT_MAX_REQUEST,
		    channel_forward);
	if (setjmp(failure) == 0)
		feed(far, data, size);
	else
		clean_up_after_failure();
	closefrom(near);
}
