#include "workspace/guarded.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/tree.h"
#include "config/dirs.h"
#include "sandbox/reports.h"
#include "workspace/entry.h"
#include "workspace/git_index.h"
#include "workspace/repo.h"

/* A sandbox can make more of what is looked at. The top repository always comes first. */
#define MAX_DEPTH 12

struct search {
	const struct sandbox *sandbox;
	struct guarded *guarded;
	struct strlist direct;
	struct strlist seen;
	int depth;
	bool is_first_look;
	bool only_watches;
};

static void guard_git_dir(struct search *search, const char *dir);

bool guarded_is_direct(const struct sandbox *sandbox, size_t index)
{
	return !sandbox->workspaces[index].read_only &&
	       (index > 0 || sandbox->strategy == STRATEGY_NONE);
}

/* 0 if it is missing. */
static mode_t mode_of(const char *dir, const char *name)
{
	cleanup_free char *path = xprintf("%s/%s", dir, name);
	cleanup_close int fd = tree_open_host(path, O_PATH | O_NOFOLLOW);
	struct stat status;

	return fd >= 0 && fstat(fd, &status) == 0 ? status.st_mode : 0;
}

/* Returns `is_met`. */
static bool report_limit(struct search *search, bool is_met, const char *dir)
{
	if (is_met && !search->guarded->is_partial)
		reports_add(search->sandbox->name,
			    "git is not guarded in %s and beyond: sandbox '%s' has more than %d "
			    "folders of git, or has them more than %d deep",
			    dir, search->sandbox->name, GUARDED_MAX_DIRECTORIES, MAX_DEPTH);
	search->guarded->is_partial |= is_met;
	return is_met;
}

/* Returns whether the sandbox can write there. It may have locked us out, so we unlock it. */
static bool watch(struct search *search, const char *dir)
{
	cleanup_free char *parent = path_parent(dir);
	cleanup_close int above = -1;
	mode_t mode;

	if (strlist_contains(&search->guarded->watched, dir))
		return true;
	if (!path_in_any(&search->direct, dir))
		return false;
	watch(search, parent);
	mode = mode_of(parent, path_last(dir));
	if (!S_ISDIR(mode) ||
	    report_limit(search, search->guarded->watched.count == GUARDED_MAX_DIRECTORIES, dir))
		return false;
	if ((mode & 0500) != 0500 && (above = tree_open_host(parent, O_PATH)) >= 0 &&
	    fchmodat(above, path_last(dir), (mode & 07777) | 0700, AT_SYMLINK_NOFOLLOW) < 0)
		return false;
	strlist_add(&search->guarded->watched, dir);
	return true;
}

static void protect_path(struct search *search, const char *path)
{
	cleanup_free char *dir = path_parent(path);
	cleanup_free char *real = NULL;
	mode_t mode = watch(search, dir) ? mode_of(dir, path_last(path)) : 0;

	if (mode == 0 || search->only_watches ||
	    strlist_contains(&search->guarded->read_only, path))
		return;
	strlist_add(&search->guarded->read_only, path);
	if (S_ISLNK(mode))
		protect_path(search, real = path_resolve(path));
}

static void protect(struct search *search, const char *dir, const char *name)
{
	cleanup_free char *path = xprintf("%s/%s", dir, name);

	protect_path(search, path);
}

/* Only what exists can be mounted over. */
static void make_and_protect(struct search *search, const char *dir, const char *name,
			     bool is_directory)
{
	bool is_missing =
		!search->only_watches && mode_of(dir, name) == 0 && mode_of(dir, "HEAD") != 0;
	cleanup_close int fd = is_missing ? tree_open_host(dir, O_PATH) : -1;
	cleanup_close int made = fd >= 0 ? tree_make(fd, name, is_directory) : -1;
	struct stat owner;

	if (made >= 0 && fstat(fd, &owner) == 0 && file_give(made, "", &owner) < 0)
		perror(name);
	protect(search, dir, name);
}

static void undo(const struct search *search, const char *dir, const char *name)
{
	cleanup_free char *path = xprintf("%s/%s", dir, name);

	if (mode_of(dir, name) != 0)
		audit_remove(search->sandbox->name, path);
}

static void add_config(struct search *search, const char *dir, const char *name)
{
	cleanup_free char *path = xprintf("%s/%s", dir, name);

	if (!watch(search, dir))
		return;
	strlist_add(&search->guarded->configs, path);
	if (search->is_first_look)
		audit_accept_config(&search->guarded->audit, path);
}

static void add_hook_dir(struct search *search, const char *dir, const char *name)
{
	cleanup_free char *path = xprintf("%s/%s", dir, name);

	if (!watch(search, dir))
		return;
	strlist_add(&search->guarded->hook_dirs, path);
	if (search->is_first_look)
		audit_accept_hooks(&search->guarded->audit, path);
}

static void guard_config(struct search *search, const char *dir, const char *name)
{
	make_and_protect(search, dir, name, false);
	add_config(search, dir, name);
}

