/* Reads which paths a git index tracks, without running git on what a sandbox can write. */
#pragma once

#include "base/error.h"

struct git_index_entry {
	const char *path;
	bool is_submodule;
	bool skips_worktree;
};

/* A negative result ends the reading, and is passed on. */
typedef int git_index_visitor(const struct git_index_entry *entry, void *context,
			      struct error *err);

/* `git_dir` is free of links. A repository with no index has no entries. */
int git_index_read(const char *git_dir, git_index_visitor *visit, void *context, struct error *err);
