#include "workspace/private.h"

#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/document.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/path.h"
#include "base/text.h"
#include "config/dirs.h"
#include "sandbox/guard.h"
#include "sandbox/layer.h"
#include "workspace/census.h"
#include "workspace/clone.h"
#include "workspace/copy.h"

#define ORIGIN_FILE "origin.json"
#define ORIGIN_VERSION 1
#define LOCK_TIMEOUT_MS 600000

char *private_path(const struct sandbox *sandbox, const char *part)
{
	return xprintf("%s/%s", sandbox->copy_dir, part);
}

int private_load_origin(const struct sandbox *sandbox, struct origin *origin, struct error *err)
{
	cleanup_free char *path = private_path(sandbox, ORIGIN_FILE);
	json_auto_t *document = NULL;
	const char *git_dir = NULL;
	json_int_t since;
	int result = document_load(path, ORIGIN_VERSION, &document, err);

	if (result < 0)
		return result;
	if (json_unpack(document, "{s:I, s?s}", "since", &since, "git_dir", &git_dir) < 0)
		return document_damaged(path, err);
	*origin = (struct origin){ since, xstrdup_or_null(git_dir) };
	return 0;
}

int private_load_manifest(const struct sandbox *sandbox, struct buffer *manifest, struct error *err)
{
	cleanup_free char *path = private_path(sandbox, PRIVATE_MANIFEST);
	int result = file_read(path, SIZE_MAX / 2, manifest, err);

	if (result == 0 && (manifest->size == 0 || manifest->data[0] != MANIFEST_VERSION))
		return error_set(err, EINVAL, "%s is damaged, or from a newer sbx", path);
	return result;
}

static int save_origin(const char *dir, const char *git_dir, struct error *err)
{
	cleanup_free char *path = xprintf("%s/" ORIGIN_FILE, dir);
	json_auto_t *document = NULL;
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	document = json_pack("{s:I, s:s*}", "since",
			     (json_int_t)now.tv_sec * 1000000000 + now.tv_nsec, "git_dir", git_dir);
	if (document == NULL)
		return error_set(err, EILSEQ, "%s is not valid UTF-8", git_dir);
	return document_write(path, ORIGIN_VERSION, document, err);
}

void private_origin_free(struct origin *origin)
{
	free(origin->git_dir);
	origin->git_dir = NULL;
}

char *private_outer_git_dir(const struct sandbox *sandbox)
{
	cleanup_origin struct origin origin = { 0 };
	struct error ignored;

	if (sandbox->strategy != STRATEGY_COW ||
	    private_load_origin(sandbox, &origin, &ignored) < 0 || origin.git_dir == NULL ||
	    path_contains(sandbox->workspaces[0].source, origin.git_dir))
		return NULL;
	return xstrdup(origin.git_dir);
}

static void show_overlay(const struct sandbox *sandbox, struct git *git, const char *part,
			 const char *source, const char *target)
{
	cleanup_free char *upper = private_path(sandbox, part);

	git_show(git, "ro", source, target);
	git_show(git, "over", upper, target);
}

static void show_part(const struct sandbox *sandbox, struct git *git, const char *part)
{
	cleanup_free char *source = private_path(sandbox, part);
	cleanup_free char *target = xprintf(GIT_OWN_DIR "/%s", part);

	git_show(git, "ro", source, target);
}

void private_show(const struct sandbox *sandbox, struct git *git, bool writable)
{
	const struct workspace *first = &sandbox->workspaces[0];
	cleanup_free char *work = private_path(sandbox, PRIVATE_WORK);
	cleanup_free char *outer = private_outer_git_dir(sandbox);

	if (outer != NULL)
		show_overlay(sandbox, git, PRIVATE_GIT_UPPER, outer, outer);
	if (sandbox->strategy == STRATEGY_COW)
		show_overlay(sandbox, git, PRIVATE_UPPER, first->source, first->target);
	else
		git_show(git, writable ? "rw" : "ro", work, first->target);
	if (private_is_checkout(sandbox)) {
		show_part(sandbox, git, PRIVATE_SOURCE);
		show_part(sandbox, git, PRIVATE_OBJECTS);
	}
}

static int refuse_checkout(const char *path, int result, struct error *err)
{
	if (result == -EINTR)
		return result;
	error_prefix(err, result, "cannot clone %s", path);
	if (result != -ENOTSUP && result != -ENOENT)
		return result;
	return error_remedy(err, result, "--strategy cow and --strategy copy work on any folder");
}

