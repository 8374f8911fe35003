/*
 * sbx-trunk DIR: the near end of a trunk, for the sandbox whose directory that is. To the rest of
 * sbx it is that sandbox's init. The launcher has already read the far end's greeting.
 */
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "base/loop.h"
#include "base/process.h"
#include "base/socket.h"
#include "sandbox/protocol.h"
#include "trunk/channel.h"
#include "trunk/near.h"

#define SIZE_CHECK_MS 50
#define PING_MS 10000
#define MAX_UNANSWERED_PINGS 3

static int unanswered_pings;

static void on_frame(const struct frame *frame, const char *body)
{
	unanswered_pings = 0;
	near_receive(frame, body);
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
	near_init(argv[1]);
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
