#include "launch/mounts.h"

#include <grp.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/tree.h"
#include "launch/userns.h"
#include "sandbox/layer.h"

static unsigned attributes_of(unsigned flags)
{
	return MOUNT_ATTR_NOSUID | (flags & STEP_DEVICE ? 0 : MOUNT_ATTR_NODEV) |
	       (flags & STEP_READ_ONLY ? MOUNT_ATTR_RDONLY : 0);
}

static int open_source(struct step *step, struct error *err)
{
	struct mount_attr attributes = { .attr_set = attributes_of(step->flags),
					 .propagation = MS_PRIVATE };
	cleanup_close int source = tree_open_host(step->source, O_PATH);

	if (source < 0 && errno == ELOOP)
		return error_remedy(
			err,
			error_set(err, ELOOP,
				  "cannot mount %s: a symbolic link has taken its place",
				  step->source),
			"put the directory back, or create a sandbox on its new path");
	if (source < 0)
		return error_remedy(err, error_errno(err, "cannot mount %s", step->source),
				    "put it back; an empty directory there lets you copy the "
				    "sandbox's files out");
	step->fd = open_tree(source, "",
			     OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE);
	if (step->fd < 0 || mount_setattr(step->fd, "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes,
					  sizeof(attributes)) < 0)
		return userns_explain(error_errno(err, "cannot mount %s", step->source), err);
	return 0;
}

static int open_mapped(struct step *step, const struct owner *owner, struct error *err)
{
	int result = open_source(step, err);

	if (result == 0)
		result = userns_map_tree(owner, step->fd, step->source, err);
	if (result == 0 || !(step->flags & STEP_OPTIONAL))
		return result;
	/* It is then lent without the mapping, and what every user may read still works. */
	close_fd(&step->fd);
	return 0;
}

int mounts_prepare(const char *name, struct plan *plan, const struct owner *owner,
		   struct error *err)
{
	cleanup_free char *empty = name != NULL ? sandbox_path(name, PLAN_EMPTY_FILE) : NULL;
	int made = empty != NULL ? open(empty, O_RDONLY | O_CREAT | O_CLOEXEC, 0444) : -1;
	struct step *step;
	int result = 0;

	close_fd(&made);
	if (owner->for_root && setgroups(0, NULL) < 0)
		return userns_explain(error_errno(err, "cannot drop root's groups"), err);
	for (step = plan->steps; step != NULL && result == 0; step = step->next) {
		if (step->kind == STEP_OVERLAY && !(step->flags & STEP_OWN_LAYER))
			result = layer_prepare(name, step->target, err);
		else if (owner->for_root && (step->flags & STEP_MAP_OWNER))
			result = open_mapped(step, owner, err);
	}
	return result;
}

static int open_layers(struct step *step, struct error *err)
{
	for (size_t i = 0; i < step->lowers.count; i++)
		step->lower_fds[i] = tree_open_host(step->lowers.items[i], O_PATH | O_DIRECTORY);
	step->fd = tree_open_host(step->source, O_PATH);
	return step->fd < 0 ? error_errno(err, "cannot open %s", step->source) : 0;
}

