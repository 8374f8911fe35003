#include "control/daemon.h"

#include <signal.h>
#include <unistd.h>

#include "base/lock.h"
#include "base/process.h"
#include "base/socket.h"
#include "config/dirs.h"
#include "config/invocation.h"
#include "control/protocol.h"

#define START_LOCK "start.lock"
#define START_TIMEOUT_MS 10000
#define STOP_GRACE_MS 3000

static int spawn_detached(struct error *err)
{
	cleanup_invocation struct invocation daemon = invocation_of("sbxd");

	strlist_add(&daemon.argv, "--detach");
	return invocation_run_detached(&daemon, NULL, err);
}

static int lock_starting(struct error *err)
{
	cleanup_free char *path = state_path(START_LOCK);
	int result = dirs_prepare_state(err);
	int lock = result < 0 ? -1 : lock_take(path, START_TIMEOUT_MS);

	if (result < 0)
		return result;
	return lock < 0 ? error_errno(err, "cannot lock %s", path) : lock;
}

int daemon_start(struct error *err)
{
	cleanup_close int lock = lock_starting(err);
	cleanup_close int probe = lock < 0 ? -1 : socket_connect(dirs_state(), CONTROL_SOCKET);

	if (lock < 0)
		return lock;
	return probe >= 0 ? 0 : spawn_detached(err);
}

int daemon_exec(struct error *err)
{
	cleanup_invocation struct invocation daemon = invocation_of("sbxd");

	process_reset_signals();
	execve(daemon.argv.items[0], daemon.argv.items, daemon.env.items);
	return error_errno(err, "cannot run %s", daemon.argv.items[0]);
}

static size_t each_daemon(void (*visit)(int64_t pid, void *context), void *context)
{
	cleanup_free char *path = state_path(DAEMON_LEASES);

	return lease_list(path, visit, context);
}

static void signal_daemon(int64_t pid, void *signal_number)
{
	kill((pid_t)pid, *(const int *)signal_number);
}

void daemon_signal_all(int signal_number)
{
	each_daemon(signal_daemon, &signal_number);
}

struct stopping {
	int result;
	struct error *err;
};

static void end_daemon(int64_t pid, void *context)
{
	struct stopping *stopping = context;
	cleanup_close int pidfd = process_open((pid_t)pid, &(struct error){ 0 });

	if (pidfd >= 0 && stopping->result == 0)
		stopping->result = process_end(pidfd, STOP_GRACE_MS, stopping->err);
}

int daemon_stop(struct error *err)
{
	struct stopping stopping = { 0, err };
	size_t count = each_daemon(end_daemon, &stopping);

	return stopping.result < 0 ? stopping.result : (int)count;
}

int daemon_restart(struct error *err)
{
	cleanup_free char *path = state_path(DAEMON_LOCK);
	cleanup_close int lock = lock_starting(err);
	int vacated, result;

	if (lock < 0)
		return lock;
	daemon_signal_all(DAEMON_SIGNAL_DRAIN);
	vacated = lock_take(path, STOP_GRACE_MS);
	/* One that does not make way is stuck, and its connections with it. */
	if (vacated < 0 && (result = daemon_stop(err)) < 0)
		return result;
	close_fd(&vacated);
	return spawn_detached(err);
}
