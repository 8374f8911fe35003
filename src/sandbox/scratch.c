#include "sandbox/scratch.h"

#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/lock.h"
#include "base/tree.h"
#include "config/dirs.h"

#define SCRATCH_DIR "scratch"

int scratch_make(struct scratch *scratch, struct error *err)
{
	cleanup_free char *all = state_path(SCRATCH_DIR);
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

void scratch_release(struct scratch *scratch)
{
	struct error ignored;

	if (scratch->path != NULL)
		tree_remove(scratch->path, &ignored);
	free(scratch->path);
	scratch->path = NULL;
	close_fd(&scratch->lock);
}

static void sweep(void)
{
	cleanup_free char *all = state_path(SCRATCH_DIR);
	cleanup_strlist struct strlist names = { 0 };
	struct error ignored;

	file_list(all, &names, &ignored);
	strlist_foreach(name, &names) {
		cleanup_free char *path = xprintf("%s/%s", all, *name);
		cleanup_free char *itself = xprintf("%s/.", path);
		cleanup_close int lock = lock_take(itself, 0);

		if (lock >= 0)
			tree_remove(path, &ignored);
	}
}

int scratch_discard(const char *dir, struct error *err)
{
	cleanup_free char *all = state_path(SCRATCH_DIR);
	cleanup_free char *moved = xprintf("%s/old-%08x%08x", all, arc4random(), arc4random());
	int result = file_make_dirs(all, err);

	if (result < 0)
		return result;
	if (rename(dir, moved) < 0)
		return errno == ENOENT ? 0 : error_errno(err, "cannot remove %s", dir);
	result = tree_remove(moved, err);
	sweep();
	return result;
}
