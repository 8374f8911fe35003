#include "sandbox/scratch.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/lock.h"
#include "base/progress.h"
#include "base/tree.h"
#include "config/dirs.h"

int scratch_make(struct scratch *scratch, struct error *err)
{
	return scratch_make_in(dirs_state(), scratch, err);
}

int scratch_make_in(const char *root, struct scratch *scratch, struct error *err)
{
	cleanup_free char *all = xprintf("%s/" SCRATCH_DIR, root);
	int result = file_make_dirs(all, err);

	/* A sweep may take the directory in the moment before we lock it. */
	while (result == 0 && (scratch->lock < 0 || access(scratch->path, F_OK) < 0)) {
		cleanup_free char *path = xprintf("%s/XXXXXX", all);
		cleanup_free char *itself = NULL;

		scratch_release(scratch);
		if (mkdtemp(path) == NULL)
			return error_errno(err, "cannot make a directory in %s", all);
		scratch->path = xstrdup(path);
		itself = xprintf("%s/.", path);
		scratch->lock = lock_take(itself, 0);
		if (scratch->lock < 0 && errno != EAGAIN && errno != ENOENT)
			return error_errno(err, "cannot lock %s", path);
	}
	return result;
}

static void *sync_file_system(void *fd)
{
	return syncfs(*(const int *)fd) == 0 ? fd : NULL;
}

int scratch_sync(const char *dir, const char *job, struct error *err)
{
	cleanup_free char *text = xprintf("%s: writing to the disk", job);
	cleanup_close int fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return error_errno(err, "cannot open %s", dir);
	if (progress_await(sync_file_system, &fd, text) == NULL)
		return error_set(err, EIO, "cannot write %s to the disk", dir);
	return 0;
}

int scratch_commit(const struct scratch *scratch, const char *path, struct error *err)
{
	if (rename(scratch->path, path) == 0)
		return 0;
	errno = errno == ENOTEMPTY ? EEXIST : errno;
	return error_errno(err, "cannot make %s", path);
}

void scratch_release(struct scratch *scratch)
{
	struct error ignored;

	if (scratch->path != NULL)
		tree_remove(AT_FDCWD, scratch->path, &ignored);
	free(scratch->path);
	scratch->path = NULL;
	close_fd(&scratch->lock);
}

void scratch_sweep(const char *root)
{
	cleanup_free char *all = xprintf("%s/" SCRATCH_DIR, root);
	cleanup_strlist struct strlist names = { 0 };
	struct error ignored;

	file_list(all, &names, &ignored);
	strlist_foreach(name, &names) {
		cleanup_free char *path = xprintf("%s/%s", all, *name);
		cleanup_free char *itself = xprintf("%s/.", path);
		cleanup_close int lock = lock_take(itself, 0);

		if (lock >= 0 || errno == ENOTDIR)
			tree_remove(AT_FDCWD, path, &ignored);
	}
}

int scratch_discard(const char *dir, struct error *err)
{
	return scratch_discard_in(dirs_state(), dir, err);
}

int scratch_discard_in(const char *root, const char *dir, struct error *err)
{
	cleanup_free char *all = xprintf("%s/" SCRATCH_DIR, root);
	cleanup_free char *moved = xprintf("%s/old-%08x%08x", all, arc4random(), arc4random());
	cleanup_free char *itself = xprintf("%s/.", dir);
	/* Spares other commands the wait for it, unless the caller has this lock already. */
	cleanup_close int lock __attribute__((unused)) = lock_take(itself, 0);
	int result = file_make_dirs(all, err);

	if (result == 0 && rename(dir, moved) == 0)
		return tree_remove(AT_FDCWD, moved, err);
	if (result == 0)
		result = errno == ENOENT ? 0 : error_errno(err, "cannot remove %s", dir);
	/* On a full disk even a rename can fail, and removing is then the very cure. */
	return result == -ENOSPC || result == -EDQUOT || result == -EXDEV
		       ? tree_remove(AT_FDCWD, dir, err)
		       : result;
}
