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

/* An inode's number alone soon goes to another file. NULL if there is no such file. */
static char *identity_of(const char *path)
{
	struct statx status = { 0 };

	if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_BTIME, &status) < 0)
		return NULL;
	return xprintf("%llu %lld.%u", status.stx_ino, status.stx_btime.tv_sec,
		       status.stx_btime.tv_nsec);
}

static void append(struct bind **binds, const char *source, const char *target, bool read_only)
{
	struct bind *bind = xzalloc(sizeof(*bind));

	*bind = (struct bind){ xstrdup(source), xstrdup(target), read_only, identity_of(source) };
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
static int check(const struct bind *binds, const struct bind *bind, struct error *err)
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
	if (step->kind == STEP_FILE &&
	    (made = parcel_add(name, step->target, step->source, err)) == NULL)
		return -EIO;
	if (step->kind == STEP_FILESYSTEM)
		made = sandbox_path(name, EMPTY_DIR);
	if (step->kind == STEP_BIND || made != NULL)
		cover(binds, made != NULL ? made : step->source, step->target,
		      step->flags & STEP_READ_ONLY);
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
	for (const struct bind *bind = *binds; bind != NULL && result == 0; bind = bind->next)
		result = check(*binds, bind, err);
	return result;
}

bool binds_keep(const struct bind *binds, const struct step *pin)
{
	const struct bind *found = find_outer(binds, pin->target);
	cleanup_free char *path = shown_at(binds, pin->target);
	cleanup_free char *identity = path != NULL ? identity_of(path) : NULL;

	if (identity == NULL)
		return true;
	return streq(found->target, pin->target)
		       ? found->identity != NULL && streq(found->identity, identity)
		       : found->read_only;
}
