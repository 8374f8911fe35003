#include "launch/warden.h"

#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/lock.h"
#include "base/path.h"
#include "base/process.h"
#include "base/tree.h"
#include "engine/container.h"
#include "launch/contain.h"
#include "launch/live.h"
#include "launch/workspaces.h"
#include "sandbox/lifecycle.h"
#include "sandbox/reports.h"
#include "workspace/entry.h"

/* After a look that left something undone, the next comes by itself. */
#define RETRY_MS 250
#define FAILURES_BEFORE_REPORT 8
#define MAX_ROUNDS 8
/* How soon it notices that the sandbox has become idle. */
#define ACTIVITY_MS 2000
#define LOCK_FD 3
#define MAX_WATCHES (GUARDED_MAX_DIRECTORIES + 1)

struct warden {
	const char *name;
	struct guarded *guarded;
	char *pinned; /* The fingerprint of what is mounted, or NULL. */
	int watches[MAX_WATCHES];
	size_t watch_count;
	struct error trouble;
};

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
	if (sandbox->engine.kind != ENGINE_NONE && !container_can_enter(&sandbox->engine))
		_exit(contain_check_pins(sandbox, &plan, &err) < 0);
	_exit(live_apply(sandbox, sandbox_init_pid(sandbox->name), &plan, &err) < 0);
}

/* With F_NOTIFY, which sends SIGIO. A user has only 128 of inotify, and editors need those. */
static int watch(struct warden *warden, const char *dir, int events)
{
	cleanup_close int fd = tree_open_host(dir, O_RDONLY | O_DIRECTORY);

	if (fd < 0 || warden->watch_count == MAX_WATCHES || fcntl(fd, F_NOTIFY, events) < 0)
		return error_errno(&warden->trouble, "cannot watch %s", dir);
	warden->watches[warden->watch_count++] = take_fd(&fd);
	return 0;
}

static bool watch_all(struct warden *warden)
{
	cleanup_free char *own = sandbox_path(warden->name, "");
	cleanup_free char *real = path_resolve(own);
	cleanup_strlist struct strlist with_config = { 0 };
	bool watching;

	while (warden->watch_count > 0)
		close(warden->watches[--warden->watch_count]);
	strlist_foreach(path, &warden->guarded->configs)
		strlist_take(&with_config, path_parent(*path));
	watching = watch(warden, real, DN_CREATE) == 0;
	strlist_foreach(dir, &warden->guarded->watched) {
		int writes = strlist_contains(&with_config, *dir) ? DN_MODIFY : 0;

		watching = watch(warden, *dir, DN_CREATE | DN_ATTRIB | writes) == 0 && watching;
	}
	return watching;
}

static char *describe_watched(const struct guarded *guarded)
{
	cleanup_free char *dirs = strlist_join(&guarded->watched, "\n");
	cleanup_free char *configs = strlist_join(&guarded->configs, "\n");

	return xprintf("%s\n%s", dirs, configs);
}

/* A directory must be watched before the look that counts, so it looks until it finds no other. */
static bool find_and_watch(struct warden *warden, struct sandbox *sandbox)
{
	for (int round = 0; round < MAX_ROUNDS; round++) {
		cleanup_free char *before = describe_watched(warden->guarded);
		cleanup_free char *after = NULL;
		bool watching = watch_all(warden);

		if (round == 0 && sandbox_load(warden->name, sandbox, &warden->trouble) < 0)
			return false;
		guarded_find(sandbox, warden->guarded);
		if (streq(before, after = describe_watched(warden->guarded)))
			return watching;
	}
	error_set(&warden->trouble, EBUSY, "its git directories keep changing");
	return false;
}

