/* Private checkouts, for the strategies clone and worktree, and the host's remote for a clone. */
#pragma once

#include "sandbox/record.h"
#include "workspace/git.h"
#include "workspace/repo.h"

/* As repo_find(), but ENOTSUP too for a repository that no sandbox may be given. */
int clone_find(const char *path, struct repo *repo, struct error *err);
/* `ref` is NULL for HEAD. Both fail with ENOTSUP, having made nothing, for some kinds. */
int clone_check(const struct repo *repo, const char *ref, struct error *err);
int clone_make(const struct repo *repo, const char *ref, enum strategy strategy,
	       const char *subdirectory, const char *dir, struct error *err);
/* In doubt, yes. */
bool clone_is_dirty(const struct repo *repo);

int clone_add_remote(const struct sandbox *sandbox, struct error *err);
int clone_add_remote_to(const char *git_dir, const char *name, struct error *err);
/* Makes only the pristine repository, with objects of its own, for a sandbox elsewhere. */
int clone_make_whole(const struct repo *repo, const char *ref, const char *dir, struct error *err);
