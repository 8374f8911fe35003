#include "sandbox/lifecycle.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/file.h"
#include "base/lock.h"
#include "base/process.h"
#include "base/progress.h"
#include "base/text.h"
#include "config/dirs.h"
#include "config/invocation.h"
#include "sandbox/bridge.h"
#include "sandbox/cgroup.h"
#include "sandbox/layer.h"
#include "sandbox/lease.h"
#include "sandbox/protocol.h"
#include "sandbox/reports.h"
#include "sandbox/scratch.h"

/* Names init. A stop empties it, so that its time is that of the stop. */
#define RUNNING_FILE "running"
#define STARTING_FILE "starting"
/* A link to a note, whose lease it shares. */
#define UNFINISHED_FILE "unfinished"
#define LOCK_TIMEOUT_MS 20000
#define LOCK_STEP_MS 1000
#define MAX_CONNECTIONS_NAMED 8

static int refuse_taken(const char *name, struct error *err)
{
	return error_remedy(err, error_set(err, EEXIST, "sandbox '%s' already exists", name),
			    "choose another --name, or run: sbx rm %s", name);
}

int sandbox_check_free(const char *name, struct error *err)
{
	cleanup_free char *dir = sandbox_path(name, "");

	return access(dir, F_OK) == 0 ? refuse_taken(name, err) : 0;
}

int sandbox_create(struct sandbox *sandbox, const struct pending *note, struct error *err)
{
	cleanup_scratch struct scratch draft = SCRATCH_NONE;
	cleanup_free char *all = state_path("sandboxes");
	cleanup_free char *dir = sandbox_path(sandbox->name, "");
	int result;

	free(sandbox->id);
	free(sandbox->created_at);
	sandbox->id = text_random_id();
	sandbox->created_at = text_time(time(NULL));
	if ((result = file_make_dirs(all, err)) < 0 || (result = scratch_make(&draft, err)) < 0 ||
	    (result = sandbox_save(sandbox, draft.path, err)) < 0)
		return result;
	if (linkat(AT_FDCWD, note->path, draft.lock, UNFINISHED_FILE, 0) < 0)
		return error_errno(err, "cannot make %s", dir);
	result = scratch_commit(&draft, dir, err);
	return result == -EEXIST ? refuse_taken(sandbox->name, err) : result;
}

int sandbox_finish(const char *name, struct error *err)
{
	cleanup_free char *path = sandbox_path(name, "");
	cleanup_close int dir = open(path, O_RDONLY | O_CLOEXEC);
	cleanup_close int all = dir < 0 ? -1 : openat(dir, "..", O_RDONLY | O_CLOEXEC);

	if (all < 0 || unlinkat(dir, UNFINISHED_FILE, 0) < 0 || fsync(dir) < 0 || fsync(all) < 0)
		return error_errno(err, "cannot save %s", path);
	return 0;
}

void sandbox_doom(const char *name, const struct pending *note)
{
	cleanup_free char *path = sandbox_path(name, UNFINISHED_FILE);

	if (note->path != NULL)
		(void)!link(note->path, path);
}

/* The second look is for one that was finished just after the first. */
bool sandbox_is_remnant(const char *name)
{
	cleanup_free char *path = sandbox_path(name, UNFINISHED_FILE);

	return access(path, F_OK) == 0 && lease_list(path, NULL, NULL) == 0 &&
	       access(path, F_OK) == 0;
}

/* The daemon takes a silent launcher for a stuck one. */
static int wait_for_lock(const char *name, const char *dir)
{
	for (int waited = LOCK_STEP_MS;; waited += LOCK_STEP_MS) {
		int lock = lock_take(dir, LOCK_STEP_MS);

		if (lock >= 0 || errno != EAGAIN || waited >= LOCK_TIMEOUT_MS) {
			progress_end();
			return lock;
		}
		progress_report("Waiting for another command to finish with '%s'", name);
	}
}

int sandbox_lock(const char *name, struct error *err)
{
	cleanup_free char *dir = sandbox_path(name, ".");

	/* While we wait, the sandbox may be removed, and another made under its name. */
	for (;;) {
		cleanup_close int lock = wait_for_lock(name, dir);
		struct stat locked, current;

		if (lock < 0 && errno == EAGAIN)
			return error_remedy(
				err,
				error_set(err, ETIMEDOUT,
					  "another command has been changing '%s' for %d s", name,
					  LOCK_TIMEOUT_MS / 1000),
				"try again when it has finished");
		if (lock < 0 || fstat(lock, &locked) < 0 || stat(dir, &current) < 0)
			return errno == ENOENT ? sandbox_not_found(name, err)
					       : error_errno(err, "cannot lock %s", dir);
		if (locked.st_ino == current.st_ino)
			return take_fd(&lock);
	}
}