int mounts_open(struct plan *plan, struct error *err)
{
	if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
		return userns_explain(error_errno(err, "cannot use the sandbox's namespaces"), err);
	for (struct step *step = plan->steps; step != NULL; step = step->next) {
		int result = 0;

		if (step->kind == STEP_OVERLAY)
			result = open_layers(step, err);
		else if (step->kind == STEP_BIND && step->fd < 0)
			result = open_source(step, err);
		else if (step->kind == STEP_COPY &&
			 (step->fd = open(step->source, O_RDONLY | O_CLOEXEC)) < 0)
			result = error_errno(err, "cannot read %s", step->source);
		if (result < 0 && !(step->flags & STEP_OPTIONAL))
			return result;
	}
	return 0;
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

/* Layers are named by descriptor, since the agent may be unable to reach them by path. */
static int new_overlay(int root, const struct step *step)
{
	cleanup_close int target =
		step->flags & STEP_OVER_TARGET ? tree_open(root, step->target, O_PATH) : -1;
	int lowers[] = { step->lower_fds[0], step->lower_fds[1], target };
	cleanup_buffer struct buffer options = { 0 };
	const char *separator = "";

	if (step->flags & STEP_READ_ONLY)
		buffer_printf(&options, "userxattr,lowerdir=/proc/self/fd/%d:", step->fd);
	else
		buffer_printf(&options,
			      "userxattr,upperdir=/proc/self/fd/%d/upper,workdir=/proc/self/fd/%d/"
			      "work,lowerdir=",
			      step->fd, step->fd);
	for (size_t i = 0; i < ARRAY_SIZE(lowers); i++) {
		if (lowers[i] >= 0) {
			buffer_printf(&options, "%s/proc/self/fd/%d", separator, lowers[i]);
			separator = ":";
		}
	}
	return new_filesystem("overlay", options.data, step->flags);
}

static int attach(int root, int tree, const struct step *step)
{
	cleanup_close int point = -1;
	struct stat status;

	if (tree < 0 || fstat(tree, &status) < 0)
		return -1;
	point = step->flags & STEP_MASK ? tree_open(root, step->target, O_PATH)
					: tree_make(root, step->target, S_ISDIR(status.st_mode));
	if (point < 0)
		return (step->flags & STEP_MASK) && errno == ENOENT ? 0 : -1;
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
	if (file >= 0 && step->kind == STEP_COPY)
		return sendfile(file, step->fd, NULL, INT32_MAX) < 0 ? -1 : 0;
	return file < 0 || fd_write_all(file, step->source, strlen(step->source)) < 0 ? -1 : 0;
}

static int pin(int root, const struct step *step)
{
	struct mount_attr attributes = { .attr_set = MOUNT_ATTR_RDONLY };
	cleanup_close int point = tree_open(root, step->target, O_PATH | O_NOFOLLOW);
	bool read_only = step->flags & STEP_READ_ONLY;
	cleanup_close int tree = -1;
	struct statvfs mount;
	struct statx status;

	if (point < 0)
		return errno == ENOENT || errno == ENOTDIR ? 0 : -1;
	if (statx(point, "", AT_EMPTY_PATH, 0, &status) < 0 || fstatvfs(point, &mount) < 0)
		return -1;
	if ((status.stx_attributes & STATX_ATTR_MOUNT_ROOT) &&
	    (!read_only || (mount.f_flag & ST_RDONLY)))
		return 0;
	tree = open_tree(point, "",
			 OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE);
	if (tree < 0 || (read_only && mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE,
						    &attributes, sizeof(attributes)) < 0))
		return -1;
	return move_mount(tree, "", point, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

static int new_mount(int root, const struct step *step)
{
	return step->kind == STEP_OVERLAY
		       ? new_overlay(root, step)
		       : new_filesystem(step->source, step->options, step->flags);
}

static int apply(int root, const struct step *step)
{
	cleanup_close int tree = -1;

	if (step->kind == STEP_PIN)
		return pin(root, step);
	if (step->kind == STEP_BIND)
		return attach(root, step->fd, step);
	if (step->kind != STEP_FILESYSTEM && step->kind != STEP_OVERLAY)
		return make_entry(root, step);
	tree = new_mount(root, step);
	return attach(root, tree, step);
}

static int refuse_overlay(const struct step *step, struct error *err)
{
	return error_remedy(err, error_errno(err, "cannot mount an overlay on %s", step->target),
			    "cow needs a folder with no mounts in it, and under root Linux "
			    "5.19; use --strategy copy");
}

int mounts_make_overlays(struct plan *plan, struct error *err)
{
	for (struct step *step = plan->steps; step != NULL; step = step->next) {
		int *lower = &step->lower_fds[0], overlay;

		if (step->kind != STEP_OVERLAY)
			continue;
		*lower = take_fd(&step->prev->fd);
		step->flags &= ~(unsigned)STEP_OVER_TARGET;
		if (move_mount(*lower, "", AT_FDCWD, "/", MOVE_MOUNT_F_EMPTY_PATH) < 0 ||
		    (step->prev->fd = open_tree(*lower, "",
						OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC |
							AT_EMPTY_PATH | AT_RECURSIVE)) < 0 ||
		    (overlay = new_overlay(-1, step)) < 0)
			return refuse_overlay(step, err);
		close(step->fd);
		step->fd = overlay;
		step->kind = STEP_BIND;
	}
	return 0;
}

int mounts_apply(int root, const struct step *steps, struct error *err)
{
	for (const struct step *step = steps; step != NULL; step = step->next) {
		int result;

		if (apply(root, step) == 0)
			continue;
		if (step->flags & STEP_OWN_LAYER)
			return refuse_overlay(step, err);
		if (step->kind == STEP_OVERLAY)
			dprintf(STDERR_FILENO,
				"%s stays read-only: no overlay can be mounted on it\n",
				step->target);
		if (step->flags & STEP_OPTIONAL)
			continue;
		if (errno != ELOOP && errno != ENOTDIR && errno != EISDIR)
			return userns_explain(
				error_errno(err, "cannot set up %s in the sandbox", step->target),
				err);
		result = error_set(
			err, ELOOP,
			"cannot mount %s: a symbolic link or a file in the sandbox is in the way",
			step->target);
		return error_remedy(err, result,
				    "if it is not in a workspace, sbx reset-root removes it");
	}
	return 0;
}

int mounts_enter(const struct plan *plan, struct error *err)
{
	cleanup_close int root = new_mount(-1, plan->steps);
	int result;

	if (root < 0 || move_mount(root, "", AT_FDCWD, "/", MOVE_MOUNT_F_EMPTY_PATH) < 0)
		return error_remedy(err, error_errno(err, "cannot mount the sandbox's root"),
				    "its layer, %s, must be on a local file system such as ext4, "
				    "XFS or Btrfs; XDG_STATE_HOME moves it",
				    plan->steps->source);
	if ((result = mounts_apply(root, plan->steps->next, err)) < 0)
		return result;
	if (fchdir(root) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 ||
	    umount2(".", MNT_DETACH) < 0 || chdir("/") < 0)
		return userns_explain(error_errno(err, "cannot enter the sandbox's root"), err);
	return 0;
}
