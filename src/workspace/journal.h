/*
 * What `apply` does to the host's files. Each deed is noted before it is done, so that a failure,
 * or after a crash the next command, can undo all. What is replaced waits in a folder among them.
 */
#pragma once

#include <sys/stat.h>

#include "base/pending.h"

#define cleanup_journal __attribute__((cleanup(journal_free)))

struct journal {
	struct pending note;
	int host;
	int folder;
	struct stat top; /* Of `host`. */
	size_t serial;
};

/* `host` is the directory at `path`, and stays the caller's. */
int journal_open(struct journal *journal, int host, const char *path, struct error *err);
/* Waits until the folder and the note would outlast a power cut. */
int journal_sync(const struct journal *journal, struct error *err);
/* Keeps every deed if `result` is 0, and otherwise undoes them. Returns the outcome. */
int journal_close(struct journal *journal, int result, struct error *err);
void journal_free(struct journal *journal);

/* These return -1 and set errno. `parent` is the directory of `path`. */
int journal_take_away(struct journal *journal, int parent, const char *path);
/* Moves the folder's file `name` there. */
int journal_put(struct journal *journal, const char *name, int parent, const char *path);
int journal_make_directory(struct journal *journal, int parent, const char *path);
int journal_remove_directory(struct journal *journal, int parent, const char *path);

/* For PENDING_APPLY. */
pending_handler journal_recover;
