/*
 * What a sandbox has changed in its private workspace, and has not yet applied.
 *
 * Each path has three versions: the sandbox's, the host's, and the base that both started from,
 * which is the one last applied, if any. Where no base is stored, times tell whether the host's
 * file still is it.
 */
#pragma once

#include <uthash.h>

#include "workspace/census.h"
#include "workspace/copy.h"
#include "workspace/entry.h"
#include "workspace/private.h"

#define cleanup_changes __attribute__((cleanup(changes_free)))
#define CHANGES_NONE                                                                               \
	{                                                                                          \
		.stage = SCRATCH_NONE, .lock = -1, .work = -1, .host = -1, .base = -1,             \
		.applied = -1                                                                      \
	}

struct change {
	char *path;
	struct entry ours, host, base; /* `ours` is the sandbox's. */
	bool conflicts;
	size_t applied;   /* Its number among the versions that were applied, from 1; or 0. */
	char name[24];    /* That number, as the name of its file. */
	struct stamp was; /* For copy: the host's file that was copied. */
	UT_hash_handle hh;
};

struct changes {
	const struct sandbox *sandbox;
	const struct strlist *only; /* Paths from the top. Empty or NULL for all. */
	struct origin origin;
	char *git_store;             /* Where in the workspace the host's .git leads, or NULL. */
	struct change *all;          /* Sorted by path. */
	struct strlist repositories; /* Paths that spell .git, which are never applied. */
	struct strlist built;        /* New build folders that were left out. */
	struct strlist applied_paths;
	struct census census; /* For cow, once it is needed. */
	struct scratch stage;
	int lock, work, host, base, applied;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `change` is declared here. */
#define changes_foreach(change, changes)                                                           \
	for (struct change *change = (changes)->all; (change) != NULL; (change) = (change)->hh.next)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Until they are freed, no other command looks for this sandbox's changes. */
int changes_find(const struct sandbox *sandbox, const struct strlist *only, struct changes *changes,
		 struct error *err);
/* "added", "modified" or "deleted". */
const char *changes_kind(const struct change *change);
/* Before the host is written: notes what later conflicts will be judged by. */
int changes_prepare_apply(const struct changes *changes, struct error *err);
/* Makes a file in the stage the base of a change that has been applied, or none for NULL. */
int changes_note_applied(struct changes *changes, struct change *change, const char *staged,
			 struct error *err);
int changes_save_applied(const struct changes *changes, struct error *err);
/* Writes what git prints for them to a pipe or file. */
int changes_print(struct changes *changes, const char *option, int output, struct error *err);
void changes_free(struct changes *changes);
