/*
 * sbx-trunk DIR: the near end of a trunk, for the sandbox whose directory that is. To the rest of
 * sbx it is that sandbox's init. The launcher has already read the far end's greeting.
 */
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "base/loop.h"
#include "base/process.h"
#include "base/socket.h"
#include "sandbox/protocol.h"
#include "trunk/channel.h"

#define SIZE_CHECK_MS 50
/* The whole machine has only 4096. */
#define MAX_TERMINALS 256
#define PING_MS 10000
#define MAX_UNANSWERED_PINGS 3

static const char *sandbox_dir;
static int unanswered_pings;

/* Each of these returns our end or -1, and adds the client's to the reply. */
static int open_pipe(bool client_writes, struct message *reply)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return -1;
	message_add_fd(reply, ends[client_writes]);
	return ends[!client_writes];
}

static int open_socket(struct message *reply)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
		return -1;
	message_add_fd(reply, ends[1]);
	return ends[0];
}

/* It is raw, since the sandbox's own terminal does the editing. */
static int open_terminal(struct message *reply)
{
	const int flags = O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC;
	cleanup_close int master =
		streams_count_sized() < MAX_TERMINALS ? open("/dev/ptmx", flags) : -1;
	cleanup_close int ours =
		master < 0 || unlockpt(master) < 0 ? -1 : ioctl(master, TIOCGPTPEER, flags);
	struct termios modes;

	if (ours < 0 || tcgetattr(ours, &modes) < 0)
		return -1;
	cfmakeraw(&modes);
	if (tcsetattr(ours, TCSANOW, &modes) < 0)
		return -1;
	message_add_fd(reply, take_fd(&master));
	return take_fd(&ours);
}

/* A client refuses a reply that lacks one of its descriptors. */
static void add_streams(const struct envelope *envelope, uint64_t owner, struct message *reply)
{
	const unsigned both = STREAM_READ | STREAM_WRITE;
	uint32_t first = envelope->first_stream;

	if (envelope->stream_count == 3) {
		stream_add(first, open_pipe(true, reply), STREAM_READ, owner);
		stream_add(first + 1, open_pipe(false, reply), STREAM_WRITE, owner);
		stream_add(first + 2, open_pipe(false, reply), STREAM_WRITE, owner);
		if (reply->fd_count != 3 || !stream_mark_reader(first + 1, reply->fds[1]) ||
		    !stream_mark_reader(first + 2, reply->fds[2]))
			message_free(reply);
	} else if (envelope->stream_count == 1 && reply->type == INIT_STARTED) {
		stream_add(first, open_terminal(reply), both | STREAM_TERMINAL | STREAM_SIZED,
			   owner);
	} else if (envelope->stream_count == 1) {
		stream_add(first, open_socket(reply), both, owner);
		if (reply->fd_count != 1 || !stream_mark_reader(first, reply->fds[0]))
			message_free(reply);
	}
}

static void on_reply(const struct frame *frame, const char *body)
{
	struct envelope envelope;
	struct message reply = channel_unwrap(frame, body, &envelope);

	if (reply.body.size > INIT_MAX_REPLY)
		trunk_fail("a reply is too large");
	if (reply.type == INIT_EXITED) {
		channel_hold_exit(frame->id, &reply, STREAM_WRITE, channel_deliver);
		return;
	}
	add_streams(&envelope, channel_owner(frame->id, &reply), &reply);
	reply.id = envelope.id;
	channel_deliver(frame->id, &reply);
}

static void on_frame(const struct frame *frame, const char *body)
{
	unanswered_pings = 0;
	if (frame->type == FRAME_MESSAGE)
		on_reply(frame, body);
	else if (frame->type == FRAME_CLOSE)
		channel_remove(frame->id);
	else if (frame->type == FRAME_EGRESS)
		stream_add(frame->id, socket_connect(sandbox_dir, TRUNK_EGRESS_SOCKET),
			   STREAM_READ | STREAM_WRITE, 0);
	else if (frame->type >= FRAME_DATA)
		stream_receive(frame, body);
}

/* No request overtakes a change of a terminal's size. */
static void on_request(uint32_t channel, struct message *request)
{
	streams_check_sizes();
	channel_forward(channel, request);
}

static void on_client(struct source *source)
{
	static uint32_t last_id;
	int fd = socket_accept(source->fd);

	if (fd < 0)
		return;
	trunk_send(FRAME_OPEN, ++last_id, NULL, 0);
	channel_add(last_id, fd, INIT_MAX_REQUEST, on_request);
}

/* Over a dead network, it would not notice by itself. */
static void end_carrier(void)
{
	/* NOLINTNEXTLINE(bugprone-signal-handler): it is a plain system call. */
	pidfd_send_signal(TRUNK_FD_CARRIER, SIGKILL, NULL, 0);
}

static void on_terminate(int signal_number)
{
	(void)signal_number;
	end_carrier();
	_exit(0);
}

int main(int argc, char **argv)
{
	static struct source listener = { .fd = TRUNK_FD_LISTENER, .ready = on_client };
	int64_t next_ping = clock_ms() + PING_MS;

	if (argc != 2) {
		fputs("sbx-trunk is run by sbx-launch\n", stderr);
		return 2;
	}
	sandbox_dir = argv[1];
	atexit(end_carrier);
	signal(SIGTERM, on_terminate);
	signal(SIGPIPE, SIG_IGN);
	process_limit_files(ULONG_MAX);
	loop_init();
	loop_watch(&listener, EPOLLIN);
	trunk_open(TRUNK_FD_STREAM, dup(TRUNK_FD_STREAM), TRUNK_CHUNK, on_frame);
	for (int64_t next_size_check = 0;;) {
		if (clock_left(next_size_check) == 0)
			next_size_check = streams_check_sizes() ? clock_ms() + SIZE_CHECK_MS : 0;
		trunk_turn(clock_left(next_size_check != 0 ? next_size_check : next_ping));
		streams_wake();
		if (clock_left(next_ping) > 0)
			continue;
		if (unanswered_pings++ == MAX_UNANSWERED_PINGS)
			trunk_fail("the other end does not answer");
		trunk_send(FRAME_PING, 0, NULL, 0);
		next_ping = clock_ms() + PING_MS;
	}
}
