#include "launch/mounts.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <utlist.h>

#include "base/file.h"
#include "base/path.h"
#include "base/tree.h"

static unsigned attributes_of(unsigned flags)
{
	return MOUNT_ATTR_NOSUID | (flags & STEP_DEVICE ? 0 : MOUNT_ATTR_NODEV) |
	       (flags & STEP_READ_ONLY ? MOUNT_ATTR_RDONLY : 0);
}

static int open_source(struct step *step, struct error *err)
{
	struct mount_attr attributes = { .attr_set = attributes_of(step->flags),
					 .propagation = MS_PRIVATE };
	cleanup_close int host = open("/", O_PATH | O_CLOEXEC);
	cleanup_close int source = tree_open(host, step->source, O_PATH);

	if (source < 0 && errno == ELOOP)
		return error_remedy(
			err,
			error_set(err, ELOOP,
				  "cannot mount %s: a symbolic link has taken its place",
				  step->source),
			"put the directory back, or create a sandbox on its new path");
	if (source < 0)
		return error_remedy(err, error_errno(err, "cannot mount %s", step->source),
				    "put it back, or remove the sandbox with sbx rm");
	step->tree = open_tree(source, "",
			       OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE);
	if (step->tree < 0 || mount_setattr(step->tree, "", AT_EMPTY_PATH | AT_RECURSIVE,
					    &attributes, sizeof(attributes)) < 0)
		return identity_explain(error_errno(err, "cannot mount %s", step->source), err);
	return 0;
}

int mounts_open_workspaces(struct plan *plan, const struct identity *identity, struct error *err)
{
	struct step *step;
	int result = 0;

	DL_FOREACH(plan->steps, step)
		if (result == 0 && (step->flags & STEP_WORKSPACE) &&
		    (result = open_source(step, err)) == 0)
			result = identity_map_tree(identity, step->tree, step->source, err);
	return result;
}

int mounts_open_sources(struct plan *plan, struct error *err)
{
	struct step *step;
	int result = 0;

	if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
		return identity_explain(error_errno(err, "cannot use the sandbox's namespaces"),
					err);
	DL_FOREACH(plan->steps, step)
		if (result == 0 && step->kind == STEP_BIND && step->tree < 0)
			result = open_source(step, err);
	return result;
}

/* The functions from here to apply() return -1 and set errno. */
static int new_filesystem(const char *type, const char *options, unsigned flags)
{
	cleanup_close int context = fsopen(type, FSOPEN_CLOEXEC);
	cleanup_strlist struct strlist settings = { 0 };

	if (context < 0 || fsconfig(context, FSCONFIG_SET_STRING, "source", type, 0) < 0)
		return -1;
	strlist_split(&settings, options, ",");
	strlist_foreach(setting, &settings) {
		char *value = *setting;
		const char *key = strsep(&value, "=");

		if (fsconfig(context, value != NULL ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG, key,
			     value, 0) < 0)
			return -1;
	}
	if (fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return -1;
	return fsmount(context, FSMOUNT_CLOEXEC, attributes_of(flags));
}

static int attach(int root, int tree, const char *target)
{
	cleanup_close int point = -1;
	struct stat status;

	if (tree < 0 || fstat(tree, &status) < 0)
		return -1;
	point = tree_make(root, target, S_ISDIR(status.st_mode));
	if (point < 0)
		return -1;
	return move_mount(tree, "", point, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

static int make_entry(int root, const struct step *step)
{
	cleanup_free char *parent_path = path_parent(step->target);
	cleanup_close int parent = tree_make(root, parent_path, true);
	cleanup_close int file = -1;
	const char *name = path_last(step->target);

	if (parent < 0)
		return -1;
	if (step->kind == STEP_SYMLINK)
		return symlinkat(step->source, parent, name);
	if (step->kind == STEP_DIRECTORY)
		return mkdirat(parent, name, 0755);
	file = openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	return file < 0 || fd_write_all(file, step->source, strlen(step->source)) < 0 ? -1 : 0;
}

static int apply(int root, const struct step *step)
{
	cleanup_close int tree = -1;

	if (step->kind == STEP_BIND)
		return attach(root, step->tree, step->target);
	if (step->kind != STEP_FILESYSTEM)
		return make_entry(root, step);
	tree = new_filesystem(step->source, step->options, step->flags);
	return attach(root, tree, step->target);
}

int mounts_enter(const struct plan *plan, struct error *err)
{
	struct mount_attr read_only = { .attr_set = MOUNT_ATTR_RDONLY };
	cleanup_close int root = new_filesystem("tmpfs", "mode=0755", 0);
	const struct step *step;

	if (root < 0 || move_mount(root, "", AT_FDCWD, "/", MOVE_MOUNT_F_EMPTY_PATH) < 0)
		return identity_explain(error_errno(err, "cannot make the sandbox's root"), err);
	DL_FOREACH(plan->steps, step) {
		if (apply(root, step) == 0 || (step->flags & STEP_OPTIONAL))
			continue;
		if (errno == ELOOP)
			return error_set(
				err, ELOOP,
				"cannot mount %s: a symbolic link in the sandbox is in the way",
				step->target);
		return identity_explain(
			error_errno(err, "cannot set up %s in the sandbox", step->target), err);
	}
	if (mount_setattr(root, "", AT_EMPTY_PATH, &read_only, sizeof(read_only)) < 0 ||
	    fchdir(root) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 ||
	    umount2(".", MNT_DETACH) < 0 || chdir("/") < 0)
		return identity_explain(error_errno(err, "cannot enter the sandbox's root"), err);
	return 0;
}
