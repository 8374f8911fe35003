#include "trunk/near.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/socket.h"
#include "sandbox/protocol.h"
#include "trunk/channel.h"

/* The whole machine has only 4096. */
#define MAX_TERMINALS 256

static const char *sandbox_dir;

void near_init(const char *dir)
{
	sandbox_dir = dir;
}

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

void near_receive(const struct frame *frame, const char *body)
{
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
