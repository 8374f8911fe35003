#include "launch/binds.h"

#include <sys/stat.h>
#include <unistd.h>
#include <utlist.h>

#include "base/file.h"
#include "base/path.h"
#include "base/tree.h"
#include "launch/parcel.h"
#include "sandbox/guest.h"

/* In the sandbox's directory: what a masked directory shows. */
#define EMPTY_DIR "empty.d"

static const struct bind *find_outer(const struct bind *binds, const char *path)
{
	const struct bind *deepest = NULL;

	for (const struct bind *bind = binds; bind != NULL; bind = bind->next)
		if (path_contains(bind->target, path) &&
		    (deepest == NULL || strlen(bind->target) > strlen(deepest->target)))
			deepest = bind;
	return deepest;
}

static void free_bind(struct bind *bind)
{
	free(bind->source);
	free(bind->target);
	free(bind->identity);
	free(bind);
}

static void append(struct bind **binds, const char *source, const char *target, bool read_only)
{
	struct bind *bind = xzalloc(sizeof(*bind));

	*bind = (struct bind){ xstrdup(source), xstrdup(target), read_only };
	DL_APPEND(*binds, bind);
}

/* An engine mounts in order of depth, so what a later step would cover is left out. */
static void cover(struct bind **binds, const char *source, const char *target, bool read_only)
{
	struct bind *bind, *next;

	DL_FOREACH_SAFE(*binds, bind, next) {
		if (path_contains(target, bind->target)) {
			DL_DELETE(*binds, bind);
			free_bind(bind);
		}
	}
	append(binds, source, target, read_only);
}

/* The host's path of what shows at `target`, allocated, or NULL if nothing does. */
static char *shown_at(const struct bind *binds, const char *target)
{
	const struct bind *outer = find_outer(binds, target);
	cleanup_free char *path =
		outer != NULL ? xprintf("%s%s", outer->source, target + strlen(outer->target))
			      : NULL;
	struct stat status;

	return path != NULL && lstat(path, &status) == 0 ? xstrdup(path) : NULL;
}

static void pin(struct bind **binds, const struct step *step)
{
	cleanup_free char *source = shown_at(*binds, step->target);
	const struct bind *outer = find_outer(*binds, step->target);

	if (source == NULL)
		return;
	if (!streq(outer->target, step->target))
		append(binds, source, step->target, outer->read_only);
	for (struct bind *bind = *binds; bind != NULL; bind = bind->next)
		if (path_contains(step->target, bind->target) && (step->flags & STEP_READ_ONLY))
			bind->read_only = true;
}

/* An engine follows links, and would make a missing mount point as root. */
static int check(const struct bind *binds, struct bind *bind, struct error *err)
{
	cleanup_free char *parent = path_parent(bind->target);
	const struct bind *outer = find_outer(binds, parent);
	cleanup_close int source = tree_open_host(bind->source, O_PATH);
	cleanup_close int top = outer != NULL ? tree_open_host(outer->source, O_PATH) : -1;
	cleanup_close int point = -1;
	struct stat status;

	if (source < 0 || fstat(source, &status) < 0)
		return error_remedy(err, error_errno(err, "cannot mount %s", bind->source),
				    "put it back, and not as a symbolic link");
	bind->identity = file_identity(source, "");
	if (outer == NULL)
		return 0;
	point = (outer->read_only ? tree_open(top, bind->target + strlen(outer->target), O_PATH)
				  : tree_make(top, bind->target + strlen(outer->target),
					      S_ISDIR(status.st_mode)));
	return point < 0 ? error_errno(err, "cannot mount %s in the sandbox", bind->target) : 0;
}

static int add_step(const char *name, const struct step *step, struct bind **binds,
		    struct error *err)
{
	cleanup_free char *shown = shown_at(*binds, step->target);
	cleanup_free char *made = NULL;

	if (step->kind == STEP_PIN)
		pin(binds, step);
	if ((step->flags & STEP_MASK) && shown == NULL)
		return 0;
	if (step->kind == STEP_FILE && (made = parcel_add(name, step->target, step->source,
							  strlen(step->source), err)) == NULL)
		return -EIO;
	if (step->kind == STEP_FILESYSTEM)
		made = sandbox_path(name, EMPTY_DIR);
	if (step->kind == STEP_BIND || made != NULL)
		cover(binds, made != NULL ? made : step->source, step->target,
		      step->flags & STEP_READ_ONLY);
	return 0;
}

/* An image may have links in /etc, where we mount only files of our own. */
static bool is_sensitive(const struct bind *bind)
{
	return !path_contains("/etc", bind->target) ||
	       strstr(bind->source, "/" PARCEL_DIR "/etc/") == NULL;
}

static int list_targets(const char *name, const struct bind *binds, struct error *err)
{
	cleanup_buffer struct buffer targets = { 0 };
	cleanup_free char *path = NULL;

	for (const struct bind *bind = binds; bind != NULL; bind = bind->next)
		if (is_sensitive(bind))
			buffer_add(&targets, bind->target, strlen(bind->target) + 1);
	path = parcel_add(name, "/" GUEST_MOUNTS, targets.data, targets.size, err);
	return path != NULL ? 0 : -EIO;
}

int binds_verify(const struct bind *binds, pid_t init, struct error *err)
{
	cleanup_free char *path = xprintf("/proc/%d/root", init);
	cleanup_close int root = open(path, O_PATH | O_CLOEXEC);

	for (const struct bind *bind = binds; bind != NULL; bind = bind->next) {
		cleanup_close int shown = tree_open(root, bind->target, O_PATH);
		cleanup_free char *identity = file_identity(shown, "");

		if (is_sensitive(bind) && (identity == NULL || !streq(identity, bind->identity)))
			return error_remedy(
				err,
				error_set(err, ESTALE,
					  "the engine did not mount %s as it was when checked",
					  bind->source),
				"something replaced it meanwhile; try again");
	}
	return 0;
}

int binds_from_plan(const char *name, const struct plan *plan, struct bind **binds,
		    struct error *err)
{
	cleanup_free char *parcel = sandbox_path(name, PARCEL_DIR);
	cleanup_free char *empty_dir = sandbox_path(name, EMPTY_DIR);
	cleanup_free char *empty = sandbox_path(name, PLAN_EMPTY_FILE);
	int made = open(empty, O_RDONLY | O_CREAT | O_CLOEXEC, 0444);
	int result = 0;

	close_fd(&made);
	mkdir(empty_dir, 0555);
	append(binds, parcel, GUEST_DIR, false);
	for (const struct step *step = plan->steps; step != NULL && result == 0; step = step->next)
		if (!parcel_has(step))
			result = add_step(name, step, binds, err);
	for (struct bind *bind = *binds; bind != NULL && result == 0; bind = bind->next)
		result = check(*binds, bind, err);
	return result < 0 ? result : list_targets(name, *binds, err);
}

bool binds_keep(const struct bind *binds, const struct step *pin)
{
	const struct bind *found = find_outer(binds, pin->target);
	cleanup_free char *path = shown_at(binds, pin->target);
	cleanup_free char *identity = path != NULL ? file_identity(AT_FDCWD, path) : NULL;

	if (identity == NULL)
		return true;
	return streq(found->target, pin->target)
		       ? found->identity != NULL && streq(found->identity, identity)
		       : found->read_only;
}
