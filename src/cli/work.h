/* A sandbox's workspace, at its creation and at its removal. */
#pragma once

#include "cli/command.h"
#include "sandbox/record.h"
#include "sandbox/scratch.h"

/* From --clone and --strategy. */
int work_strategy(const struct args *args, enum strategy *strategy, struct error *err);
/* Adds a mount for each linked worktree's repository. work_prepare() does so too. */
void work_lend_repositories(struct sandbox *sandbox);
/* Before the record is stored. A private workspace is made in `draft`. */
int work_prepare(const struct args *args, struct sandbox *sandbox, struct scratch *draft,
		 struct error *err);

/* Fails with ENOTEMPTY, and lists it, if there is work that removal would lose. */
int work_check(const struct sandbox *sandbox, struct error *err);
/*
 * For a stopped sandbox that is about to go: checks in the same way unless forced, and saves
 * commits. Returns 1 if the workspace has to stay, since that failed.
 */
int work_release(const struct sandbox *sandbox, bool force, struct error *err);
/*
 * The same for a pod's clone, which can be asked only while it runs. The remote stays. Returns 1 if
 * nothing could be saved and `force` lets it go all the same, which it never does for `run --rm`.
 */
int work_release_pod(const struct sandbox *sandbox, bool force, struct error *err);
/* With what was fetched from it. */
void work_remove_remote(const struct sandbox *sandbox);

/* Warns of what the guard of git has undone. */
void work_show_reports(const char *name);
/* The first few of some lines, indented, on stderr. */
void work_list(const struct strlist *lines);
