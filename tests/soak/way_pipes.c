/* The ways whose data goes through pipes: those that we hand to the fast lane, or to ssh. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "config/ssh_render.h"
#include "server/mux.h"
#include "ways.h"

static const struct target *target;
static int input, output, lane;
static pid_t stock;

/* Gives the three standard streams for the other side. */
static void open_pipes(int theirs[3])
{
	int in[2], out[2];

	CHECK(pipe2(in, O_CLOEXEC) == 0 && pipe2(out, O_CLOEXEC) == 0);
	CHECK(fcntl(in[1], F_SETFL, O_NONBLOCK) == 0);
	input = in[1];
	output = out[0];
	theirs[0] = in[0];
	theirs[target->on_stderr ? 2 : 1] = out[1];
	theirs[target->on_stderr ? 1 : 2] = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
}

static void close_all(const int theirs[3])
{
	for (int i = 0; i < 3; i++)
		close(theirs[i]);
}

static size_t put(const char *data, size_t size, bool wait)
{
	ssize_t sent;

	if (wait)
		poll(&(struct pollfd){ input, POLLOUT, 0 }, 1, -1);
	sent = write(input, data, size);
	CHECK(sent > 0 || errno == EAGAIN);
	return sent > 0 ? (size_t)sent : 0;
}

static size_t get(char *data, size_t size)
{
	ssize_t got = read(output, data, size);

	CHECK(got >= 0);
	return (size_t)got;
}

static void end_input(void)
{
	close(input);
}

/* The numbers, then a string and more numbers if there are any. */
static void send_packet(const uint32_t *numbers, size_t count, const char *text, uint32_t port)
{
	uint32_t packet[256] = { 0 }, length = text != NULL ? (uint32_t)strlen(text) : 0;
	char *end = (char *)&packet[count + 1];

	for (size_t i = 0; i < count; i++)
		packet[i + 1] = htonl(numbers[i]);
	if (text != NULL)
		end = mempcpy(mempcpy(end, &(uint32_t){ htonl(length) }, 4), text, length);
	if (port != 0)
		end = mempcpy(end, &(uint32_t){ htonl(port) }, 4);
	packet[0] = htonl((uint32_t)(end - (char *)&packet[1]));
	CHECK(write(lane, packet, (size_t)(end - (char *)packet)) == end - (char *)packet);
}

/* Returns the packet's last number. */
static uint32_t expect(uint32_t type)
{
	uint32_t size, packet[256] = { 0 };

	CHECK(recv(lane, &size, 4, MSG_WAITALL) == 4 && (size = ntohl(size)) < sizeof(packet) &&
	      recv(lane, packet, size, MSG_WAITALL) == size);
	if (ntohl(packet[0]) != type)
		errx(1, "the lane sent %x: %s", ntohl(packet[0]), (char *)&packet[3]);
	return ntohl(packet[size / 4 - 1]);
}

static void send_fd(int fd)
{
	union {
		char bytes[CMSG_SPACE(sizeof(int))];
		struct cmsghdr header;
	} control = { { 0 } };
	struct msghdr message = { .msg_iov = &(struct iovec){ "", 1 },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };

	control.header = (struct cmsghdr){ CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(control.bytes + CMSG_LEN(0), &fd, sizeof(fd));
	CHECK(sendmsg(lane, &message, 0) == 1);
}

static void open_mux(const struct target *wanted)
{
	uint32_t session[] = {
		MUX_NEW_SESSION, 1, 0, wanted->has_terminal, 0, 0, 0, UINT32_MAX, 0
	};
	char path[PATH_MAX];
	int theirs[3];

	target = wanted;
	open_pipes(theirs);
	snprintf(path, sizeof(path), "%s/sandboxes/%s/" SSH_LANE_SOCKET, target->state_dir,
		 target->sandbox);
	lane = connect_to(path);
	step();
	send_packet((uint32_t[]){ MUX_HELLO, MUX_VERSION }, 2, NULL, 0);
	expect(MUX_HELLO);
	if (target->command != NULL)
		send_packet(session, ARRAY_SIZE(session), target->command, 0);
	else
		send_packet((uint32_t[]){ MUX_STDIO_FORWARD, 1, 0 }, 3, "localhost", ECHO_PORT);
	for (int i = 0; i < (target->command != NULL ? 3 : 2); i++) {
		step();
		send_fd(theirs[i]);
	}
	close_all(theirs);
	step();
	expect(MUX_SESSION_OPENED);
}

static int close_mux(void)
{
	return target->command != NULL ? (int)expect(MUX_EXIT) : 0;
}

static void open_stock(const struct target *wanted)
{
	char host[128], forward[32];
	pid_t parent = getpid();
	int theirs[3];

	target = wanted;
	open_pipes(theirs);
	snprintf(host, sizeof(host), "%s%s.sbx", target->sandbox, target->by_lane ? ".fast" : "");
	snprintf(forward, sizeof(forward), "-Wlocalhost:%d", ECHO_PORT);
	CHECK((stock = fork()) >= 0);
	if (stock == 0) {
		CHECK(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0);
		if (getppid() != parent)
			_exit(0);
		for (int i = 0; i < 3; i++)
			dup2(theirs[i], i);
		execlp("ssh", "ssh", "-F", target->ssh_config, "-oLogLevel=error", "-enone",
		       target->command == NULL ? forward
		       : target->has_terminal  ? "-tt"
					       : "-T",
		       host, target->command, NULL);
		err(1, "ssh");
	}
	close_all(theirs);
	step();
}

static int close_stock(void)
{
	int status;

	CHECK(waitpid(stock, &status, 0) == stock);
	return status;
}

const struct way way_mux = { open_mux, put, get, end_input, close_mux };
const struct way way_stock = { open_stock, put, get, end_input, close_stock };
