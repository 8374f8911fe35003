#include "base/path.h"

#include <libgen.h>
#include <limits.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/strlist.h"
#include "base/text.h"

#define MAX_LINKS 40

bool path_contains(const char *outer, const char *inner)
{
	const char *rest = text_after(inner, outer);

	return rest != NULL && (rest[0] == '\0' || rest[0] == '/' || streq(outer, "/"));
}

bool path_in_any(const struct strlist *outers, const char *inner)
{
	strlist_foreach(outer, outers)
		if (path_contains(*outer, inner))
			return true;
	return false;
}

char *path_parent(const char *path)
{
	cleanup_free char *copy = xstrdup(path);

	return xstrdup(dirname(copy));
}

const char *path_last(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash != NULL ? slash + 1 : path;
}

char *path_normalise(const char *path)
{
	cleanup_strlist struct strlist parts = { 0 };
	struct buffer normal = { 0 };

	strlist_split(&parts, path, "/");
	strlist_foreach(part, &parts) {
		const char *slash = strrchr(buffer_string(&normal), '/');

		if (streq(*part, "..") && normal.data != NULL && slash != NULL)
			normal.data[normal.size = (size_t)(slash - normal.data)] = '\0';
		else if (!streq(*part, "..") && !streq(*part, "."))
			buffer_printf(&normal, "/%s", *part);
	}
	buffer_add_string(&normal, normal.size == 0 ? "/" : "");
	return buffer_take(&normal);
}

/* Where the link at `path`, in the directory `parent`, points. NULL if it is no link. */
static char *link_target(const char *parent, const char *path)
{
	char target[PATH_MAX] = "";

	if (readlink(path, target, sizeof(target) - 1) <= 0)
		return NULL;
	return target[0] == '/' ? xstrdup(target) : xprintf("%s/%s", parent, target);
}

static char *resolve(const char *path, int *links_left)
{
	cleanup_free char *parent = path_parent(path);
	cleanup_free char *real_parent = NULL;
	cleanup_free char *target = NULL;
	cleanup_free char *trimmed = xstrdup(path);
	const char *last = basename(trimmed);
	char *real = realpath(path, NULL);

	if (real != NULL || streq(parent, path))
		return real != NULL ? real : xstrdup(path);
	if ((target = link_target(parent, path)) != NULL && (*links_left)-- > 0)
		return resolve(target, links_left);
	real_parent = resolve(parent, links_left);
	if (streq(last, "."))
		return xstrdup(real_parent);
	if (streq(last, ".."))
		return path_parent(real_parent);
	return xprintf("%s/%s", streq(real_parent, "/") ? "" : real_parent, last);
}

char *path_resolve(const char *path)
{
	int links_left = MAX_LINKS;

	return resolve(path, &links_left);
}

struct walker {
	path_visitor *visit;
	const void *context;
	char *at;
	int links_left;
};

static int advance(struct walker *walker, const char *path, bool follow, struct error *err)
{
	cleanup_strlist struct strlist parts = { 0 };
	int result = 0;

	strlist_split(&parts, path, "/");
	if (path[0] == '/')
		memcpy(walker->at, "/", sizeof("/"));
	for (size_t i = 0; i < parts.count && result == 0; i++) {
		cleanup_free char *joined = xprintf("%s/%s", walker->at, parts.items[i]);
		cleanup_free char *entry = path_normalise(joined);
		char target[PATH_MAX] = "";

		if ((i + 1 == parts.count && !follow) ||
		    readlink(entry, target, sizeof(target) - 1) < 0) {
			free(walker->at);
			walker->at = xstrdup(entry);
		} else if (walker->links_left-- == 0) {
			return error_set(err, ELOOP, "%s has too many symbolic links", path);
		} else {
			result = advance(walker, target, true, err);
		}
		if (result == 0)
			result = walker->visit(entry, walker->at, walker->context, err);
	}
	return result;
}

int path_walk(const char *path, bool follow, path_visitor *visit, const void *context,
	      char **resolved, struct error *err)
{
	struct walker walker = { visit, context, path[0] == '/' ? xstrdup("/") : getcwd(NULL, 0),
				 MAX_LINKS };
	int result = walker.at != NULL ? advance(&walker, path, follow, err)
				       : error_errno(err, "cannot tell the current directory");

	*resolved = walker.at;
	return result;
}

static int stop_in_any(const char *entry, const char *leads_to, const void *dirs, struct error *err)
{
	(void)err;
	return path_in_any(dirs, entry) || path_in_any(dirs, leads_to);
}

bool path_leads_through(const struct strlist *dirs, const char *path)
{
	/* A step to "." shows the visitor where the walk starts. */
	cleanup_free char *steps = xprintf(path[0] == '/' ? "%s" : "./%s", path);
	cleanup_free char *resolved = NULL;
	struct error ignored;

	return path_in_any(dirs, path) ||
	       path_walk(steps, true, stop_in_any, dirs, &resolved, &ignored) > 0;
}
