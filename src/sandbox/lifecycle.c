#include "sandbox/lifecycle.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/lock.h"
#include "base/process.h"
#include "base/text.h"
#include "config/dirs.h"
#include "sandbox/lease.h"
#include "sandbox/protocol.h"
#include "sandbox/scratch.h"

#define RUNNING_FILE "running"
#define LOCK_TIMEOUT_MS 20000
#define MAX_CONNECTIONS_NAMED 8

static char *random_id(void)
{
	uint32_t words[4];

	arc4random_buf(words, sizeof(words));
	return xprintf("%08x%08x%08x%08x", words[0], words[1], words[2], words[3]);
}

int sandbox_create(struct sandbox *sandbox, struct error *err)
{
	cleanup_scratch struct scratch draft = SCRATCH_NONE;
	cleanup_free char *all = state_path("sandboxes");
	cleanup_free char *dir = sandbox_path(sandbox->name, "");
	cleanup_close int all_fd = -1;
	int result;

	free(sandbox->id);
	free(sandbox->created_at);
	sandbox->id = random_id();
	sandbox->created_at = text_time(time(NULL));
	if ((result = file_make_dirs(all, err)) < 0 || (result = scratch_make(&draft, err)) < 0 ||
	    (result = sandbox_save(sandbox, draft.path, err)) < 0)
		return result;
	/* A directory that has anything in it is never replaced. */
	if (rename(draft.path, dir) < 0) {
		if (errno != EEXIST && errno != ENOTEMPTY)
			return error_errno(err, "cannot create %s", dir);
		result = error_set(err, EEXIST, "sandbox '%s' already exists", sandbox->name);
		return error_remedy(err, result, "choose another --name, or run: sbx rm %s",
				    sandbox->name);
	}
	all_fd = open(all, O_RDONLY | O_CLOEXEC);
	return all_fd < 0 || fsync(all_fd) < 0 ? error_errno(err, "cannot save %s", dir) : 0;
}

int sandbox_lock(const char *name, struct error *err)
{
	cleanup_free char *dir = sandbox_path(name, ".");

	/* While we wait, the sandbox may be removed, and another made under its name. */
	for (;;) {
		cleanup_close int lock = lock_take(dir, LOCK_TIMEOUT_MS);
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
	cleanup_free char *identity = NULL;
	struct error ignored;
	pid_t pid;

	if (file_read(path, KIB, &recorded, &ignored) < 0)
		return 0;
	pid = (pid_t)strtol(recorded.data, NULL, 10);
	identity = process_identity(pid);
	return identity != NULL && streq(identity, recorded.data) ? pid : 0;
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

/* The caller holds the lock. The end of init takes every process in the sandbox with it. */
static int stop_locked(const char *name, const char *action, bool force, struct error *err)
{
	cleanup_close int exclusion = force ? -1 : exclude_connections(name, action, err);
	cleanup_close int pidfd = -1;
	pid_t init = sandbox_init_pid(name);

	if (!force && exclusion < 0)
		return exclusion;
	if (init == 0)
		return 0;
	pidfd = pidfd_open(init, 0);
	if (pidfd < 0 && errno != ESRCH)
		return error_errno(err, "cannot stop '%s'", name);
	/* Asked again, in case the pid went to another process before it was opened. */
	if (pidfd < 0 || sandbox_init_pid(name) != init)
		return 0;
	return process_end(pidfd, INIT_STOP_GRACE_MS + 1000, err);
}

int sandbox_stop(const char *name, bool force, struct error *err)
{
	cleanup_close int lock = sandbox_lock(name, err);

	return lock < 0 ? lock : stop_locked(name, "stop", force, err);
}

int sandbox_remove(const char *name, bool force, struct error *err)
{
	cleanup_free char *dir = sandbox_path(name, "");
	cleanup_close int lock = sandbox_lock(name, err);
	int result = lock < 0 ? lock : stop_locked(name, "remove", force, err);

	return result < 0 ? result : scratch_discard(dir, err);
}
