#include "launch/carry.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "base/file.h"
#include "base/progress.h"
#include "base/socket.h"
#include "config/dirs.h"
#include "config/invocation.h"
#include "engine/call.h"
#include "launch/network.h"
#include "sandbox/egress.h"
#include "sandbox/lifecycle.h"
#include "sandbox/protocol.h"
#include "sandbox/reports.h"
#include "trunk/trunk.h"

#define TICK_MS 1000
#define STREAM_BUFFER_SIZE (512 * KIB)

static int explain_silence(const char *name, int errors, struct error *err)
{
	cleanup_buffer struct buffer said = { 0 };

	call_read_output(errors, &said);
	return error_remedy(err,
			    error_set(err, EIO, "cannot connect to '%s': %s", name,
				      said.size > 0 ? said.data : "it does not answer"),
			    "the engine's log of the container may say more");
}

static void report_taken_port(const char *name)
{
	cleanup_free char *text =
		xprintf("'%s' has no network, since a program in it has the proxy's port, %d; "
			"end that program, or run: sbx stop %s",
			name, EGRESS_PORT, name);

	reports_add_text(name, "proxy", text);
}

static int await_hello(const char *name, int stream, int errors, struct error *err)
{
	int64_t deadline = clock_ms() + CALL_TIMEOUT_MS;
	struct frame hello = { 0 };
	size_t size = 0;

	for (ssize_t got = 1; size < sizeof(hello) && got > 0 && clock_left(deadline) > 0;) {
		if (fd_wait(stream, POLLIN, TICK_MS) == 0)
			progress_report("Connecting to the sandbox");
		else if ((got = read(stream, (char *)&hello + size, sizeof(hello) - size)) > 0)
			size += (size_t)got;
	}
	if (size < sizeof(hello) ||
	    (hello.type != FRAME_HELLO && hello.type != FRAME_HELLO_PORT_TAKEN))
		return explain_silence(name, errors, err);
	if (hello.id != TRUNK_VERSION)
		return error_remedy(
			err, error_set(err, EPROTO, "another version of sbx started '%s'", name),
			"run: sbx stop %s", name);
	if (hello.type == FRAME_HELLO_PORT_TAKEN)
		report_taken_port(name);
	return 0;
}

/* Names are looked up by the proxy alone, so what stands for the DNS socket stays silent. */
static int serve_egress(const char *name, const char *dir, pid_t near_end, struct error *err)
{
	cleanup_message struct message sockets = { 0 };

	message_add_fd(&sockets, socket_listen(dir, TRUNK_EGRESS_SOCKET));
	message_add_fd(&sockets, eventfd(0, EFD_CLOEXEC));
	if (sockets.fds[0] < 0 || sockets.fds[1] < 0)
		return error_errno(err, "cannot make a socket in %s", dir);
	network_note_proxy_only(&sockets, "it runs on another kernel");
	return network_serve(name, near_end, &sockets, err);
}

static int start_near_end(const char *name, int stream, pid_t carrier, struct error *err)
{
	cleanup_free char *dir = sandbox_path(name, "");
	cleanup_close int listener = socket_listen(dir, INIT_SOCKET);
	cleanup_close int pidfd = pidfd_open(carrier, 0);
	cleanup_close int log = invocation_open_log();
	cleanup_invocation struct invocation trunk = { 0 };
	struct process_options options;
	pid_t pid;
	int result;

	if (listener < 0 || pidfd < 0)
		return error_errno(err, "cannot make a socket in %s", dir);
	strlist_take(&trunk.argv, program_path("sbx-trunk"));
	strlist_add(&trunk.argv, dir);
	options = invocation_options(&trunk, log);
	options.more_fds = (const int[]){ listener, stream, pidfd };
	options.more_fd_count = TRUNK_FD_END - TRUNK_FD_LISTENER;
	if ((result = process_spawn(&options, &pid, err)) < 0 ||
	    (result = sandbox_mark_running(name, pid, err)) < 0)
		return result;
	return serve_egress(name, dir, pid, err);
}

/* On a failure the stream ends, and with it the near end. */
int carry_start(const struct sandbox *sandbox, struct error *err)
{
	cleanup_close int errors = call_open_output();
	cleanup_close int stream = -1;
	int ends[2], result;
	pid_t carrier;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_errno(err, "cannot connect to '%s'", sandbox->name);
	stream = ends[0];
	socket_set_buffer(ends[0], STREAM_BUFFER_SIZE);
	socket_set_buffer(ends[1], STREAM_BUFFER_SIZE);
	/* kubectl then needs no thread to wait in each read and write. */
	if (sandbox->engine.kind == ENGINE_KUBERNETES)
		fcntl(ends[1], F_SETFL, O_NONBLOCK);
	result = call_trunk(sandbox, ends[1], errors, &carrier, err);
	close(ends[1]);
	if (result < 0)
		return result;
	if ((result = await_hello(sandbox->name, stream, errors, err)) < 0 ||
	    (result = start_near_end(sandbox->name, stream, carrier, err)) < 0)
		kill(carrier, SIGKILL);
	return result;
}
