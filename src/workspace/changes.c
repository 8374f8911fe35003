#include "workspace/changes.h"

#include <stdio.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/tree.h"
#include "workspace/candidates.h"
#include "workspace/repo.h"

/* The directory has a file for each path of the list, by its number, unless it was deleted. */
#define APPLIED_DIR "applied"
#define APPLIED_LIST "applied/list-1"

const char *changes_kind(const struct change *change)
{
	return !change->ours.exists ? "deleted" : change->base.exists ? "modified" : "added";
}

static void number(struct change *change, size_t applied)
{
	change->applied = applied;
	snprintf(change->name, sizeof(change->name), "%zu", applied);
}

/* A path that was applied is a candidate for ever: it may have been changed back. */
static int load_applied(struct changes *changes, struct error *err)
{
	cleanup_free char *path = private_path(changes->sandbox, APPLIED_LIST);
	cleanup_buffer struct buffer stored = { 0 };
	int result = file_read_optional(path, SIZE_MAX / 2, &stored, err);

	strlist_unpack(&changes->applied_paths, &stored);
	for (size_t i = 0; i < changes->applied_paths.count; i++) {
		struct change *change = candidates_add(changes, changes->applied_paths.items[i]);

		if (change != NULL)
			number(change, i + 1);
	}
	return result;
}

int changes_prepare_apply(const struct changes *changes, struct error *err)
{
	cleanup_strlist struct strlist paths = { 0 };

	if (changes->sandbox->strategy != STRATEGY_COW)
		return 0;
	changes_foreach(change, changes)
		strlist_add(&paths, change->path);
	return census_extend(changes->sandbox->copy_dir, changes->host, &paths,
			     changes->origin.since, err);
}

int changes_note_applied(struct changes *changes, struct change *change, const char *staged,
			 struct error *err)
{
	if (change->applied == 0) {
		strlist_add(&changes->applied_paths, change->path);
		number(change, changes->applied_paths.count);
	}
	if (staged == NULL)
		return tree_remove(changes->applied, change->name, err);
	if (renameat(changes->stage.lock, staged, changes->applied, change->name) < 0)
		return error_errno(err, "cannot record that %s was applied", change->path);
	return 0;
}

int changes_save_applied(const struct changes *changes, struct error *err)
{
	cleanup_free char *path = private_path(changes->sandbox, APPLIED_LIST);
	cleanup_buffer struct buffer stored = { 0 };

	strlist_pack(&changes->applied_paths, &stored);
	return file_replace(path, buffer_string(&stored), stored.size, err);
}

static bool was_copied_up(const struct changes *changes, const struct change *change)
{
	cleanup_close int fd = tree_open(changes->work, change->path, O_RDONLY | O_NONBLOCK);

	return fd >= 0 && fgetxattr(fd, "user.overlay.origin", NULL, 0) >= 0;
}

/* Moving a directory sets its time of change, and not that of its contents. */
static bool was_moved(const struct stat *status)
{
	return memcmp(&status->st_ctim, &status->st_mtim, sizeof(status->st_ctim)) != 0;
}

/* Whether the host has moved a directory above the path into place, or changed the nearest. */
static bool is_newer_above(const struct changes *changes, const char *path, bool nearest_counts)
{
	cleanup_free char *dir = path_parent(path);
	bool is_top = streq(dir, ".");
	struct error ignored;
	struct entry above;
	bool exists =
		entry_find(changes->host, dir, &above, &ignored) == 0 && above.status.st_mode != 0;

	if (exists && entry_changed_at(&above.status) > changes->origin.since &&
	    (nearest_counts || (!is_top && was_moved(&above.status))))
		return true;
	return !is_top && is_newer_above(changes, dir, nearest_counts && !exists);
}

/* In doubt, as without a census, yes. */
static bool may_have_existed(struct changes *changes, const struct change *change)
{
	struct error ignored;

	if (changes->census.names.count == 0)
		census_load(changes->sandbox->copy_dir, &changes->census, &ignored);
	return census_ask(&changes->census, change->path) != CENSUS_ABSENT ||
	       was_copied_up(changes, change);
}

/* An overlay keeps no base, so any sign of a change on the host counts. */
static bool has_host_changed_under_cow(struct changes *changes, const struct change *change)
{
	if (!change->host.exists)
		return is_newer_above(changes, change->path, true) &&
		       may_have_existed(changes, change);
	return entry_changed_at(&change->host.status) > changes->origin.since ||
	       is_newer_above(changes, change->path, false);
}

static bool has_host_changed(struct changes *changes, const struct change *change)
{
	const struct stat *status = &change->host.status;

	if (changes->sandbox->strategy == STRATEGY_COW)
		return has_host_changed_under_cow(changes, change);
	if (!change->host.exists)
		return change->was.inode != 0;
	return status->st_ino != change->was.inode ||
	       entry_changed_at(status) != change->was.changed_at;
}

