#include "launch/userns.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/process.h"
#include "config/dirs.h"
#include "sandbox/record.h"

static bool sysctl_is(const char *name, const char *value)
{
	cleanup_free char *path = xprintf("/proc/sys/%s", name);
	cleanup_buffer struct buffer text = { 0 };
	struct error ignored;

	return file_read(path, KIB, &text, &ignored) == 0 && streq(text.data, value);
}

int userns_explain(int result, struct error *err)
{
	cleanup_free char *launcher = program_path("sbx-launch");

	if (result != -EPERM && result != -EACCES && result != -ENOSYS && result != -EINVAL)
		return result;
	if (sysctl_is("kernel/apparmor_restrict_unprivileged_userns", "1\n"))
		return error_remedy(
			err, result,
			"AppArmor restricts user namespaces here. Run setup/quickstart, or as root "
			"write 'abi <abi/4.0>, profile sbx \"%s\" flags=(unconfined) { userns, }' "
			"to "
			"/etc/apparmor.d/sbx and load it with apparmor_parser -r",
			launcher);
	if (sysctl_is("kernel/unprivileged_userns_clone", "0\n"))
		return error_remedy(err, result,
				    "user namespaces are turned off. As root, run: "
				    "sysctl kernel.unprivileged_userns_clone=1");
	return error_remedy(
		err, result,
		"sbx needs Linux 5.12 or later and the right to use user namespaces; in a "
		"container, allow them and the mount calls, with /proc unmasked");
}

pid_t userns_clone(uint64_t namespaces, struct error *err)
{
	/* Not clone3(), which sandboxes and containers refuse. */
	pid_t child = (pid_t)syscall(SYS_clone, namespaces | SIGCHLD, NULL, NULL, NULL, NULL);
	int result;

	if (child >= 0)
		return child;
	if (errno != ENOSPC)
		return userns_explain(error_errno(err, "cannot create the sandbox's namespaces"),
				      err);
	result = error_set(err, ENOSPC,
			   "cannot create the sandbox's namespaces: the system allows no more");
	return error_remedy(err, result,
			    "as root, raise the limit that is 0 or used up, as in: "
			    "sysctl user.max_user_namespaces=16384");
}

static int write_proc(pid_t child, const char *file, const char *text, struct error *err)
{
	cleanup_free char *path = xprintf("/proc/%d/%s", child, file);

	return file_write(path, text, err);
}

int userns_map(const struct owner *owner, pid_t child, uid_t uid, gid_t gid, struct error *err)
{
	cleanup_free char *uid_map = xprintf("%u %u 1\n", uid, owner->uid);
	cleanup_free char *gid_map = xprintf("%u %u 1\n", gid, owner->gid);
	int result;

	if ((result = write_proc(child, "setgroups", "deny", err)) == 0 &&
	    (result = write_proc(child, "uid_map", uid_map, err)) == 0 &&
	    (result = write_proc(child, "gid_map", gid_map, err)) == 0)
		return 0;
	return userns_explain(result, err);
}

/* A user namespace lives only through a process or a descriptor, so a child makes it. */
static int open_mapping(const struct owner *owner, uid_t uid, gid_t gid, struct error *err)
{
	pid_t child = userns_clone(CLONE_NEWUSER, err);
	cleanup_free char *path = NULL;
	int result;

	if (child < 0)
		return child;
	if (child == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		if (getppid() != 1)
			pause();
		_exit(0);
	}
	path = xprintf("/proc/%d/ns/user", child);
	result = userns_map(owner, child, uid, gid, err);
	if (result == 0 && (result = open(path, O_RDONLY | O_CLOEXEC)) < 0)
		result = error_errno(err, "cannot open %s", path);
	kill(child, SIGKILL);
	process_wait(child);
	return result;
}

int userns_map_tree(const struct owner *owner, int tree, const char *path, struct error *err)
{
	struct mount_attr attributes = { .attr_set = MOUNT_ATTR_IDMAP };
	cleanup_close int mapping = -1;
	struct stat status;

	if (fstat(tree, &status) < 0)
		return error_errno(err, "cannot mount %s", path);
	mapping = open_mapping(owner, status.st_uid, status.st_gid, err);
	if (mapping < 0)
		return mapping;
	attributes.userns_fd = (unsigned)mapping;
	if (mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes, sizeof(attributes)) <
	    0)
		return error_remedy(
			err, error_errno(err, "cannot map the owner of %s", path),
			"under root, a workspace needs a file system with idmapped mounts, such as "
			"ext4, XFS or Btrfs; move it, or run sbx as an ordinary user");
	return 0;
}

int userns_become_agent(struct error *err)
{
	if (setresgid(AGENT_ID, AGENT_ID, AGENT_ID) < 0 ||
	    setresuid(AGENT_ID, AGENT_ID, AGENT_ID) < 0)
		return userns_explain(error_errno(err, "cannot become the sandbox's user"), err);
	return 0;
}