int sandbox_begin_start(const char *name, struct error *err)
{
	cleanup_free char *path = sandbox_path(name, STARTING_FILE);

	return file_write(path, "", err);
}

void sandbox_end_start(const char *name)
{
	cleanup_free char *path = sandbox_path(name, STARTING_FILE);

	unlink(path);
}

bool sandbox_is_starting(const char *name)
{
	cleanup_free char *path = sandbox_path(name, STARTING_FILE);

	return access(path, F_OK) == 0;
}

/* The file need not be durable: nothing that it describes survives a crash of the machine. */
int sandbox_mark_running(const char *name, pid_t init, struct error *err)
{
	cleanup_free char *path = sandbox_path(name, RUNNING_FILE);
	cleanup_free char *identity = process_identity(init);

	if (identity == NULL)
		return error_set(err, ESRCH, "the init process of '%s' ended at once", name);
	return file_write(path, identity, err);
}

pid_t sandbox_init_pid(const char *name)
{
	cleanup_free char *path = sandbox_path(name, RUNNING_FILE);
	cleanup_buffer struct buffer recorded = { 0 };
	struct error ignored;

	if (file_read(path, KIB, &recorded, &ignored) < 0 || !process_is(recorded.data))
		return 0;
	return (pid_t)strtol(recorded.data, NULL, 10);
}

bool sandbox_is_stopped(const char *name)
{
	cleanup_free char *pod = sandbox_path(name, ENGINE_POD);

	return sandbox_init_pid(name) == 0 && access(pod, F_OK) < 0;
}

/* Returns a descriptor that keeps new connections out. */
static int exclude_connections(const char *name, const char *action, struct error *err)
{
	for (;;) {
		cleanup_strlist struct strlist connections = { 0 };
		cleanup_buffer struct buffer named = { 0 };
		int fd = sandbox_lease_exclude(name);

		if (fd >= 0)
			return fd;
		if (errno != EAGAIN)
			return errno == ENOENT ? sandbox_not_found(name, err)
					       : error_errno(err, "cannot %s '%s'", action, name);
		sandbox_lease_describe(name, &connections);
		if (connections.count == 0)
			continue;
		for (size_t i = 0; i < size_min(connections.count, MAX_CONNECTIONS_NAMED); i++)
			buffer_printf(&named, "%s%s", i > 0 ? ", " : "", connections.items[i]);
		return error_remedy(
			err,
			error_set(err, EBUSY, "cannot %s '%s': it has %zu open connection%s: %s%s",
				  action, name, connections.count,
				  connections.count == 1 ? "" : "s", named.data,
				  connections.count > MAX_CONNECTIONS_NAMED ? ", ..." : ""),
			"disconnect first, or pass --force");
	}
}

int sandbox_check_idle(const char *name, const char *action, struct error *err)
{
	cleanup_close int lock = sandbox_lock(name, err);
	cleanup_close int exclusion = lock < 0 ? lock : exclude_connections(name, action, err);

	return exclusion < 0 ? exclusion : 0;
}

/* The end of init takes every process in the sandbox with it. */
static int end_init(const char *name, struct error *err)
{
	cleanup_free char *running = sandbox_path(name, RUNNING_FILE);
	pid_t init = sandbox_init_pid(name);
	cleanup_close int pidfd = init != 0 ? pidfd_open(init, 0) : -1;
	int result;

	if (init != 0 && pidfd < 0 && errno != ESRCH)
		return error_errno(err, "cannot stop '%s'", name);
	/* Asked again, in case the pid went to another process before it was opened. */
	if (pidfd < 0 || sandbox_init_pid(name) != init)
		return 0;
	if ((result = process_end(pidfd, INIT_STOP_GRACE_MS + 1000, err)) < 0)
		return result;
	if (truncate(running, 0) < 0 && errno != ENOENT)
		utimensat(AT_FDCWD, running, NULL, 0);
	return 0;
}

static int ask_engine(const char *name, const char *verb, struct error *err)
{
	cleanup_free char *holds = sandbox_path(name, ENGINE_HOLDS);
	cleanup_invocation struct invocation launcher = { 0 };

	if (access(holds, F_OK) < 0)
		return 0;
	launcher = invocation_of("sbx-launch");
	strlist_add(&launcher.argv, verb);
	strlist_add(&launcher.argv, name);
	return invocation_run_detached(&launcher, NULL, err);
}

