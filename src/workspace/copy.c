#include "workspace/copy.h"

#include <pthread.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "base/progress.h"
#include "base/tree.h"
#include "workspace/entry.h"
#include "workspace/private.h"
#include "workspace/repo.h"

#define MAX_THREADS 8

static const char *const build_folders[] = { "node_modules", ".next", "build",      "dist",
					     ".gradle",      "Pods",  ".dart_tool", ".pub-cache" };

/* Threads take whole directories, since making files in one is serial anyway. */
struct copier {
	int from, to;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct strlist waiting; /* Directories that are made, but still empty. */
	size_t busy, files;
	bool whole; /* Build folders too. */
	struct strlist skipped;
	struct buffer manifest;
	int result;
	struct error *err;
};

/* What one thread has done, and has yet to tell the others. */
struct batch {
	struct strlist directories, skipped;
	struct buffer manifest;
	size_t files;
};

bool copy_is_build_folder(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(build_folders); i++)
		if (streq(name, build_folders[i]))
			return true;
	return false;
}

static void note(struct batch *batch, const char *path, struct manifest_entry entry)
{
	buffer_add(&batch->manifest, &entry, sizeof(entry));
	buffer_add(&batch->manifest, path, strlen(path) + 1);
}

static int copy_entry(int from, int to, const char *path, unsigned char type, bool whole,
		      struct batch *batch, struct error *err)
{
	const char *name = path_last(path);
	struct stat host = { .st_mode = DTTOIF((mode_t)type) }, copy;

