#include "policy/mount.h"

#include "base/path.h"

/* The kernel's own trees, and those where the host's services keep their sockets. */
static const char *const host_trees[] = { "/proc", "/sys", "/dev", "/run" };
/* Ordinary storage within those. */
static const char *const storage_trees[] = { "/dev/shm", "/run/media" };
/* The sandbox cannot work if one of these is covered. */
static const char *const needed_paths[] = { "/usr/bin", "/usr/lib", "/etc", "/home/agent" };

static bool is_host_tree(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(storage_trees); i++)
		if (path_contains(storage_trees[i], path) && !streq(storage_trees[i], path))
			return false;
	for (size_t i = 0; i < ARRAY_SIZE(host_trees); i++)
		if (path_contains(host_trees[i], path))
			return true;
	return false;
}

static int refuse(const char *source, const char *relation, const char *other, struct error *err)
{
	int result = error_set(err, EPERM, "cannot mount %s: it %s %s", source, relation, other);

	return error_remedy(err, result, "give the sandbox a project folder instead");
}

int mount_check(const struct mount_guards *guards, const char *source, const char *target,
		bool writable, struct error *err)
{
	strlist_foreach(home, &guards->homes)
		if (path_contains(source, *home))
			return refuse(source, "contains the home directory", *home, err);
	strlist_foreach(secret, &guards->secrets) {
		if (path_contains(source, *secret))
			return refuse(source, "contains the private directory", *secret, err);
		if (path_contains(*secret, source))
			return refuse(source, "lies in the private directory", *secret, err);
	}
	strlist_foreach(program, &guards->programs)
		if (writable && path_contains(source, *program))
			return refuse(source, "would let the sandbox replace our program", *program,
				      err);
	if (is_host_tree(source) || is_host_tree(target))
		return refuse(source, "belongs to", "the system's /proc, /sys, /dev or /run", err);
	for (size_t i = 0; i < ARRAY_SIZE(needed_paths); i++)
		if (path_contains(target, needed_paths[i]))
			return refuse(source, "would cover the sandbox's own", needed_paths[i],
				      err);
	return 0;
}

void mount_guards_free(struct mount_guards *guards)
{
	strlist_free(&guards->homes);
	strlist_free(&guards->secrets);
	strlist_free(&guards->programs);
}
