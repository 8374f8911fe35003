/* The work that would go with a private workspace. */
#pragma once

#include "workspace/private.h"

/* Adds a line for each thing: commits that the host lacks, stashes, and changes never applied. */
int unsaved_find_commits(const struct sandbox *sandbox, struct strlist *lines, struct error *err);
int unsaved_find_files(const struct sandbox *sandbox, struct strlist *lines, struct error *err);

/* Puts the commits that only the sandbox or its remote keeps under refs/sandboxes/NAME. */
int unsaved_keep_commits(const struct sandbox *sandbox, struct strlist *refs, struct error *err);
int unsaved_remove_remote(const struct sandbox *sandbox, struct error *err);