/* Returns whether all is in place. */
static bool look(struct warden *warden)
{
	cleanup_sandbox struct sandbox sandbox = { 0 };
	struct guarded *guarded = warden->guarded;
	int64_t activity = audit_activity(guarded->audit.init);
	bool watching = find_and_watch(warden, &sandbox);
	cleanup_free char *current = fingerprint(guarded);

	if (sandbox.name != NULL && (warden->pinned == NULL || !streq(warden->pinned, current))) {
		free(warden->pinned);
		warden->pinned = pin_again(&sandbox, guarded) ? xstrdup(current) : NULL;
		if (warden->pinned == NULL)
			error_set(&warden->trouble, EIO, "cannot make its files read-only again");
	}
	guarded_audit(warden->name, guarded);
	guarded->audit.activity = activity;
	return watching && warden->pinned != NULL;
}

/* Returns when another look is due: true, or false if the sandbox has ended. */
static bool await_change(const struct audit *audit, int init, int signals, bool in_place)
{
	struct pollfd events[] = { { init, POLLIN, 0 }, { signals, POLLIN, 0 } };
	struct signalfd_siginfo taken;

	malloc_trim(0);
	while (poll(events, ARRAY_SIZE(events), in_place ? ACTIVITY_MS : RETRY_MS) == 0 && in_place)
		if (audit_activity(audit->init) != audit->activity)
			break;
	while (read(signals, &taken, sizeof(taken)) > 0)
		continue;
	return events[0].revents == 0;
}

/* The last look comes after the sandbox's end, when nothing can be planted any more. */
static void keep_watch(const char *name, struct guarded *guarded, int init, int signals)
{
	struct warden warden = { name, guarded };
	unsigned failures = 0;

	do {
		failures = look(&warden) ? 0 : failures + 1;
		if (failures == FAILURES_BEFORE_REPORT)
			reports_add(name, "the guard of git in sandbox '%s' is failing: %s", name,
				    warden.trouble.message);
	} while (await_change(&guarded->audit, init, signals, failures == 0));
	look(&warden);
	free(warden.pinned);
}

static void become_warden(const char *name, struct guarded *guarded, int lock)
{
	sigset_t notices;
	int init, signals;

	error_on_no_descriptors(NULL);
	dup2(STDIN_FILENO, STDOUT_FILENO);
	dup2(lock, LOCK_FD);
	close_range(LOCK_FD + 1, ~0U, 0);
	process_limit_files(2UL * MAX_WATCHES);
	sigemptyset(&notices);
	sigaddset(&notices, SIGIO);
	sigprocmask(SIG_BLOCK, &notices, NULL);
	signals = signalfd(-1, &notices, SFD_NONBLOCK | SFD_CLOEXEC);
	guarded->audit.init = sandbox_init_pid(name);
	if (signals < 0 || (init = pidfd_open(guarded->audit.init, 0)) < 0)
		return;
	keep_watch(name, guarded, init, signals);
	sandbox_expect_warden(name, false);
}

int warden_start(const char *name, struct guarded *guarded, int wait_ms, struct error *err)
{
	cleanup_free char *path = sandbox_path(name, SANDBOX_WARDEN_LOCK);
	cleanup_close int lock = -1;
	pid_t child;

	if (guarded->read_only.count == 0)
		return 0;
	if ((lock = lock_take(path, wait_ms)) < 0 && errno == EAGAIN) {
		if (wait_ms > 0)
			reports_add(name,
				    "cannot start the guard of git; to retry, run: sbx stop %s",
				    name);
		return 0;
	}
	if (lock >= 0)
		sandbox_expect_warden(name, true);
	if (lock < 0 || (child = fork()) < 0)
		return error_errno(err, "cannot start the guard of git");
	if (child == 0) {
		become_warden(name, guarded, lock);
		_exit(0);
	}
	return 0;
}

int warden_revive(const char *name, struct error *err)
{
	cleanup_sandbox struct sandbox sandbox = { 0 };
	cleanup_guarded struct guarded guarded = { 0 };
	int result;

	if (!sandbox_check_warden(name))
		return 0;
	if ((result = sandbox_load(name, &sandbox, err)) < 0)
		return result;
	guarded_find(&sandbox, &guarded);
	if (guarded.read_only.count == 0)
		sandbox_expect_warden(name, false);
	return warden_start(name, &guarded, SANDBOX_WARDEN_WAIT_MS, err);
}
