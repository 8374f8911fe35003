#include "daemon/runs.h"

#include <stdio.h>
#include <sys/pidfd.h>
#include <unistd.h>
#include <utlist.h>

#include "base/socket.h"
#include "base/watch.h"
#include "config/dirs.h"
#include "config/invocation.h"
#include "config/log.h"
#include "control/protocol.h"
#include "daemon/peer.h"

#define SWEEP_INTERVAL_MS 600000

struct child {
	pid_t pid;
	int pidfd;
	struct watch *watch;
	struct child *prev, *next;
};

static struct {
	uv_loop_t *loop;
	int fd;
	struct watch *watch;
	struct timer *sweep;
	struct child *children;
} runs = { .fd = -1 };

static void forget(struct child *child)
{
	watch_close(&child->watch);
	close_fd(&child->pidfd);
	DL_DELETE(runs.children, child);
	free(child);
}

static void reap(void *context)
{
	struct child *child = context;

	process_wait(child->pid);
	forget(child);
}

static int spawn(const char *program, const char *arguments, int input, struct error *err)
{
	cleanup_invocation struct invocation invocation = invocation_of(program);
	cleanup_close int log = invocation_open_log();
	struct process_options options;
	struct child *child;
	pid_t pid;
	int result;

	strlist_split(&invocation.argv, arguments, " ");
	options = invocation_options(&invocation, log);
	options.stdio[STDIN_FILENO] = input;
	options.stdio[STDOUT_FILENO] = log;
	if ((result = process_spawn(&options, &pid, err)) < 0) {
		log_error(err);
		return result;
	}
	child = xzalloc(sizeof(*child));
	*child = (struct child){ pid, pidfd_open(pid, 0) };
	DL_APPEND(runs.children, child);
	if ((child->watch = watch_new(runs.loop, child->pidfd, reap, child)) != NULL)
		watch_set(child->watch, UV_READABLE);
	return 0;
}

static void refuse(int fd, const char *status, const char *message)
{
	dprintf(fd,
		"HTTP/1.1 %s\r\nConnection: close\r\nContent-Type: application/json\r\n\r\n"
		"{\"message\": \"%s\"}\n",
		status, message);
}

static bool accept_client(void)
{
	cleanup_close int fd = socket_accept(runs.fd);
	struct error err;
	pid_t pid;

	if (fd < 0)
		return false;
	if (peer_check(fd, &pid, &err) < 0)
		refuse(fd, "403 Forbidden",
		       "only the daemon's user is served, and from no sandbox");
	else if (spawn("sbx-api", "--serve", fd, &err) < 0)
		refuse(fd, "503 Service Unavailable", "cannot start sbx-api; see sbx daemon logs");
	return true;
}

static void on_connection(void *context)
{
	(void)context;
	accept_client();
}

static void sweep(void *context)
{
	struct error logged;

	spawn("sbx", "daemon sweep", -1, &logged);
	timer_close(&runs.sweep);
	runs.sweep = timer_new(runs.loop, SWEEP_INTERVAL_MS, sweep, context);
}

int runs_start(uv_loop_t *loop, struct error *err)
{
	runs.loop = loop;
	runs.fd = socket_listen(dirs_state(), API_SOCKET);
	runs.watch = watch_new(loop, runs.fd, on_connection, NULL);
	if (runs.watch == NULL)
		return error_errno(err, "cannot listen on %s/" API_SOCKET, dirs_state());
	watch_set(runs.watch, UV_READABLE);
	runs.sweep = timer_new(loop, 0, sweep, NULL);
	return 0;
}

void runs_stop(void)
{
	/* This refuses new clients, and leaves those in the queue to be accepted. */
	shutdown(runs.fd, SHUT_RD);
	while (accept_client())
		continue;
	watch_close(&runs.watch);
	close_fd(&runs.fd);
	timer_close(&runs.sweep);
	while (runs.children != NULL)
		forget(runs.children);
}