static int check_ref(enum strategy strategy, const char *ref, struct error *err)
{
	if (ref != NULL && strategy != STRATEGY_CLONE && strategy != STRATEGY_WORKTREE &&
	    strategy != STRATEGY_AUTO)
		return error_set(err, EINVAL,
				 "a ref needs the strategy clone, worktree or auto, not %s",
				 strategy_names[strategy]);
	return 0;
}

int private_check(const char *path, enum strategy strategy, const char *ref, struct error *err)
{
	cleanup_repo struct repo repo = { 0 };
	int result = check_ref(strategy, ref, err);

	if (result < 0 ||
	    (ref == NULL && strategy != STRATEGY_CLONE && strategy != STRATEGY_WORKTREE))
		return result;
	if ((result = clone_find(path, &repo, err)) < 0 ||
	    (result = clone_check(&repo, ref, err)) < 0)
		return refuse_checkout(path, result, err);
	return 0;
}

/* The whole repository is cloned, and shells start in the folder that was named. */
static int make_checkout(struct sandbox *sandbox, const char *ref, const char *dir,
			 struct repo *repo, struct error *err)
{
	struct workspace *first = &sandbox->workspaces[0];
	int result = clone_find(first->source, repo, err);

	if (result < 0)
		return result;
	if (!streq(repo->top, first->source) && !streq(first->source, first->target))
		return error_set(err, ENOTSUP, "a TARGET needs the repository's top, %s",
				 repo->top);
	result = clone_make(repo, ref, sandbox->strategy, first->source + strlen(repo->top), dir,
			    err);
	if (result == 0 && !streq(repo->top, first->source)) {
		free(first->source);
		free(first->target);
		free(first->alias);
		*first = (struct workspace){ xstrdup(repo->top), xstrdup(repo->top) };
	}
	return result;
}

static int make_either(struct sandbox *sandbox, const char *ref, const char *dir, struct repo *repo,
		       struct strlist *notes, struct error *err)
{
	int result;

	sandbox->strategy = STRATEGY_WORKTREE;
	result = make_checkout(sandbox, ref, dir, repo, err);
	if (result == 0)
		strlist_take(notes,
			     xprintf("Using the strategy worktree; %s",
				     clone_is_dirty(repo)
					     ? "uncommitted changes were left behind"
					     : "the checkout is clean, so it has everything"));
	if (result == 0 || ref != NULL || (result != -ENOENT && result != -ENOTSUP))
		return result;
	sandbox->strategy = STRATEGY_COPY;
	repo_free(repo);
	strlist_take(notes,
		     xprintf("Using the strategy copy, with every edit, since %s", err->message));
	return 0;
}

/* Otherwise the sandbox could change by one path what it is kept from by the other. */
static int check_others(const struct sandbox *sandbox, const char *git_dir, struct error *err)
{
	const char *kept[] = { sandbox->workspaces[0].source, git_dir };

	for (size_t i = 1; i < sandbox->workspace_count; i++) {
		const struct workspace *other = &sandbox->workspaces[i];

		for (size_t j = 0; j < ARRAY_SIZE(kept); j++)
			if (kept[j] != NULL && !other->read_only &&
			    (path_contains(other->source, kept[j]) ||
			     path_contains(kept[j], other->source)))
				return error_remedy(
					err,
					error_set(err, EINVAL,
						  "%s would let the sandbox write %s after all",
						  other->source, kept[j]),
					"mount it with :ro");
	}
	return 0;
}

int private_check_mounts(const struct sandbox *sandbox, struct error *err)
{
	cleanup_origin struct origin origin = { 0 };
	int result = private_load_origin(sandbox, &origin, err);

	return result < 0 ? result : check_others(sandbox, origin.git_dir, err);
}

static int make_layer(const char *dir, const char *part, struct error *err)
{
	cleanup_free char *layer = xprintf("%s/%s", dir, part);
	int result = file_make_dirs(layer, err);

	return result < 0 ? result : layer_fill(layer, err);
}

static int make_overlay(const char *source, const char *dir, struct repo *repo,
			struct strlist *notes, struct error *err)
{
	int result = make_layer(dir, PRIVATE_LAYER, err);

	if (result < 0 || (result = census_take(source, dir, err)) < 0)
		return result;
	if (repo_open(source, repo, err) < 0 || path_contains(source, repo->common_dir))
		return 0;
	if (guard_copy(repo->common_dir, err) == 0)
		return make_layer(dir, PRIVATE_GIT_LAYER, err);
	strlist_take(notes, xprintf("warning: git will not work in %s: %s", source, err->message));
	repo_free(repo);
	return 0;
}