	if (streq(name, ".git"))
		return 0;
	if ((type == DT_UNKNOWN || type == DT_DIR) &&
	    fstatat(from, name, &host, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? 0 : error_errno(err, "cannot copy %s", path);
	if (S_ISDIR(host.st_mode) && !whole && copy_is_build_folder(name)) {
		strlist_add(&batch->skipped, path);
	} else if (S_ISDIR(host.st_mode)) {
		if (mkdirat(to, name, 0700) < 0 ||
		    fchmodat(to, name, (host.st_mode & 0777) | 0700, 0) < 0)
			return errno == EEXIST ? 0 : error_errno(err, "cannot copy %s", path);
		strlist_add(&batch->directories, path);
		note(batch, path, (struct manifest_entry){ 0 });
	} else if (S_ISREG(host.st_mode) || S_ISLNK(host.st_mode)) {
		if (entry_copy_at(from, name, &host, to, name) < 0 ||
		    fstatat(to, name, &copy, AT_SYMLINK_NOFOLLOW) < 0)
			return errno == ENOENT || errno == EEXIST
				       ? 0
				       : error_errno(err, "cannot copy %s", path);
		note(batch, path,
		     (struct manifest_entry){ { host.st_ino, entry_changed_at(&host) },
					      { copy.st_ino, entry_changed_at(&copy) } });
		batch->files++;
	}
	return 0;
}

static int copy_directory(const struct copier *copier, const char *path, struct batch *batch,
			  struct error *err)
{
	cleanup_close int to = tree_open(copier->to, path, O_PATH);
	cleanup_closedir DIR *from =
		to < 0 ? NULL : fdopendir(tree_open(copier->from, path, O_RDONLY | O_DIRECTORY));
	const struct dirent *found;
	int result = 0;

	if (from == NULL)
		return error_set(err, EIO, "cannot copy %s: it cannot be read", path);
	for (errno = 0; result == 0 && (found = file_next_entry(from)) != NULL; errno = 0) {
		cleanup_free char *child = streq(path, ".") ? xstrdup(found->d_name)
							    : xprintf("%s/%s", path, found->d_name);

		result = copy_entry(dirfd(from), to, child, found->d_type, copier->whole, batch,
				    err);
	}
	return result == 0 && errno != 0 ? error_errno(err, "cannot list %s", path) : result;
}

static void merge(struct copier *copier, struct batch *batch)
{
	strlist_extend(&copier->waiting, &batch->directories);
	strlist_extend(&copier->skipped, &batch->skipped);
	if (batch->manifest.size > 0)
		buffer_add(&copier->manifest, batch->manifest.data, batch->manifest.size);
	copier->files += batch->files;
	strlist_free(&batch->directories);
	strlist_free(&batch->skipped);
	buffer_clear(&batch->manifest);
}

static void *work(void *context)
{
	struct copier *copier = context;

	pthread_mutex_lock(&copier->lock);
	while (copier->result == 0 && (copier->waiting.count > 0 || copier->busy > 0)) {
		cleanup_free char *path = NULL;
		struct batch batch = { 0 };
		struct error err;
		int result;

		if (copier->waiting.count == 0) {
			pthread_cond_wait(&copier->changed, &copier->lock);
			continue;
		}
		path = copier->waiting.items[--copier->waiting.count];
		copier->waiting.items[copier->waiting.count] = NULL;
		copier->busy++;
		pthread_mutex_unlock(&copier->lock);
		if ((result = process_check_interrupt(&err)) == 0)
			result = copy_directory(copier, path, &batch, &err);
		pthread_mutex_lock(&copier->lock);
		copier->busy--;
		merge(copier, &batch);
		if (copier->files >= 1000)
			progress_report("Copying the workspace: %zu files", copier->files);
		if (result < 0 && copier->result == 0) {
			copier->result = result;
			*copier->err = err;
		}
		pthread_cond_broadcast(&copier->changed);
	}
	pthread_mutex_unlock(&copier->lock);
	return NULL;
}

static int copy_waiting(struct copier *copier)
{
	pthread_t threads[MAX_THREADS];
	size_t wanted = size_min((size_t)sysconf(_SC_NPROCESSORS_ONLN), MAX_THREADS), count = 0;

	while (count + 1 < wanted && pthread_create(&threads[count], NULL, work, copier) == 0)
		count++;
	work(copier);
	while (count > 0)
		pthread_join(threads[--count], NULL);
	progress_end();
	return copier->result;
}

/* One entry within a folder that was skipped. The directories above it get nothing else. */
static int copy_one(struct copier *copier, const char *path, struct error *err)
{
	cleanup_close int from = entry_open_parent(copier->from, path, false);
	cleanup_close int to = from < 0 ? -1 : entry_open_parent(copier->to, path, true);
	struct batch batch = { 0 };
	int result;

	if (to < 0)
		return from < 0 && errno != EACCES ? 0 : error_errno(err, "cannot copy %s", path);
	for (const char *end = path; (end = strchr(end + 1, '/')) != NULL;) {
		cleanup_free char *above = xstrndup(path, (size_t)(end - path));

		if (copy_is_build_folder(path_last(above)))
			note(&batch, above, (struct manifest_entry){ 0 });
	}
	result = copy_entry(from, to, path, DT_UNKNOWN, true, &batch, err);
	merge(copier, &batch);
	return result;
}

static bool is_in_build_folder(const char *path)
{
	cleanup_strlist struct strlist parts = { 0 };

	strlist_split(&parts, path, "/");
	strlist_foreach(part, &parts)
		if (copy_is_build_folder(*part))
			return true;
	return false;
}

/* Returns 1 if git could not tell what it tracks. */
static int copy_tracked(struct copier *copier, const char *source, const struct repo *repo,
			struct error *err)
{
	cleanup_buffer struct buffer listing = { 0 };
	cleanup_strlist struct strlist files = { 0 };
	struct git git = { .output = &listing, .timeout_ms = GIT_QUERY_TIMEOUT_MS };
	int result = 0;

	git_show(&git, "ro", repo->common_dir, repo->common_dir);
	if (git_run(&git, err, "tracked", repo->git_dir, NULL) < 0)
		return 1;
	strlist_unpack(&files, &listing);
	for (size_t i = 0; i < files.count && result == 0; i++) {
		cleanup_free char *joined = xprintf("%s/%s", repo->top, files.items[i]);
		cleanup_free char *path =
			is_in_build_folder(joined) ? path_normalise(joined) : NULL;

		if (path != NULL && path_contains(source, path) && !streq(source, path) &&
		    !repo_is_git_path(files.items[i]) && is_in_build_folder(path + strlen(source)))
			result = copy_one(copier, path + strlen(source) + 1, err);
	}
	return result;
}

/* Where it is not known what git tracks, the whole folder is copied. */
static int copy_from_skipped(struct copier *copier, const char *source, struct error *err)
{
	cleanup_strlist struct strlist done = { 0 };
	int result = 0;

	copier->whole = true;
	for (size_t i = 0; i < copier->skipped.count && result == 0; i++) {
		cleanup_free char *path = xprintf("%s/%s", source, copier->skipped.items[i]);
		cleanup_repo struct repo repo = { 0 };
		int found = repo_find(path, &repo, err);

		if (found == -ENOENT || (found == 0 && strlist_contains(&done, repo.top)))
			continue;
		result = found < 0 ? 1 : copy_tracked(copier, source, &repo, err);
		if (result == 0)
			strlist_add(&done, repo.top);
		else if (result > 0)
			result = copy_one(copier, copier->skipped.items[i], err);
	}
	return result < 0 ? result : copy_waiting(copier);
}

int copy_make(const char *source, const char *dir, struct error *err)
{
	cleanup_free char *work_path = xprintf("%s/" PRIVATE_WORK, dir);
	cleanup_free char *manifest = xprintf("%s/" PRIVATE_MANIFEST, dir);
	cleanup_close int from = tree_open_host(source, O_PATH);
	cleanup_close int to =
		mkdir(work_path, 0755) < 0 ? -1 : open(work_path, O_PATH | O_CLOEXEC);
	struct copier copier = { from, to, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
				 .err = err };
	int result;

	if (from < 0 || to < 0)
		return error_errno(err, "cannot copy %s", source);
	strlist_add(&copier.waiting, ".");
	buffer_add(&copier.manifest, &(uint8_t){ MANIFEST_VERSION }, 1);
	if ((result = copy_waiting(&copier)) == 0 &&
	    (result = copy_from_skipped(&copier, source, err)) == 0)
		result = file_replace(manifest, copier.manifest.data, copier.manifest.size, err);
	strlist_free(&copier.waiting);
	strlist_free(&copier.skipped);
	buffer_clear(&copier.manifest);
	return result;
}