/* Returns 1 if it is a change, or 0. */
static int judge(struct changes *changes, struct change *change, struct error *err)
{
	bool is_checkout = private_is_checkout(changes->sandbox);
	mode_t bits = is_checkout ? S_IXUSR : 0777;
	int result;

	if ((result = entry_find(changes->work, change->path, &change->ours, err)) < 0 ||
	    (result = entry_find(changes->host, change->path, &change->host, err)) < 0 ||
	    (result = entry_equal(&change->ours, &change->host, bits, err)) != 0)
		return result < 0 ? result : 0;
	if (change->applied == 0 && !is_checkout) {
		change->base = change->host;
		change->conflicts = has_host_changed(changes, change);
		return 1;
	}
	if ((result = change->applied > 0
			      ? entry_find(changes->applied, change->name, &change->base, err)
			      : entry_find(changes->base, change->path, &change->base, err)) < 0 ||
	    (result = entry_equal(&change->ours, &change->base, bits, err)) != 0)
		return result < 0 ? result : 0;
	result = entry_equal(&change->host, &change->base, bits, err);
	change->conflicts = result == 0;
	return result < 0 ? result : 1;
}

static void drop(struct changes *changes, struct change *change)
{
	HASH_DEL(changes->all, change); /* NOLINT(clang-analyzer-unix.Malloc) */
	free(change->path);
	free(change);
}

static int compare_paths(const struct change *a, const struct change *b)
{
	return strcmp(a->path, b->path);
}

static char *find_git_store(const char *top)
{
	cleanup_free char *dir = repo_follow(top);

	return path_contains(top, dir) && !streq(top, dir) ? xstrdup(dir + strlen(top) + 1) : NULL;
}

static int open_trees(struct changes *changes, struct error *err)
{
	const struct sandbox *sandbox = changes->sandbox;
	cleanup_free char *all = path_parent(sandbox->copy_dir);
	cleanup_free char *root = path_parent(all);

	if ((changes->lock = private_lock(sandbox->copy_dir, err)) < 0)
		return changes->lock;
	if ((changes->applied = tree_make(changes->lock, APPLIED_DIR, true)) < 0 ||
	    (changes->work = tree_open(
		     changes->lock,
		     sandbox->strategy == STRATEGY_COW ? PRIVATE_UPPER : PRIVATE_WORK, O_PATH)) < 0)
		return error_errno(err, "cannot open %s", sandbox->copy_dir);
	if ((changes->host = tree_open_host(sandbox->workspaces[0].source, O_PATH)) < 0)
		return error_errno(err, "cannot open %s", sandbox->workspaces[0].source);
	changes->git_store = find_git_store(sandbox->workspaces[0].source);
	return scratch_make_in(root, &changes->stage, err);
}

int changes_find(const struct sandbox *sandbox, const struct strlist *only, struct changes *changes,
		 struct error *err)
{
	struct change *change, *next;
	int result;

	changes->sandbox = sandbox;
	changes->only = only;
	if (sandbox->strategy == STRATEGY_NONE)
		return error_remedy(
			err,
			error_set(err, EINVAL,
				  "'%s' has no private workspace: its changes are on "
				  "the host already",
				  sandbox->name),
			"create a sandbox with --clone or --strategy to keep them apart");
	if ((result = private_load_origin(sandbox, &changes->origin, err)) < 0 ||
	    (result = open_trees(changes, err)) < 0 ||
	    (result = candidates_find(changes, err)) < 0 ||
	    (result = load_applied(changes, err)) < 0)
		return result;
	HASH_ITER(hh, changes->all, change, next)
	{
		if ((result = judge(changes, change, err)) < 0)
			return result;
		if (result == 0)
			drop(changes, change);
	}
	HASH_SORT(changes->all, compare_paths);
	return 0;
}

int changes_print(struct changes *changes, const char *option, int output, struct error *err)
{
	cleanup_close int before = tree_make(changes->stage.lock, "a", true);
	cleanup_close int after = tree_make(changes->stage.lock, "b", true);
	struct git git = { .output_fd = output };

	if (changes->all == NULL)
		return 0;
	changes_foreach(change, changes)
		if ((change->base.exists && entry_copy(&change->base, before, change->path) < 0) ||
		    (change->ours.exists && entry_copy(&change->ours, after, change->path) < 0))
			return error_errno(err, "cannot read %s", change->path);
	git_show(&git, "rw", changes->stage.path, GIT_OWN_DIR "/stage");
	return git_run(&git, err, "compare", option, NULL);
}

void changes_free(struct changes *changes)
{
	while (changes->all != NULL)
		drop(changes, changes->all); /* NOLINT(clang-analyzer-unix.Malloc) */
	private_origin_free(&changes->origin);
	free(changes->git_store);
	changes->git_store = NULL;
	strlist_free(&changes->repositories);
	strlist_free(&changes->built);
	strlist_free(&changes->applied_paths);
	census_free(&changes->census);
	scratch_release(&changes->stage);
	close_fd(&changes->work);
	close_fd(&changes->host);
	close_fd(&changes->base);
	close_fd(&changes->applied);
	close_fd(&changes->lock);
}