void guarded_audit(const char *name, struct guarded *guarded)
{
	guarded->audit.name = name;
	strlist_foreach(path, &guarded->configs)
		audit_check_config(&guarded->audit, *path);
	strlist_foreach(path, &guarded->hook_dirs)
		audit_check_hooks(&guarded->audit, *path,
				  strlist_contains(&guarded->read_only, *path));
}

static void each_directory(struct search *search, const char *dir, const char *name,
			   void (*visit)(struct search *, const char *))
{
	cleanup_free char *path = xprintf("%s/%s", dir, name);
	cleanup_strlist struct strlist names = { 0 };
	struct error ignored;

	if (!watch(search, path) || report_limit(search, search->depth == MAX_DEPTH, path))
		return;
	file_list(path, &names, &ignored);
	search->depth++;
	strlist_foreach(child_name, &names) {
		cleanup_free char *child = xprintf("%s/%s", path, *child_name);

		if (watch(search, child))
			visit(search, child);
	}
	search->depth--;
}

/* A submodule's name may have slashes. */
static void guard_module(struct search *search, const char *dir)
{
	cleanup_free char *parent = path_parent(dir);

	if (S_ISREG(mode_of(dir, "config")))
		guard_git_dir(search, dir);
	else
		each_directory(search, parent, path_last(dir), guard_module);
}

/* Git reads this file only if the config says so, and says so before it writes the file. */
static void guard_worktree_config(struct search *search, const char *common, const char *dir)
{
	cleanup_strlist struct strlist values = { 0 };

	repo_read_values(common, "config", "worktreeConfig", &values);
	if (values.count > 0)
		guard_config(search, dir, "config.worktree");
	else
		undo(search, dir, "config.worktree");
}

/* A worktree that the sandbox cannot see is protected whole, or its git would prune it. */
static void guard_worktree(struct search *search, const char *dir)
{
	cleanup_free char *dot_git = repo_read_path(dir, "gitdir", "");
	cleanup_free char *checkout = dot_git != NULL ? path_parent(dot_git) : NULL;
	cleanup_free char *common = repo_join(dir, "../..");

	if (checkout != NULL && strlist_contains(&search->direct, checkout)) {
		cleanup_free char *named = repo_read_path(dir, "commondir", "");

		protect(search, dir, "commondir");
		if (named != NULL)
			guard_git_dir(search, named);
		protect(search, dir, "gitdir");
		guard_worktree_config(search, common, dir);
		each_directory(search, dir, "modules", guard_module);
	} else if (checkout != NULL && !path_in_any(&search->direct, checkout) &&
		   access(dot_git, F_OK) == 0) {
		protect_path(search, dir);
	}
}

/* Adds each path that a key of the config gives, relative to `base`. */
static void read_paths(const char *dir, const char *key, const char *base, struct strlist *paths)
{
	cleanup_strlist struct strlist values = { 0 };

	repo_read_values(dir, "config", key, &values);
	strlist_foreach(value, &values) {
		cleanup_free char *expanded = dirs_expand_home(*value);
		cleanup_free char *path = repo_join(base, expanded);

		if (!path_contains(path, dir))
			strlist_add(paths, path);
	}
}

static void guard_includes(struct search *search, const char *dir)
{
	cleanup_strlist struct strlist paths = { 0 };

	read_paths(dir, "path", dir, &paths);
	strlist_foreach(path, &paths) {
		cleanup_free char *parent = path_parent(*path);

		protect_path(search, *path);
		add_config(search, parent, path_last(*path));
	}
}

static void guard_hooks_path(struct search *search, const char *dir, const char *top)
{
	cleanup_strlist struct strlist paths = { 0 };

	read_paths(dir, "hooksPath", top, &paths);
	strlist_foreach(path, &paths) {
		cleanup_free char *parent = path_parent(*path);

		/* Git shows changes to tracked hooks, and must be able to check them out. */
		if (!path_contains(dir, *path) && mode_of(*path, ".gitignore") == 0 &&
		    !S_ISLNK(mode_of(parent, path_last(*path))))
			continue;
		protect_path(search, *path);
		add_hook_dir(search, parent, path_last(*path));
	}
}

static void guard_checkout(struct search *search, const char *top);

static void guard_git_dir(struct search *search, const char *dir)
{
	cleanup_strlist struct strlist checkouts = { 0 };
	cleanup_free char *parent = path_parent(dir);
	cleanup_free char *top = NULL;

	if (strlist_contains(&search->seen, dir) || !watch(search, dir))
		return;
	strlist_add(&search->seen, dir);
	guard_config(search, dir, "config");
	make_and_protect(search, dir, "hooks", true);
	add_hook_dir(search, dir, "hooks");
	undo(search, dir, "commondir");
	guard_worktree_config(search, dir, dir);
	repo_read_values(dir, "config", "worktree", &checkouts);
	top = checkouts.count > 0 ? repo_join(dir, checkouts.items[0]) : xstrdup(parent);
	guard_includes(search, dir);
	guard_hooks_path(search, dir, top);
	each_directory(search, dir, "worktrees", guard_worktree);
	each_directory(search, dir, "modules", guard_module);
	if (checkouts.count > 0)
		guard_checkout(search, top);
}

