#include "trunk/far.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/address.h"
#include "base/loop.h"
#include "base/process.h"
#include "base/socket.h"
#include "sandbox/egress.h"
#include "sandbox/guest.h"
#include "sandbox/protocol.h"
#include "trunk/channel.h"

#define LOCK_FILE GUEST_DIR "/trunk.lock"
#define INIT_WAIT_MS 15000
#define PORT_WAIT_MS 1000
#define RETRY_MS 10
#define PORT_RETRY_MS 1000

static uint32_t take_stream_ids(size_t count)
{
	static uint32_t next = 1;
	uint32_t first = next < UINT32_MAX - MESSAGE_MAX_FDS ? next : 1;

	next = first + (uint32_t)count;
	return first;
}

static unsigned flags_of(const struct message *reply, size_t index)
{
	if (reply->fd_count > 1)
		return index == STDIN_FILENO ? STREAM_WRITE : STREAM_READ;
	return STREAM_READ | STREAM_WRITE | (reply->type == INIT_STARTED ? STREAM_TERMINAL : 0);
}

static void on_reply(uint32_t channel, struct message *reply)
{
	uint64_t owner = channel_owner(channel, reply);
	struct message taken = *reply;
	uint32_t first;

	if (reply->type == INIT_EXITED) {
		channel_hold_exit(channel, reply, STREAM_READ, channel_forward);
		return;
	}
	if (reply->type == INIT_ACCEPTED && streams_count() >= STREAM_MAX_COUNT)
		return;
	first = take_stream_ids(reply->fd_count);
	for (size_t i = 0; i < reply->fd_count; i++)
		taken.fds[i] = message_take_fd(reply, i);
	channel_forward_streams(channel, reply, first);
	for (size_t i = 0; i < taken.fd_count; i++)
		stream_add(first + (uint32_t)i, taken.fds[i], flags_of(&taken, i), owner);
}

static void on_frame(const struct frame *frame, const char *body)
{
	if (frame->type == FRAME_PING) {
		trunk_send(FRAME_PING, 0, NULL, 0);
	} else if (frame->type == FRAME_OPEN) {
		channel_add(frame->id, socket_connect(GUEST_DIR, GUEST_SOCKET), INIT_MAX_REPLY,
			    on_reply);
	} else if (frame->type == FRAME_MESSAGE) {
		struct message request = channel_unwrap(frame, body, &(struct envelope){ 0 });

		channel_deliver(frame->id, &request);
	} else if (frame->type == FRAME_CLOSE) {
		channel_remove(frame->id);
	} else {
		stream_receive(frame, body);
	}
}

static void on_egress(struct source *source)
{
	cleanup_close int fd = socket_accept(source->fd);
	uint32_t id = take_stream_ids(1);

	if (fd < 0 || streams_count() >= STREAM_MAX_COUNT)
		return;
	trunk_send(FRAME_EGRESS, id, NULL, 0);
	stream_add(id, take_fd(&fd), STREAM_READ | STREAM_WRITE, 0);
}

static int await_init(struct error *err)
{
	for (int64_t deadline = clock_ms() + INIT_WAIT_MS;; poll(NULL, 0, RETRY_MS)) {
		cleanup_close int fd = socket_connect(GUEST_DIR, GUEST_SOCKET);

		if (fd >= 0 || clock_left(deadline) == 0)
			return fd >= 0 ? 0 : error_errno(err, "the sandbox's init does not answer");
	}
}

/* An earlier far end may not have heard that its stream is gone, and then still has the port. */
static int take_over(void)
{
	struct flock ours = { .l_type = F_WRLCK }, theirs = ours;
	/* Never closed: the lock lasts as long as the process. */
	int lock = open(LOCK_FILE, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	if (fcntl(lock, F_GETLK, &theirs) == 0 && theirs.l_type != F_UNLCK && theirs.l_pid > 1)
		kill(theirs.l_pid, SIGKILL);
	for (int64_t deadline = clock_ms() + PORT_WAIT_MS;; poll(NULL, 0, RETRY_MS)) {
		int fd = address_listen("127.0.0.1", EGRESS_PORT);

		if (fd >= 0 || clock_left(deadline) == 0) {
			fcntl(lock, F_SETLK, &ours);
			return fd;
		}
	}
}

int far_serve(struct error *err)
{
	static struct source egress = { .ready = on_egress };
	int result = await_init(err);

	if (result < 0)
		return result;
	/* Sessions share our uid. This keeps them from our memory and descriptors. */
	prctl(PR_SET_DUMPABLE, 0);
	signal(SIGPIPE, SIG_IGN);
	process_limit_files(ULONG_MAX);
	egress.fd = take_over();
	loop_init();
	loop_watch(&egress, EPOLLIN);
	trunk_open(STDIN_FILENO, STDOUT_FILENO, sizeof(struct envelope) + INIT_MAX_REQUEST,
		   on_frame);
	/* The user needs a way in to end whatever has the port, so we go on without it. */
	trunk_send(egress.fd >= 0 ? FRAME_HELLO : FRAME_HELLO_PORT_TAKEN, TRUNK_VERSION, NULL, 0);
	for (int64_t next_try = 0;;) {
		trunk_turn(egress.fd >= 0 ? -1 : clock_left(next_try));
		streams_wake();
		if (egress.fd >= 0 || clock_left(next_try) > 0)
			continue;
		egress.fd = address_listen("127.0.0.1", EGRESS_PORT);
		loop_watch(&egress, EPOLLIN);
		next_try = clock_ms() + PORT_RETRY_MS;
	}
}