static int fill(struct sandbox *sandbox, const char *ref, const char *dir, struct strlist *notes,
		struct error *err)
{
	cleanup_repo struct repo repo = { 0 };
	int result = 0;

	if (sandbox->strategy == STRATEGY_AUTO)
		result = make_either(sandbox, ref, dir, &repo, notes, err);
	else if (private_is_checkout(sandbox))
		result = make_checkout(sandbox, ref, dir, &repo, err);
	if (result < 0)
		return refuse_checkout(sandbox->workspaces[0].source, result, err);
	if (sandbox->strategy == STRATEGY_COW)
		result = make_overlay(sandbox->workspaces[0].source, dir, &repo, notes, err);
	if (result < 0 || (result = check_others(sandbox, repo.common_dir, err)) < 0 ||
	    (sandbox->strategy == STRATEGY_COPY &&
	     (result = copy_make(sandbox->workspaces[0].source, dir, err)) < 0))
		return result;
	return save_origin(dir, repo.common_dir, err);
}

/* The setting may name a folder that others can write, such as /tmp. */
static bool is_ours_alone(const char *root)
{
	struct stat status;

	return lstat(root, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
	       (status.st_mode & 077) == 0;
}

static int prepare_root(const char *root, const struct sandbox *sandbox, struct error *err)
{
	cleanup_free char *all = xprintf("%s/copies", root);
	cleanup_strlist struct strlist writable = { 0 };
	int result;

	if (!streq(root, dirs_state()))
		sandboxes_writable_dirs(&writable);
	sandbox_writable_dirs(sandbox, &writable);
	if (path_in_any(&writable, root))
		result = error_set(err, EPERM, "%s lies in a workspace", root);
	else if ((result = file_make_dirs(root, err)) == 0 && !is_ours_alone(root))
		result = error_set(err, EPERM, "%s is not a private directory of yours", root);
	return result < 0 ? error_remedy(err, result, "correct the setting sandbox.copies")
			  : file_make_dirs(all, err);
}

int private_make(struct sandbox *sandbox, const char *ref, struct scratch *draft,
		 struct strlist *notes, struct error *err)
{
	cleanup_free char *root = NULL;
	cleanup_free char *id = NULL;
	int result = check_ref(sandbox->strategy, ref, err);

	if (result < 0 || sandbox->strategy == STRATEGY_NONE)
		return result;
	if (sandbox->workspace_count == 0 || sandbox->workspaces[0].read_only ||
	    !streq(sandbox->workspaces[0].target, sandbox->workdir))
		return error_set(err, EINVAL, "the strategy %s needs a PATH, without :ro",
				 strategy_names[sandbox->strategy]);
	root = guard_copies_root();
	id = text_random_id();
	sandbox->copy_dir = xprintf("%s/copies/%s.%.8s", root, sandbox->name, id);
	if ((result = prepare_root(root, sandbox, err)) < 0 ||
	    (result = scratch_make_in(root, draft, err)) < 0)
		return result;
	return fill(sandbox, ref, draft->path, notes, err);
}

void private_find_by_name(const char *name, struct strlist *copy_dirs)
{
	cleanup_free char *root = guard_copies_root();
	cleanup_free char *all = xprintf("%s/copies", root);
	cleanup_strlist struct strlist entries = { 0 };
	struct error ignored;

	file_list(all, &entries, &ignored);
	strlist_foreach(entry, &entries) {
		const char *id = strrchr(*entry, '.');

		if (id != NULL && text_after(*entry, name) == id)
			strlist_take(copy_dirs, xprintf("%s/%s", all, *entry));
	}
}

int private_lock(const char *copy_dir, struct error *err)
{
	cleanup_free char *itself = xprintf("%s/.", copy_dir);
	int lock = lock_take(itself, LOCK_TIMEOUT_MS);

	return lock < 0 ? error_errno(err, "cannot open %s", copy_dir) : lock;
}

int private_discard(const char *copy_dir, struct error *err)
{
	cleanup_free char *all = path_parent(copy_dir);
	cleanup_free char *root = path_parent(all);
	cleanup_close int lock = private_lock(copy_dir, err);

	return lock < 0 ? lock : scratch_discard_in(root, copy_dir, err);
}

void private_sweep(void)
{
	cleanup_free char *root = guard_copies_root();

	scratch_sweep(dirs_state());
	if (!streq(root, dirs_state()) && is_ours_alone(root))
		scratch_sweep(root);
}
