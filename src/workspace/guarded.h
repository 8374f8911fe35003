/*
 * The paths in direct mounts that a sandbox must not change: those of its record, and those from
 * which the host's git takes programs to run, and which `git diff` would not show.
 */
#pragma once

#include "sandbox/record.h"
#include "workspace/audit.h"

#define GUARDED_MAX_DIRECTORIES 2048
#define cleanup_guarded __attribute__((cleanup(guarded_free)))

/* All are host paths. */
struct guarded {
	struct strlist read_only;
	struct strlist watched; /* Directories in which a change calls for another look. */
	/* Mounts that had no repository at the first look. One made since is the sandbox's own. */
	struct strlist plain;
	struct strlist mounts;             /* Those that have had their first look. */
	struct strlist configs, hook_dirs; /* What the audit covers. */
	struct audit audit;
	bool is_partial;    /* A limit was met, and reported. */
	json_t *submodules; /* By index, with its time, since reading a large one is slow. */
};

/* Looks afresh. What was planted, and cannot be prevented, is removed and reported. */
void guarded_find(const struct sandbox *sandbox, struct guarded *guarded);
/* Undoes and reports what the repositories have gained since their first look, in spite of the
 * guard. */
void guarded_audit(const char *name, struct guarded *guarded);
void guarded_free(struct guarded *guarded);
/* Whether the mount shows the host's own files, for writing. */
bool guarded_is_direct(const struct sandbox *sandbox, size_t index);