int sandbox_leave_engine(const char *name, struct error *err)
{
	return ask_engine(name, "--remove", err);
}

/* The lock's size is the mark. */
void sandbox_expect_warden(const char *name, bool expected)
{
	cleanup_free char *path = sandbox_path(name, SANDBOX_WARDEN_LOCK);

	if (truncate(path, expected) < 0 && errno != ENOENT)
		perror(path);
}

bool sandbox_lost_warden(const char *name)
{
	cleanup_free char *path = sandbox_path(name, SANDBOX_WARDEN_LOCK);
	cleanup_close int lock = lock_share(path);
	struct stat status;

	return lock >= 0 && fstat(lock, &status) == 0 && status.st_size > 0 &&
	       sandbox_init_pid(name) != 0;
}

bool sandbox_check_warden(const char *name)
{
	bool is_lost = sandbox_lost_warden(name);

	if (is_lost)
		reports_add(name,
			    "the guard of git was killed while '%s' ran; look for settings and "
			    "hooks that are not yours",
			    name);
	return is_lost;
}

static void await_warden(const char *name)
{
	cleanup_free char *path = sandbox_path(name, SANDBOX_WARDEN_LOCK);
	int lock = access(path, F_OK) == 0 ? lock_take(path, SANDBOX_WARDEN_WAIT_MS) : -1;

	sandbox_expect_warden(name, false);
	close_fd(&lock);
}

int sandbox_halt(const char *name, struct error *err)
{
	int result;

	sandbox_check_warden(name);
	if ((result = end_init(name, err)) < 0)
		return result;
	await_warden(name);
	bridge_stop_all(name);
	cgroup_remove(name);
	return 0;
}

int sandbox_stop_locked(const char *name, const char *action, bool force, struct error *err)
{
	cleanup_close int exclusion = force ? -1 : exclude_connections(name, action, err);
	int result = !force && exclusion < 0 ? exclusion : ask_engine(name, "--stop", err);

	return result < 0 ? result : sandbox_halt(name, err);
}

int sandbox_lock_stopped(const char *name, const char *action, bool force, struct error *err)
{
	cleanup_close int lock = sandbox_lock(name, err);
	int result = lock < 0 ? lock : sandbox_stop_locked(name, action, force, err);

	return result < 0 ? result : take_fd(&lock);
}

time_t sandbox_stopped_at(const char *name)
{
	cleanup_free char *path = sandbox_path(name, RUNNING_FILE);
	time_t used_at = sandbox_lease_taken_at(name);
	struct sysinfo machine = { 0 };
	struct stat status;
	time_t booted_at;

	if (stat(path, &status) < 0)
		return used_at;
	if (status.st_size == 0)
		return status.st_mtime;
	/* One connection may have lasted from long ago until the machine went down. */
	sysinfo(&machine);
	booted_at = time(NULL) - machine.uptime;
	return MAX(MAX(status.st_mtime, used_at), booted_at);
}

int sandbox_stop(const char *name, bool force, struct error *err)
{
	cleanup_close int lock = sandbox_lock_stopped(name, "stop", force, err);

	return lock < 0 ? lock : 0;
}

int sandbox_reset_root(const char *name, bool force, struct error *err)
{
	cleanup_free char *dir = sandbox_path(name, SANDBOX_LAYERS);
	cleanup_close int lock = sandbox_lock_stopped(name, "reset", force, err);
	int result = lock < 0 ? lock : ask_engine(name, "--reset", err);

	return result < 0 ? result : scratch_discard(dir, err);
}

bool sandbox_is_abandoned(const char *name)
{
	cleanup_sandbox struct sandbox sandbox = { 0 };
	struct error ignored;
	int result = sandbox_load(name, &sandbox, &ignored);

	return result != -ENOTSUP &&
	       (sandbox_is_remnant(name) ||
		(result == 0 && sandbox.runner != NULL && !process_is(sandbox.runner)));
}

void sandboxes_abandoned(struct strlist *names)
{
	cleanup_strlist struct strlist all = { 0 };
	struct error ignored;

	dirs_list_sandboxes(&all, &ignored);
	strlist_foreach(name, &all)
		if (sandbox_is_abandoned(*name))
			strlist_add(names, *name);
}
