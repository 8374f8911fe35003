/*
 * A private workspace: a directory, outside the sandbox's own, that takes the place of its first
 * mount. The sandbox writes only `work` or the layers; the rest is ours.
 */
#pragma once

#include "sandbox/record.h"
#include "sandbox/scratch.h"
#include "workspace/git.h"

#define PRIVATE_WORK "work"
#define PRIVATE_LAYER "layer" /* In place of `work`, for cow. */
#define PRIVATE_UPPER PRIVATE_LAYER "/upper"
#define PRIVATE_GIT_LAYER "git-layer" /* For cow, on a git directory outside the folder. */
#define PRIVATE_GIT_UPPER PRIVATE_GIT_LAYER "/upper"
#define PRIVATE_SOURCE "source"   /* The repository as it was cloned. */
#define PRIVATE_OBJECTS "objects" /* Links to the host's. */
#define PRIVATE_MANIFEST "manifest"

#define cleanup_origin __attribute__((cleanup(private_origin_free)))

/* What is known of the host's side at creation. */
struct origin {
	int64_t since; /* In nanoseconds. */
	char *git_dir; /* Of the repository that commits belong in, or NULL. */
};

static inline bool private_is_checkout(const struct sandbox *sandbox)
{
	return sandbox->strategy == STRATEGY_CLONE || sandbox->strategy == STRATEGY_WORKTREE;
}

/* Fails as private_make() would for a wrong request, but makes nothing. `ref` may be NULL. */
int private_check(const char *path, enum strategy strategy, const char *ref, struct error *err);
/*
 * Before the record is stored: makes the workspace in `draft`, and settles the strategy, the first
 * mount and copy_dir. Adds what the user should know to `notes`.
 */
int private_make(struct sandbox *sandbox, const char *ref, struct scratch *draft,
		 struct strlist *notes, struct error *err);
/* Fails if another mount lets the sandbox write the host's side. */
int private_check_mounts(const struct sandbox *sandbox, struct error *err);
/* Returns a descriptor that keeps other commands from its changes, and a sweep from its files. */
int private_lock(const char *copy_dir, struct error *err);
int private_discard(const char *copy_dir, struct error *err);
/* Removes what crashes left half made. */
void private_sweep(void);

/* Allocated. */
char *private_path(const struct sandbox *sandbox, const char *part);
int private_load_origin(const struct sandbox *sandbox, struct origin *origin, struct error *err);
int private_load_manifest(const struct sandbox *sandbox, struct buffer *manifest,
			  struct error *err);
void private_origin_free(struct origin *origin);
/* For cow on a linked worktree or a submodule: its repository, allocated. Otherwise NULL. */
char *private_outer_git_dir(const struct sandbox *sandbox);
/* Shows git the workspace at the path that it has in the sandbox. */
void private_show(const struct sandbox *sandbox, struct git *git, bool writable);
/* For a sandbox whose record cannot be read. An earlier one of that name may have left some. */
void private_find_by_name(const char *name, struct strlist *copy_dirs);
