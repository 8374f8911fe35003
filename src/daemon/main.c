/* sbxd: one for each user, started on demand by sbx. Sandboxes outlive it. */
#include <config.h>
#include <fcntl.h>
#include <limits.h>
#include <malloc.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/helper.h"
#include "base/lock.h"
#include "base/process.h"
#include "config/dirs.h"
#include "config/invocation.h"
#include "config/log.h"
#include "control/protocol.h"
#include "daemon/lanes.h"
#include "daemon/reload.h"
#include "daemon/requests.h"
#include "daemon/runs.h"
#include "daemon/tcp.h"
#include "server/host_key.h"
#include "server/server.h"

#define USAGE "usage: sbxd [--config-dir=DIR] [--state-dir=DIR]\n"
/* Covers a daemon that has stopped listening and is about to let go. */
#define LOCK_WAIT_MS 1000

static const int handled_signals[] = { SIGTERM, SIGINT, SIGHUP, DAEMON_SIGNAL_LOGOUT,
				       DAEMON_SIGNAL_DRAIN };

static struct {
	uv_loop_t loop;
	uv_signal_t signals[ARRAY_SIZE(handled_signals)];
	uv_async_t idle;
	int lock; /* -1 once we have made way for a successor. */
} self;

static void make_way(void)
{
	if (self.lock < 0)
		return;
	reload_stop();
	tcp_stop();
	lanes_stop();
	runs_stop();
	requests_stop_listening();
	close_fd(&self.lock);
}

static void note_idle(void)
{
	uv_async_send(&self.idle);
}

static void on_idle(uv_async_t *idle)
{
	if (self.lock < 0 && !requests_pending() && server_connection_count() == 0)
		uv_stop(idle->loop);
}

static void on_signal(uv_signal_t *handle, int signal_number)
{
	if (signal_number == DAEMON_SIGNAL_LOGOUT) {
		server_disconnect_all("you were signed out of sbx");
	} else if (signal_number == DAEMON_SIGNAL_DRAIN) {
		make_way();
		note_idle();
	} else {
		uv_stop(handle->loop);
	}
}

static int become_current(struct error *err)
{
	cleanup_free char *path = state_path(DAEMON_LOCK);
	int result = dirs_prepare_state(err);

	if (result < 0)
		return result;
	self.lock = lock_take(path, LOCK_WAIT_MS);
	if (self.lock < 0 && errno == EAGAIN)
		return error_remedy(
			err,
			error_set(err, EBUSY, "a daemon is already running in %s", dirs_state()),
			"to replace it, run: sbx daemon restart");
	return self.lock < 0 ? error_errno(err, "cannot lock %s", path) : 0;
}

static int start(struct error *err)
{
	cleanup_free char *leases = state_path(DAEMON_LEASES);
	int result;

	if (chdir("/") < 0 || sodium_init() < 0 || uv_loop_init(&self.loop) < 0 ||
	    uv_async_init(&self.loop, &self.idle, on_idle) < 0)
		return error_errno(err, "cannot start the daemon");
	for (size_t i = 0; i < ARRAY_SIZE(handled_signals); i++) {
		uv_signal_init(&self.loop, &self.signals[i]);
		uv_signal_start(&self.signals[i], on_signal, handled_signals[i]);
	}
	if ((result = become_current(err)) < 0 || (result = host_keys_load(err)) < 0 ||
	    (result = server_start(&self.loop, note_idle, err)) < 0)
		return result;
	/* The lease is never closed: it lasts exactly as long as the process. */
	if (lease_take(leases, getpid()) < 0)
		return error_errno(err, "cannot lock %s", leases);
	if ((result = runs_start(&self.loop, err)) < 0 ||
	    (result = requests_listen(&self.loop, note_idle, err)) < 0)
		return result;
	lanes_start(&self.loop);
	tcp_init(&self.loop);
	reload_start(&self.loop);
	log_line("sbxd " PACKAGE_VERSION " started, pid %d", getpid());
	return 0;
}

static void finish(void)
{
	make_way();
	requests_drop_all();
	server_stop();
	uv_close((uv_handle_t *)&self.idle, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(handled_signals); i++)
		uv_unref((uv_handle_t *)&self.signals[i]);
	uv_run(&self.loop, UV_RUN_DEFAULT);
	host_keys_unload();
	log_line("sbxd stopped, pid %d", getpid());
}

static void prepare_process(void)
{
	process_fill_stdio();
	close_range(STDERR_FILENO + 1, ~0U, 0);
	umask(077);
	signal(SIGPIPE, SIG_IGN);
	process_limit_files(ULONG_MAX);
	/* libssh frees a buffer for each packet; by default each would go back to the kernel. */
	mallopt(M_TRIM_THRESHOLD, 8 * MIB);
	mallopt(M_MMAP_THRESHOLD, 4 * MIB);
	/* Each further arena would keep that much for good, out of malloc_trim()'s reach. */
	mallopt(M_ARENA_MAX, 1);
}

/* With --detach, our starter waits on stdout for the outcome. */
static void report(bool detached, int result, const struct error *err)
{
	if (detached) {
		helper_finish(result, err);
		dup2(STDIN_FILENO, STDOUT_FILENO);
	} else if (result < 0) {
		error_print("error", err);
	} else {
		fprintf(stderr, "sbxd is running, pid %d; Ctrl-C stops it\n", getpid());
	}
}

int main(int argc, char **argv)
{
	struct error err;
	int result = invocation_accept(&argc, &argv, &err);
	bool detach = argc == 1 && streq(argv[0], "--detach");

	if (argc > 0 && !detach) {
		fputs(USAGE, stderr);
		return 2;
	}
	prepare_process();
	if (detach)
		helper_detach();
	if (result == 0)
		result = start(&err);
	report(detach, result, &err);
	if (result < 0)
		return 1;
	uv_run(&self.loop, UV_RUN_DEFAULT);
	finish();
	return 0;
}
