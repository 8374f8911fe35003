#include "sandbox/host_path.h"

#include <unistd.h>

#include "base/path.h"
#include "base/tree.h"
#include "config/dirs.h"
#include "sandbox/record.h"

static int check_link(const char *link, const char *leads_to, const void *context,
		      struct error *err)
{
	cleanup_strlist struct strlist names = { 0 };
	struct error ignored;

	(void)context;
	if (!streq(link, leads_to))
		dirs_list_sandboxes(&names, &ignored);
	strlist_foreach(name, &names) {
		cleanup_sandbox struct sandbox sandbox = { 0 };
		cleanup_strlist struct strlist writable = { 0 };

		sandbox_load(*name, &sandbox, &ignored);
		if (!strlist_contains(&sandbox.protected, link))
			sandbox_writable_dirs(&sandbox, &writable);
		strlist_foreach(dir, &writable) {
			if (path_contains(*dir, link) && !path_contains(*dir, leads_to))
				return error_remedy(err,
						    error_set(err, EPERM,
							      "%s is a link out of the workspace "
							      "of '%s', which may have planted it",
							      link, *name),
						    "if you mean %s, name that", leads_to);
		}
	}
	return 0;
}

int host_path_resolve(const char *path, bool follow, char **resolved, struct error *err)
{
	return path_walk(path, follow, check_link, NULL, resolved, err);
}

/* Such a link may lead to a pipe or a deleted file, which has no path. */
static bool names_our_descriptor(const char *path)
{
	cleanup_free char *parent = path_parent(path);

	return streq(path, "/dev/stdin") || streq(parent, "/dev/fd") ||
	       streq(parent, "/proc/self/fd");
}

int host_path_open(const char *path, struct error *err)
{
	cleanup_free char *resolved = NULL;
	int result, fd;

	if (names_our_descriptor(path))
		fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
	else if ((result = host_path_resolve(path, true, &resolved, err)) < 0)
		return result;
	else
		fd = tree_open_host(resolved, O_RDONLY | O_NOCTTY);
	return fd < 0 ? error_errno(err, "cannot read %s", path) : fd;
}
