#include "workspace/clone.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "base/tree.h"
#include "base/walk.h"
#include "sandbox/guard.h"
#include "workspace/entry.h"
#include "workspace/private.h"

#define JOB "Checking out the files"

int clone_find(const char *path, struct repo *repo, struct error *err)
{
	int result = repo_find(path, repo, err);

	if (result < 0)
		return result;
	return guard_copy(repo->top, err) < 0 || guard_copy(repo->common_dir, err) < 0 ? -ENOTSUP
										       : 0;
}

int clone_check(const struct repo *repo, const char *ref, struct error *err)
{
	struct git git = { .timeout_ms = GIT_QUERY_TIMEOUT_MS };

	git_show(&git, "ro", repo->common_dir, repo->common_dir);
	return git_run(&git, err, "resolve", repo->git_dir, ref != NULL ? ref : "HEAD", NULL);
}

bool clone_is_dirty(const struct repo *repo)
{
	cleanup_buffer struct buffer changes = { 0 };
	struct git git = { .output = &changes, .timeout_ms = GIT_QUERY_TIMEOUT_MS };
	struct error ignored;

	git_show(&git, "ro", repo->top, repo->top);
	git_show(&git, "ro", repo->common_dir, repo->common_dir);
	return git_run(&git, &ignored, "dirty", repo->git_dir, repo->top, NULL) < 0 ||
	       changes.size > 0;
}

struct store {
	int fd;
	struct stat owner; /* Under root it is mounted as this user's, like the files in it. */
};

/* A link keeps an object alive through the host's gc. The sandbox gets it read-only. */
static int link_object(const struct walk_entry *entry, void *context, struct error *err)
{
	const struct store *store = context;
	struct stat status = { .st_mode = S_IFREG };
	bool failed = false;

	if (streq(entry->path, "info") || text_after(entry->name, "tmp_") != NULL)
		return WALK_SKIP;
	if (entry->type == DT_DIR && entry->path[0] != '\0')
		failed = (mkdirat(store->fd, entry->path, 0755) < 0 && errno != EEXIST) ||
			 file_give(store->fd, entry->path, &store->owner) < 0;
	else if (entry->type == DT_REG &&
		 linkat(entry->parent, entry->name, store->fd, entry->path, 0) < 0 &&
		 errno != EEXIST)
		failed = entry_copy_at(entry->parent, entry->name, &status, store->fd,
				       entry->path) < 0 ||
			 file_give(store->fd, entry->path, &store->owner) < 0;
	if (failed && errno != ENOENT && errno != EEXIST)
		return error_errno(err, "cannot copy the object %s", entry->path);
	return entry->type == DT_DIR && entry->open_error == ENOENT ? WALK_SKIP : 0;
}

static int link_objects(const struct repo *repo, const char *path, struct error *err)
{
	cleanup_free char *objects = xprintf("%s/objects", repo->common_dir);
	cleanup_close int from = tree_open_host(objects, O_PATH | O_DIRECTORY);
	cleanup_close int to = mkdir(path, 0755) < 0 ? -1 : open(path, O_PATH | O_CLOEXEC);
	struct store store = { to };
	struct walker walker = { .visit = link_object, .context = &store };
	struct stat packs[2] = { 0 };
	int result;

	if (from < 0 || to < 0 || fstat(from, &store.owner) < 0 ||
	    file_give(to, ".", &store.owner) < 0)
		return error_errno(err, "cannot share %s", objects);
	/* A gc meanwhile may move objects into a pack that the walk has passed. */
	do {
		fstatat(from, "pack", &packs[0], AT_SYMLINK_NOFOLLOW);
		result = walk(from, ".", &walker, err);
		fstatat(from, "pack", &packs[1], AT_SYMLINK_NOFOLLOW);
	} while (result == 0 && entry_changed_at(&packs[0]) != entry_changed_at(&packs[1]) &&
		 (result = process_check_interrupt(err)) == 0);
	return result;
}

int clone_make(const struct repo *repo, const char *ref, enum strategy strategy,
	       const char *subdirectory, const char *dir, struct error *err)
{
	cleanup_free char *objects = xprintf("%s/" PRIVATE_OBJECTS, dir);
	cleanup_free char *work = xprintf("%s/" PRIVATE_WORK, dir);
	struct git git = { .job = JOB, .timeout_ms = GIT_QUERY_TIMEOUT_MS };
	int result;

	git_show(&git, "ro", repo->common_dir, repo->common_dir);
	git_show(&git, "rw", dir, GIT_OWN_DIR);
	if ((result = git_run(&git, err, "describe", repo->git_dir, ref != NULL ? ref : "HEAD",
			      strategy_names[strategy], NULL)) < 0 ||
	    (result = link_objects(repo, objects, err)) < 0)
		return result;
	if (mkdir(work, 0755) < 0)
		return error_errno(err, "cannot make %s", work);
	git.timeout_ms = 0;
	git_show(&git, "rw", dir, GIT_OWN_DIR);
	git_show(&git, "ro", objects, GIT_OWN_DIR "/" PRIVATE_OBJECTS);
	return git_run(&git, err, "checkout", strategy_names[strategy], subdirectory, NULL);
}

int clone_make_whole(const struct repo *repo, const char *ref, const char *dir, struct error *err)
{
	struct git git = { .job = "Packing the repository" };

	git_show(&git, "ro", repo->common_dir, repo->common_dir);
	git_show(&git, "rw", dir, GIT_OWN_DIR);
	return git_run(&git, err, "whole", repo->git_dir, ref != NULL ? ref : "HEAD", NULL);
}

int clone_add_remote(const struct sandbox *sandbox, struct error *err)
{
	cleanup_origin struct origin origin = { 0 };
	int result = private_load_origin(sandbox, &origin, err);

	return result < 0 ? result : clone_add_remote_to(origin.git_dir, sandbox->name, err);
}

int clone_add_remote_to(const char *git_dir, const char *name, struct error *err)
{
	cleanup_free char *command = git_remote_command();
	struct git git = { .timeout_ms = GIT_QUERY_TIMEOUT_MS };
	int result;

	git_show(&git, "repository", git_dir, git_dir);
	result = git_run(&git, err, "add_remote", git_dir, name, command, NULL);
	return result < 0 ? error_prefix(err, result, "cannot add a remote to %s", git_dir) : 0;
}
