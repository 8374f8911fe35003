#include "launch/live.h"

#include <linux/securebits.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "base/tree.h"
#include "engine/container.h"
#include "launch/mounts.h"
#include "launch/userns.h"
#include "launch/warden.h"
#include "launch/workspaces.h"
#include "sandbox/lifecycle.h"

/* The home is the agent's. In a user namespace, that is the container's root. */
static int become_containers_agent(const struct sandbox *sandbox, bool has_userns,
				   struct error *err)
{
	cleanup_free char *home = sandbox_path(sandbox->name, "home");
	struct stat agent = { 0 };

	if ((!has_userns && stat(home, &agent) < 0) ||
	    prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) < 0 ||
	    setresgid(agent.st_gid, agent.st_gid, agent.st_gid) < 0 ||
	    setresuid(agent.st_uid, agent.st_uid, agent.st_uid) < 0)
		return error_errno(err, "cannot become the container's user");
	return 0;
}

/*
 * Sources are opened in a copy of the host's mounts, which the sandbox's user namespace lets us
 * make. We stay outside its pid namespace, where nothing in it can see or trace us.
 */
static int join(const struct sandbox *sandbox, pid_t init_pid, struct plan *plan, struct error *err)
{
	const struct engine *engine = &sandbox->engine;
	bool is_ours = engine->kind == ENGINE_NONE;
	bool has_userns = is_ours || container_has_userns(engine);
	cleanup_close int init = pidfd_open(init_pid, 0);
	struct owner owner = owner_of_sandboxes();
	int result;

	owner.for_root = owner.for_root && (is_ours || engine->maps_owner);
	if ((result = mounts_prepare(sandbox->name, plan, &owner, err)) < 0)
		return result;
	if (init < 0 || (has_userns && setns(init, CLONE_NEWUSER) < 0) || unshare(CLONE_NEWNS) < 0)
		return error_errno(err, "cannot enter sandbox '%s'", sandbox->name);
	if ((result = mounts_open(plan, err)) < 0 ||
	    (result = is_ours ? userns_become_agent(err)
			      : become_containers_agent(sandbox, has_userns, err)) < 0 ||
	    (result = mounts_make_overlays(plan, err)) < 0)
		return result;
	return setns(init, CLONE_NEWNS) < 0
		       ? error_errno(err, "cannot enter sandbox '%s'", sandbox->name)
		       : 0;
}

int live_apply(const struct sandbox *sandbox, pid_t init, struct plan *plan, struct error *err)
{
	int result = join(sandbox, init, plan, err);
	cleanup_close int root = result == 0 ? open("/", O_PATH | O_CLOEXEC) : -1;

	return result < 0 ? result : mounts_apply(root, plan->steps, err);
}

int live_mount(const char *name, const struct workspace *workspace, struct error *err)
{
	cleanup_sandbox struct sandbox sandbox = { 0 };
	cleanup_guarded struct guarded guarded = { 0 };
	struct plan plan = { 0 };
	int result = sandbox_load(name, &sandbox, err), wait_ms;

	if (result < 0)
		return result;
	sandbox_add_workspace(&sandbox, workspace->source, workspace->target, workspace->read_only);
	guarded_find(&sandbox, &guarded);
	/* A connection may be looking at the lock of one that is lost. */
	wait_ms = sandbox_check_warden(name) ? SANDBOX_WARDEN_WAIT_MS : 0;
	if ((result = warden_start(name, &guarded, wait_ms, err)) < 0)
		return result;
	plan_add_workspace(&plan, workspace);
	workspaces_plan_pins(&sandbox, &guarded, &plan);
	result = live_apply(&sandbox, sandbox_init_pid(name), &plan, err);
	plan_free(&plan);
	return result;
}

static int unmount(const char *target)
{
	cleanup_free char *parent_path = path_parent(target);
	cleanup_close int parent = tree_open_host(parent_path, O_PATH);

	return parent < 0 || fchdir(parent) < 0 || umount2(path_last(target), UMOUNT_NOFOLLOW) < 0
		       ? -1
		       : 0;
}

/* The guard's own mounts would keep it busy. Another of the user's does so in any case. */
static void unpin(const struct sandbox *sandbox, const struct plan *pins, const char *target)
{
	cleanup_strlist struct strlist within = { 0 };

	for (size_t i = 0; i < sandbox->workspace_count; i++)
		if (path_contains(target, sandbox->workspaces[i].target) &&
		    !streq(target, sandbox->workspaces[i].target))
			return;
	for (const struct step *step = pins->steps; step != NULL; step = step->next)
		if (path_contains(target, step->target) && !streq(target, step->target))
			strlist_add(&within, step->target);
	for (size_t i = within.count; i > 0; i--)
		unmount(within.items[i - 1]);
}

int live_unmount(const char *name, const char *target, struct error *err)
{
	cleanup_sandbox struct sandbox sandbox = { 0 };
	cleanup_guarded struct guarded guarded = { 0 };
	cleanup_close int root = -1;
	struct plan pins = { 0 };
	struct error ignored;
	int result = sandbox_load(name, &sandbox, err);

	if (result < 0)
		return result;
	guarded_find(&sandbox, &guarded);
	if ((result = join(&sandbox, sandbox_init_pid(name), &pins, err)) < 0)
		return result;
	workspaces_plan_pins(&sandbox, &guarded, &pins);
	unpin(&sandbox, &pins, target);
	if (unmount(target) < 0) {
		result = error_remedy(err, error_errno(err, "cannot unmount %s", target),
				      "end what uses it, or first run: sbx stop %s", name);
		mounts_apply(root = open("/", O_PATH | O_CLOEXEC), pins.steps, &ignored);
	}
	plan_free(&pins);
	return result;
}
