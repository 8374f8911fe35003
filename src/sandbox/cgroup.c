#include "sandbox/cgroup.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"

#define HIERARCHIES "/sys/fs/cgroup"
/* Lists the groups that were made, since a later command may run in another. */
#define GROUPS_FILE "cgroups"
#define CPU_PERIOD_US 100000

struct control_file {
	const char *v1_name, *v2_name;
	char *v1_value, *v2_value;
	bool optional;
};

static void read_words(const char *group, const char *name, struct strlist *words)
{
	cleanup_free char *path = xprintf("%s/%s", group, name);
	cleanup_buffer struct buffer text = { 0 };
	struct error ignored;

	file_read(path, 64 * KIB, &text, &ignored);
	strlist_split(words, buffer_string(&text), " \n");
}

/* Our own group in the hierarchy that has the controller, allocated. */
static char *own_group(const char *controller, bool *is_v2)
{
	cleanup_buffer struct buffer text = { 0 };
	cleanup_strlist struct strlist lines = { 0 };
	const char *unified = "/";
	struct error ignored;

	file_read("/proc/self/cgroup", 64 * KIB, &text, &ignored);
	strlist_split(&lines, buffer_string(&text), "\n");
	strlist_foreach(line, &lines) {
		cleanup_strlist struct strlist controllers = { 0 };
		char *path = *line;

		strsep(&path, ":");
		strlist_split(&controllers, path != NULL ? strsep(&path, ":") : "", ",");
		*is_v2 = false;
		if (path != NULL && strlist_contains(&controllers, controller))
			return xprintf(HIERARCHIES "/%s%s", controller, path);
		if (path != NULL && controllers.count == 0)
			unified = path;
	}
	*is_v2 = true;
	return xprintf(HIERARCHIES "%s", unified);
}

/* A group with processes cannot pass controllers down, except the topmost, which has no type. */
static bool can_be_parent(const char *group)
{
	cleanup_free char *control = xprintf("%s/cgroup.subtree_control", group);
	cleanup_free char *type = xprintf("%s/cgroup.type", group);
	cleanup_strlist struct strlist processes = { 0 };

	if (access(control, W_OK) < 0 || access(type, F_OK) < 0)
		return access(control, W_OK) == 0;
	read_words(group, "cgroup.procs", &processes);
	return processes.count == 0;
}

static bool has_controllers(const char *group, const struct limits *limits)
{
	cleanup_strlist struct strlist have = { 0 };

	read_words(group, "cgroup.controllers", &have);
	return (limits->memory == 0 || strlist_contains(&have, "memory")) &&
	       (limits->cpus == 0 || strlist_contains(&have, "cpu")) &&
	       (limits->pids == 0 || strlist_contains(&have, "pids"));
}

/* The nearest of our ancestors that has all we need, or else the one that has most; or NULL. */
static char *v2_parent(const char *own, const struct limits *limits)
{
	cleanup_free char *dir = path_normalise(own);
	char *best = NULL;

	while (path_contains(HIERARCHIES, dir) &&
	       (best == NULL || !has_controllers(best, limits))) {
		cleanup_free char *group = dir;

		dir = path_parent(group);
		if (can_be_parent(group)) {
			free(best);
			best = xstrdup(group);
		}
	}
	return best;
}

static int write_control(const char *group, const char *name, const char *value, struct error *err)
{
	cleanup_free char *path = xprintf("%s/%s", group, name);

	if (access(path, F_OK) < 0)
		return error_errno(err, "there is no %s", path);
	return file_write(path, value, err);
}

static int remember(const char *name, const char *group, struct error *err)
{
	cleanup_free char *path = sandbox_path(name, GROUPS_FILE);
	cleanup_buffer struct buffer groups = { 0 };
	int result = file_read_optional(path, 64 * KIB, &groups, err);

	buffer_printf(&groups, "%s\n", group);
	return result < 0 ? result : file_replace(path, groups.data, groups.size, err);
}

static int pass_down(const char *group, const char *controller, struct error *err)
{
	cleanup_free char *change = xprintf("+%s", controller);
	int result = write_control(group, "cgroup.subtree_control", change, err);

	if (result != -ENOENT)
		return result;
	return error_remedy(
		err, error_set(err, ENOENT, "%s lacks that controller", group),
		"leave the limit out, or have the controller delegated; for a user, root runs "
		"'systemctl edit user@.service' and adds 'Delegate=memory cpu pids' under "
		"[Service]");
}

/*
 * systemd turns off a controller that its own units have no use for, which the kernel refuses while
 * a group below passes it down. So ours does, to a group that holds init.
 */
