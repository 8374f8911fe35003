/* The work that would go with a private workspace. */
#pragma once

#include "workspace/git.h"
#include "workspace/private.h"

/* Runs a verb of sbx-git on a pod's clone. The functions below use it only for such a sandbox. */
typedef int pod_git(const struct sandbox *sandbox, const struct git *git, const char *verb,
		    struct error *err);

/* Adds a line for each thing: commits that the host lacks, stashes, and changes never applied. */
int unsaved_find_commits(const struct sandbox *sandbox, pod_git *in_pod, struct strlist *lines,
			 struct error *err);
int unsaved_find_files(const struct sandbox *sandbox, pod_git *in_pod, struct strlist *lines,
		       struct error *err);

/* Puts the commits that only the sandbox or its remote keeps under refs/sandboxes/NAME. */
int unsaved_keep_commits(const struct sandbox *sandbox, pod_git *in_pod, struct strlist *refs,
			 struct error *err);
int unsaved_remove_remote(const struct sandbox *sandbox, struct error *err);
