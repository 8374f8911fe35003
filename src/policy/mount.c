#include "policy/mount.h"

#include <fnmatch.h>

#include "base/path.h"
#include "base/text.h"

/* The kernel's own trees, and those where the host's services keep their sockets. */
static const char *const host_trees[] = { "/proc", "/sys", "/dev", "/run" };
/* Ordinary storage within those. */
static const char *const storage_trees[] = { "/dev/shm", "/run/media" };
/* The sandbox cannot work if one of these is covered. */
static const char *const needed_paths[] = { "/usr/bin", "/usr/lib", "/bin",
					    "/lib",     "/etc",     "/home/agent" };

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
	int result = error_set(err, EPERM, "cannot give a sandbox %s: it %s %s", source, relation,
			       other);

	return error_remedy(err, result, "use a project folder instead");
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

struct mount_spec mount_parse(const char *text)
{
	struct mount_spec spec = { .source = xstrdup(text),
				   .read_only = text_ends_with(text, ":ro") };
	char *colon;

	if (spec.read_only || text_ends_with(text, ":rw"))
		spec.source[strlen(text) - strlen(":ro")] = '\0';
	colon = strstr(spec.source, ":/");
	if (colon != NULL) {
		spec.target = path_normalise(colon + 1);
		*colon = '\0';
	}
	return spec;
}

static bool matches(const char *pattern, const char *path)
{
	const char *stars = strstr(pattern, "**/");
	cleanup_free char *nearer = NULL;
	cleanup_free char *deeper = NULL;
	size_t slashes = 0;

	if (stars == NULL)
		return fnmatch(pattern, path, FNM_PATHNAME) == 0;
	/* The stars stand for no directory, or for one and then again for any number. */
	nearer = xprintf("%.*s%s", (int)(stars - pattern), pattern, stars + 3);
	deeper = xprintf("%.*s*/%s", (int)(stars - pattern), pattern, stars);
	for (const char *at = path; (at = strchr(at, '/')) != NULL; at++)
		slashes++;
	for (const char *at = pattern; at < stars && slashes > 0; at++)
		slashes -= *at == '/';
	return matches(nearer, path) || (slashes > 0 && matches(deeper, path));
}

bool mount_is_hidden(const struct strlist *patterns, const char *path)
{
	strlist_foreach(item, patterns) {
		const char *slash = strchr(*item, '/');
		cleanup_free char *pattern = path_normalise(*item);

		if (matches(pattern + 1,
			    slash == NULL || slash[1] == '\0' ? path_last(path) : path))
			return true;
	}
	return false;
}

void mount_guards_free(struct mount_guards *guards)
{
	strlist_free(&guards->homes);
	strlist_free(&guards->secrets);
	strlist_free(&guards->programs);
}
