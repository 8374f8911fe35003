#include "env/guard.h"

#include "base/path.h"
#include "cli/manage.h"
#include "sandbox/lifecycle.h"

static void list_unguarded(const struct env_plan *plan, const struct sandbox *existing,
			   struct strlist *files)
{
	strlist_foreach(file, &plan->sandbox.protected)
		if (!strlist_contains(&existing->protected, *file))
			strlist_add(files, *file);
}

/* Only a start is sure to lay the guard down, and to end whatever has a file open. */
static bool needs_restart(const struct sandbox *existing, const struct strlist *files)
{
	cleanup_strlist struct strlist writable = { 0 };

	sandbox_writable_dirs(existing, &writable);
	strlist_foreach(file, files)
		if (path_leads_through(&writable, *file))
			return sandbox_init_pid(existing->name) != 0;
	return false;
}

void env_guard_plan(struct env_plan *plan, const struct sandbox *existing)
{
	cleanup_strlist struct strlist files = { 0 };

	list_unguarded(plan, existing, &files);
	if (needs_restart(existing, &files))
		env_plan_add(plan, ENV_FOLLOWS, "restart",
			     "ends all that runs in the sandbox, to make a file read-only");
}

int env_guard_apply(const struct env_plan *plan, const struct sandbox *existing, struct error *err)
{
	cleanup_strlist struct strlist files = { 0 };
	cleanup_sandbox struct sandbox stored = { 0 };
	cleanup_close int lock = -1;
	bool restarts;
	int result;

	list_unguarded(plan, existing, &files);
	if (files.count == 0)
		return 0;
	restarts = needs_restart(existing, &files);
	lock = restarts ? sandbox_lock_stopped(existing->name, "restart", false, err)
			: sandbox_lock(existing->name, err);
	if (lock == -EBUSY)
		return error_remedy(err, lock, "disconnect first, or run: sbx stop --force %s",
				    existing->name);
	if ((result = lock < 0 ? lock : sandbox_load(existing->name, &stored, err)) < 0)
		return result;
	strlist_extend(&stored.protected, &files);
	result = sandbox_save(&stored, NULL, err);
	close_fd(&lock);
	return result == 0 && restarts ? manage_start(existing->name, err) : result;
}
