#include "launch/live.h"

#include <sched.h>
#include <sys/mount.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "base/path.h"
#include "base/tree.h"
#include "launch/mounts.h"
#include "launch/userns.h"
#include "sandbox/lifecycle.h"

/*
 * Sources are opened in a copy of the host's mounts, which the sandbox's user namespace lets us
 * make. We stay outside its pid namespace, where nothing in it can see or trace us.
 */
static int join(const char *name, struct plan *plan, struct error *err)
{
	cleanup_close int init = pidfd_open(sandbox_init_pid(name), 0);
	struct owner owner = owner_of_sandboxes();
	int result = mounts_prepare(name, plan, &owner, err);

	if (result < 0)
		return result;
	if (init < 0 || setns(init, CLONE_NEWUSER) < 0 || unshare(CLONE_NEWNS) < 0)
		return error_errno(err, "cannot enter sandbox '%s'", name);
	if ((result = mounts_open(plan, err)) < 0)
		return result;
	return setns(init, CLONE_NEWNS) < 0 ? error_errno(err, "cannot enter sandbox '%s'", name)
					    : userns_become_agent(err);
}

int live_mount(const char *name, const struct workspace *workspace, struct error *err)
{
	struct plan plan = { 0 };
	cleanup_close int root = -1;
	int result;

	plan_add_workspace(&plan, workspace);
	result = join(name, &plan, err);
	if (result == 0)
		result = mounts_apply(root = open("/", O_PATH | O_CLOEXEC), plan.steps, err);
	plan_free(&plan);
	return result;
}

int live_unmount(const char *name, const char *target, struct error *err)
{
	cleanup_free char *parent_path = path_parent(target);
	cleanup_close int parent = -1;
	int result = join(name, &(struct plan){ 0 }, err);

	if (result < 0)
		return result;
	parent = tree_open_host(parent_path, O_PATH);
	if (parent < 0 || fchdir(parent) < 0 || umount2(path_last(target), UMOUNT_NOFOLLOW) < 0)
		return error_remedy(err, error_errno(err, "cannot unmount %s", target),
				    "end what uses it, or first run: sbx stop %s", name);
	return 0;
}
