#include "launch/warden.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/inotify.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "base/lock.h"
#include "base/process.h"
#include "config/log.h"
#include "launch/contain.h"
#include "launch/live.h"
#include "launch/workspaces.h"
#include "sandbox/lifecycle.h"
#include "workspace/entry.h"

#define EVENTS (IN_CREATE | IN_CLOSE_WRITE | IN_MOVED_TO | IN_ATTRIB | IN_DONT_FOLLOW | IN_ONLYDIR)
/* A user has only so many watches. Without them, and after a failure, it looks this often. */
#define RETRY_MS 250
#define LOCK_FD 3

/* Changes whenever one of the paths is replaced. */
static char *fingerprint(const struct guarded *guarded)
{
	struct buffer text = { 0 };
	struct stat status;

	strlist_foreach(path, &guarded->read_only)
		if (lstat(*path, &status) == 0)
			buffer_printf(&text, "%s %ju %" PRId64 "\n", *path,
				      (uintmax_t)status.st_ino, entry_changed_at(&status));
	return buffer_take(&text);
}

static bool pin_again(const struct sandbox *sandbox, const struct guarded *guarded)
{
	pid_t child = fork();
	struct plan plan = { 0 };
	struct error err;

	if (child != 0)
		return child > 0 && process_wait(child) == 0;
	workspaces_plan_pins(sandbox, guarded, &plan);
	_exit((sandbox->engine.kind != ENGINE_NONE ? contain_pin(sandbox, &plan, &err)
						   : live_apply(sandbox->name, &plan, &err)) < 0);
}

/* Returns whether all is in place. A directory is watched before the look that counts. */
static bool look(const char *name, struct guarded *guarded, int watches, char **pinned)
{
	cleanup_sandbox struct sandbox sandbox = { 0 };
	cleanup_free char *dir = sandbox_path(name, "");
	cleanup_free char *current = NULL;
	bool watching = inotify_add_watch(watches, dir, IN_MOVED_TO) >= 0, is_new = true;
	struct error ignored;

	if (sandbox_load(name, &sandbox, &ignored) < 0)
		return false;
	for (int round = 0; is_new && round < 8; round++) {
		guarded_find(&sandbox, guarded);
		is_new = false;
		strlist_foreach(path, &guarded->watched) {
			if (inotify_add_watch(watches, *path, EVENTS | IN_MASK_CREATE) >= 0)
				is_new = true;
			else if (errno != EEXIST)
				watching = false;
		}
	}
	current = fingerprint(guarded);
	if (*pinned == NULL || !streq(*pinned, current)) {
		free(*pinned);
		*pinned = pin_again(&sandbox, guarded) ? xstrdup(current) : NULL;
	}
	guarded_audit(name, guarded);
	return watching && !is_new && *pinned != NULL;
}

/* The last look comes after the sandbox's end, when nothing can be planted any more. */
static void keep_watch(const char *name, struct guarded *guarded, int init)
{
	int watches = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	struct pollfd events[] = { { init, POLLIN, 0 }, { watches, POLLIN, 0 } };
	cleanup_free char *pinned = NULL;
	char ignored[16 * KIB];

	for (;;) {
		bool in_place = look(name, guarded, watches, &pinned);

		if (events[0].revents != 0)
			return;
		poll(events, ARRAY_SIZE(events), in_place ? -1 : RETRY_MS);
		if (events[1].revents != 0 && read(watches, ignored, sizeof(ignored)) < 0)
			continue;
	}
}

void warden_start(const char *name, struct guarded *guarded, int wait_ms)
{
	cleanup_free char *path = sandbox_path(name, SANDBOX_WARDEN_LOCK);
	cleanup_close int lock = guarded->read_only.count > 0 ? lock_take(path, wait_ms) : -1;
	pid_t child = lock >= 0 ? fork() : 1;
	int init;

	if (child < 0)
		log_line("%s: cannot start the process that guards git", name);
	if (child != 0)
		return;
	dup2(STDIN_FILENO, STDOUT_FILENO);
	dup2(lock, LOCK_FD);
	close_range(LOCK_FD + 1, ~0U, 0);
	if ((init = pidfd_open(sandbox_init_pid(name), 0)) >= 0)
		keep_watch(name, guarded, init);
	_exit(0);
}