static int join_group(const struct sandbox *sandbox, pid_t init, const char *parent,
		      const char *controller, bool is_v2, const struct control_file *files,
		      struct error *err)
{
	cleanup_free char *group = xprintf("%s/sbx-%s", parent, sandbox->id);
	cleanup_free char *inner = xprintf("%s/inner", group);
	cleanup_free char *pid = xprintf("%d", init);
	int result = remember(sandbox->name, group, err);

	if (result == 0 && ((mkdir(group, 0755) < 0 && errno != EEXIST) ||
			    (mkdir(inner, 0755) < 0 && errno != EEXIST)))
		result = error_errno(err, "cannot make a cgroup in %s", parent);
	if (result == 0 && is_v2 && (result = pass_down(parent, controller, err)) == 0)
		result = pass_down(group, controller, err);
	for (; result == 0 && files->v1_name != NULL; files++) {
		result = write_control(group, is_v2 ? files->v2_name : files->v1_name,
				       is_v2 ? files->v2_value : files->v1_value, err);
		result = files->optional && result == -ENOENT ? 0 : result;
	}
	return result < 0 ? result : write_control(inner, "cgroup.procs", pid, err);
}

/* Version 2 has one group for all limits, so *shared_parent is chosen once. */
static int limit(const struct sandbox *sandbox, pid_t init, const char *controller,
		 const struct control_file *files, char **shared_parent, struct error *err)
{
	bool is_v2;
	cleanup_free char *own = own_group(controller, &is_v2);
	const char *parent;
	int result;

	if (is_v2 && *shared_parent == NULL)
		*shared_parent = v2_parent(own, &sandbox->limits);
	parent = is_v2 ? *shared_parent : own;
	result = parent != NULL
			 ? join_group(sandbox, init, parent, controller, is_v2, files, err)
			 : error_set(err, EACCES, "no cgroup can be made at or above %s", own);
	if (result == 0)
		return 0;
	error_prefix(err, result, "cannot enforce the %s limit", controller);
	if (err->remedy[0] != '\0')
		return result;
	return error_remedy(
		err, result,
		geteuid() == 0 ? "leave the limit out; in a container, sbx needs a writable "
				 "/sys/fs/cgroup, and to run below its top"
		: is_v2        ? "the daemon needs a delegated cgroup; run: systemd-run --user "
				 "--scope sbx daemon restart"
			       : "only root can use this system's version 1 cgroups; leave the "
				 "limit out, or run sbx as root");
}

int cgroup_apply(const struct sandbox *sandbox, pid_t init, struct error *err)
{
	const struct limits *limits = &sandbox->limits;
	cleanup_free char *bytes = xprintf("%" PRIu64, limits->memory);
	cleanup_free char *quota = xprintf("%.0f", limits->cpus * CPU_PERIOD_US);
	cleanup_free char *count = xprintf("%u", limits->pids);
	cleanup_free char *parent = NULL;
	const struct control_file memory[] = {
		{ "memory.limit_in_bytes", "memory.max", bytes, bytes },
		{ "memory.memsw.limit_in_bytes", "memory.swap.max", bytes, "0", .optional = true },
		{ 0 },
	};
	const struct control_file cpu[] = { { "cpu.cfs_quota_us", "cpu.max", quota, quota },
					    { 0 } };
	const struct control_file pids[] = { { "pids.max", "pids.max", count, count }, { 0 } };
	int result = 0;

	if (limits->memory != 0)
		result = limit(sandbox, init, "memory", memory, &parent, err);
	if (result == 0 && limits->cpus != 0)
		result = limit(sandbox, init, "cpu", cpu, &parent, err);
	if (result == 0 && limits->pids != 0)
		result = limit(sandbox, init, "pids", pids, &parent, err);
	return result;
}

/* Only directories can, and need, be removed. */
static void remove_group(const char *group)
{
	cleanup_strlist struct strlist entries = { 0 };
	struct error ignored;

	if (rmdir(group) == 0 || errno != EBUSY)
		return;
	file_list(group, &entries, &ignored);
	strlist_foreach(entry, &entries) {
		cleanup_free char *child = xprintf("%s/%s", group, *entry);

		remove_group(child);
	}
	rmdir(group);
}

void cgroup_remove(const char *name)
{
	cleanup_free char *path = sandbox_path(name, GROUPS_FILE);
	cleanup_buffer struct buffer text = { 0 };
	cleanup_strlist struct strlist groups = { 0 };
	struct error ignored;

	if (file_read(path, 64 * KIB, &text, &ignored) < 0)
		return;
	strlist_split(&groups, text.data, "\n");
	strlist_foreach(group, &groups)
		if (path_contains(HIERARCHIES, *group) && strstr(*group, "/sbx-") != NULL)
			remove_group(*group);
	unlink(path);
}
