#include "sandbox/cgroup.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"

#define HIERARCHIES "/sys/fs/cgroup"
#define HYBRID_V2 HIERARCHIES "/unified"
/* Lists the groups that were made, since a later command may run in another. */
#define GROUPS_FILE "cgroups"
#define CPU_PERIOD_US 100000

struct control_file {
	const char *v1_name, *v2_name;
	char *v1_value, *v2_value;
	bool optional;
};

static bool file_has_word(const char *dir, const char *name, const char *word)
{
	cleanup_free char *path = xprintf("%s/%s", dir, name);
	cleanup_buffer struct buffer text = { 0 };
	cleanup_strlist struct strlist words = { 0 };
	struct error ignored;

	file_read(path, 64 * KIB, &text, &ignored);
	strlist_split(&words, buffer_string(&text), " \n");
	return strlist_contains(&words, word);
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

/*
 * In version 2 a group with processes cannot pass controllers down, so the new one goes under the
 * nearest ancestor that passes down all that we need.
 */
static char *v2_parent(const char *own, const struct limits *limits)
{
	char *dir = path_normalise(own);

	while (!streq(dir, HIERARCHIES) &&
	       ((limits->memory != 0 && !file_has_word(dir, "cgroup.subtree_control", "memory")) ||
		(limits->cpus != 0 && !file_has_word(dir, "cgroup.subtree_control", "cpu")) ||
		(limits->pids != 0 && !file_has_word(dir, "cgroup.subtree_control", "pids")))) {
		cleanup_free char *child = dir;

		dir = path_parent(child);
	}
	return dir;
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
	return result < 0 ? result : file_write(path, groups.data, err);
}

/* Init goes one level down, so the limits lie outside its cgroup namespace, and out of reach. */
static int limit(const struct sandbox *sandbox, pid_t init, const char *controller,
		 const struct control_file *files, struct error *err)
{
	bool is_v2;
	cleanup_free char *own = own_group(controller, &is_v2);
	cleanup_free char *parent = is_v2 ? v2_parent(own, &sandbox->limits) : xstrdup(own);
	cleanup_free char *group = xprintf("%s/sbx-%s", parent, sandbox->id);
	cleanup_free char *inner = xprintf("%s/inner", group);
	cleanup_free char *pid = xprintf("%d", init);
	int result = remember(sandbox->name, group, err);

	if (result == 0 && ((mkdir(group, 0755) < 0 && errno != EEXIST) ||
			    (mkdir(inner, 0755) < 0 && errno != EEXIST)))
		result = error_errno(err, "cannot make a cgroup in %s", parent);
	for (; result == 0 && files->v1_name != NULL; files++) {
		result = write_control(group, is_v2 ? files->v2_name : files->v1_name,
				       is_v2 ? files->v2_value : files->v1_value, err);
		result = files->optional && result == -ENOENT ? 0 : result;
	}
	if (result == 0 && (result = write_control(inner, "cgroup.procs", pid, err)) == 0)
		return 0;
	error_prefix(err, result, "cannot enforce the %s limit", controller);
	return error_remedy(err, result,
			    is_v2 ? "the daemon needs a delegated cgroup; run: systemd-run --user "
				    "--scope sbx daemon restart"
				  : "only root can use this system's version 1 cgroups; leave the "
				    "limit out, or run sbx as root");
}

/*
 * A sandbox can mount the group that it starts in, and ours may be its user's to change. Where it
 * cannot have one of its own, confine() finds that out and forbids the mount.
 */
static void separate(const struct sandbox *sandbox, pid_t init)
{
	bool is_v2;
	cleanup_free char *own = own_group("", &is_v2);
	cleanup_free char *parent = access(HYBRID_V2, F_OK) == 0
					    ? xprintf(HYBRID_V2 "%s", own + strlen(HIERARCHIES))
					    : xstrdup(own);
	cleanup_free char *group = xprintf("%s/sbx-%s", parent, sandbox->id);
	cleanup_free char *pid = xprintf("%d", init);
	struct error ignored;

	if (access(parent, W_OK) == 0 && remember(sandbox->name, group, &ignored) == 0 &&
	    (mkdir(group, 0755) == 0 || errno == EEXIST))
		write_control(group, "cgroup.procs", pid, &ignored);
}

int cgroup_apply(const struct sandbox *sandbox, pid_t init, struct error *err)
{
	const struct limits *limits = &sandbox->limits;
	cleanup_free char *bytes = xprintf("%" PRIu64, limits->memory);
	cleanup_free char *quota = xprintf("%.0f", limits->cpus * CPU_PERIOD_US);
	cleanup_free char *count = xprintf("%u", limits->pids);
	const struct control_file memory[] = {
		{ "memory.limit_in_bytes", "memory.max", bytes, bytes },
		{ "memory.memsw.limit_in_bytes", "memory.swap.max", bytes, "0", .optional = true },
		{ 0 },
	};
	const struct control_file cpu[] = { { "cpu.cfs_quota_us", "cpu.max", quota, quota },
					    { 0 } };
	const struct control_file pids[] = { { "pids.max", "pids.max", count, count }, { 0 } };
	int result = 0;

	/* Root's sandboxes run as a user who owns no group. */
	if (limits->memory == 0 && limits->cpus == 0 && limits->pids == 0 && geteuid() != 0)
		separate(sandbox, init);
	if (limits->memory != 0)
		result = limit(sandbox, init, "memory", memory, err);
	if (result == 0 && limits->cpus != 0)
		result = limit(sandbox, init, "cpu", cpu, err);
	if (result == 0 && limits->pids != 0)
		result = limit(sandbox, init, "pids", pids, err);
	return result;
}

/* The sandbox may have made groups of its own. Only directories can, and need, be removed. */
static void remove_group(const char *group)
{
	cleanup_closedir DIR *dir = opendir(group);
	const struct dirent *entry;

	while (dir != NULL && (entry = file_next_entry(dir)) != NULL) {
		cleanup_free char *child = xprintf("%s/%s", group, entry->d_name);

		if (entry->d_type == DT_DIR)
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
