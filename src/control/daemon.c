#include "control/daemon.h"

#include <fcntl.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "base/lock.h"
#include "base/process.h"
#include "base/socket.h"
#include "base/wire.h"
#include "config/dirs.h"
#include "config/log.h"
#include "control/protocol.h"

#define START_LOCK "start.lock"
#define START_TIMEOUT_MS 10000
#define STOP_GRACE_MS 3000

struct invocation {
	struct strlist argv;
	struct strlist env;
};

static void invocation_free(struct invocation *invocation)
{
	strlist_free(&invocation->argv);
	strlist_free(&invocation->env);
}

static struct invocation daemon_invocation(void)
{
	struct invocation invocation = { 0 };

	strlist_take(&invocation.argv, program_path("sbxd"));
	strlist_take(&invocation.argv, xprintf("--config-dir=%s", dirs_config()));
	strlist_take(&invocation.argv, xprintf("--state-dir=%s", dirs_state()));
	strlist_take(&invocation.env, xprintf("HOME=%s", dirs_home()));
	strlist_add(&invocation.env, "PATH=/usr/local/bin:/usr/bin:/bin");
	return invocation;
}

/* The daemon reports on its stdout, once it listens or has failed. */
static int await_ready(struct wire *report, struct error *err)
{
	cleanup_message struct message message = { 0 };
	int result = wire_wait(report, &message, START_TIMEOUT_MS);

	if (result < 0)
		return error_remedy(err, error_set(err, EIO, "the daemon did not start"),
				    "see: sbx daemon logs");
	return message.type == CONTROL_DONE ? 0 : message_to_error(&message, err);
}

static int spawn_detached(struct error *err)
{
	cleanup_free char *log_path = state_path(LOG_FILE);
	cleanup_close int log = open(log_path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
	cleanup_wire struct wire report = WIRE_CLOSED;
	struct invocation invocation;
	int ends[2], result;
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_errno(err, "cannot start the daemon");
	wire_open(&report, ends[0], CONTROL_MAX_MESSAGE);
	invocation = daemon_invocation();
	strlist_add(&invocation.argv, "--detach");
	result = process_spawn(&(struct process_options){ .argv = invocation.argv.items,
							  .env = invocation.env.items,
							  .stdio = { -1, ends[1], log },
							  .detach = true },
			       &pid, err);
	close(ends[1]);
	invocation_free(&invocation);
	if (result < 0)
		return result;
	process_wait(pid);
	return await_ready(&report, err);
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
	struct invocation invocation = daemon_invocation();
	int result;

	process_reset_signals();
	execve(invocation.argv.items[0], invocation.argv.items, invocation.env.items);
	result = error_errno(err, "cannot run %s", invocation.argv.items[0]);
	invocation_free(&invocation);
	return result;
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
	cleanup_close int pidfd = pidfd_open((pid_t)pid, 0);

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