static int add_submodule(const struct git_index_entry *entry, void *paths, struct error *err)
{
	(void)err;
	if (entry->is_submodule && json_array_size(paths) < GUARDED_MAX_DIRECTORIES)
		json_array_append_new(paths, json_string_nocheck(entry->path));
	return 0;
}

static json_t *indexed_submodules(struct guarded *guarded, const char *git_dir)
{
	cleanup_free char *index = xprintf("%s/index", git_dir);
	json_t *cached = json_object_get(guarded->submodules, index), *paths;
	struct error ignored;
	struct stat status;

	if (lstat(index, &status) < 0)
		return NULL;
	if (json_integer_value(json_array_get(cached, 0)) == entry_changed_at(&status))
		return json_incref(json_array_get(cached, 1));
	git_index_read(git_dir, add_submodule, paths = json_array(), &ignored);
	json_object_set_new_nocheck(
		guarded->submodules, index,
		json_pack("[I, O]", (json_int_t)entry_changed_at(&status), paths));
	return paths;
}

/*
 * `git status` enters every repository that the index lists, declared or not. Those are most often
 * added by mistake, and so must stay removable.
 */
static void watch_undeclared(struct search *search, const char *top)
{
	cleanup_free char *git_dir = repo_git_dir(top);
	json_auto_t *paths =
		watch(search, git_dir) ? indexed_submodules(search->guarded, git_dir) : NULL;
	bool only_watched = search->only_watches;

	report_limit(search, json_array_size(paths) == GUARDED_MAX_DIRECTORIES, top);
	search->only_watches = true;
	for (size_t i = 0; i < json_array_size(paths); i++) {
		cleanup_free char *path =
			repo_join(top, json_string_value(json_array_get(paths, i)));

		guard_checkout(search, path);
	}
	search->only_watches = only_watched;
}

static void guard_checkout(struct search *search, const char *top)
{
	cleanup_free char *dot_git = xprintf("%s/.git", top);
	cleanup_strlist struct strlist submodules = { 0 };
	cleanup_free char *dir = NULL;
	mode_t mode = watch(search, top) ? mode_of(top, ".git") : 0;

	if (mode == 0 || strlist_contains(&search->seen, top) ||
	    report_limit(search, search->depth == MAX_DEPTH, top))
		return;
	strlist_add(&search->seen, top);
	if (!S_ISDIR(mode))
		protect_path(search, dot_git);
	search->depth++;
	guard_git_dir(search, dir = repo_follow(top));
	repo_read_values(top, ".gitmodules", "path", &submodules);
	strlist_foreach(submodule, &submodules) {
		cleanup_free char *path = repo_join(top, *submodule);

		guard_checkout(search, path);
	}
	watch_undeclared(search, top);
	search->depth--;
}

static void guard_mount(struct search *search, const char *source)
{
	if (strlist_contains(&search->guarded->plain, source) || !watch(search, source))
		return;
	search->is_first_look = !strlist_contains(&search->guarded->mounts, source);
	if (search->is_first_look)
		strlist_add(&search->guarded->mounts, source);
	if (mode_of(source, ".git") != 0)
		guard_checkout(search, source);
	else if (S_ISREG(mode_of(source, "config")) && mode_of(source, "objects") != 0 &&
		 mode_of(source, "HEAD") != 0)
		guard_git_dir(search, source);
	else
		strlist_add(&search->guarded->plain, source);
}

/* What happens to a folder while it is not mounted is not the sandbox's doing. */
static void forget_unmounted(struct guarded *guarded, const struct strlist *direct)
{
	cleanup_strlist struct strlist known = { 0 };

	strlist_extend(&known, &guarded->mounts);
	strlist_foreach(source, &known) {
		if (!strlist_contains(direct, *source)) {
			strlist_remove(&guarded->mounts, *source);
			strlist_remove(&guarded->plain, *source);
		}
	}
}

void guarded_find(const struct sandbox *sandbox, struct guarded *guarded)
{
	struct search search = { sandbox, guarded };

	strlist_free(&guarded->read_only);
	strlist_free(&guarded->watched);
	strlist_free(&guarded->configs);
	strlist_free(&guarded->hook_dirs);
	if (guarded->audit.known == NULL) {
		guarded->audit.known = json_object();
		guarded->submodules = json_object();
	}
	for (size_t i = 0; i < sandbox->workspace_count; i++)
		if (guarded_is_direct(sandbox, i))
			strlist_add(&search.direct, sandbox->workspaces[i].source);
	forget_unmounted(guarded, &search.direct);
	strlist_foreach(path, &sandbox->protected)
		protect_path(&search, *path);
	if (!sandbox->writable_git)
		strlist_foreach(source, &search.direct)
			guard_mount(&search, *source);
	strlist_free(&search.direct);
	strlist_free(&search.seen);
}

void guarded_free(struct guarded *guarded)
{
	strlist_free(&guarded->read_only);
	strlist_free(&guarded->watched);
	strlist_free(&guarded->plain);
	strlist_free(&guarded->mounts);
	strlist_free(&guarded->configs);
	strlist_free(&guarded->hook_dirs);
	json_decref(guarded->audit.known);
	json_decref(guarded->submodules);
}
