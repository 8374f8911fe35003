/*
 * Finds the parts of a git repository without running git. A sandbox may have written any of it, so
 * no link is followed, and a .git file counts only if the directory that it names points back.
 */
#pragma once

#include "base/error.h"
#include "base/strlist.h"

#define cleanup_repo __attribute__((cleanup(repo_free)))

/* Absolute, and free of links. The last two differ only for a linked worktree. */
struct repo {
	char *top;
	char *git_dir;
	char *common_dir;
};

/* The checkout at `top`. ENOENT if there is none, and ENOTSUP for one that cannot be trusted. */
int repo_open(const char *top, struct repo *repo, struct error *err);
/* The same for the nearest one at or above `path`. */
int repo_find(const char *path, struct repo *repo, struct error *err);
void repo_free(struct repo *repo);

/* The git directory that `top`/.git is or names, trusted or not. Allocated. */
char *repo_git_dir(const char *top);
/* The common directory that `top`/.git leads to, trusted or not. Allocated. */
char *repo_follow(const char *top);
/* The path that a one-line file in `dir` gives after `prefix`, allocated, or NULL. */
char *repo_read_path(const char *dir, const char *file, const char *prefix);
/* Adds the values of a key, in any section, from a file in git's config syntax. */
void repo_read_values(const char *dir, const char *file, const char *key, struct strlist *values);
/* `path` as seen from `dir`, with links followed. Allocated. */
char *repo_join(const char *dir, const char *path);
/* Whether any file system could take a part of this path for ".git". */
bool repo_is_git_path(const char *path);
