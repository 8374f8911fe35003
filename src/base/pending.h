/*
 * Notes of work that a crash would leave half done. A note is a file with a list of texts, leased
 * by its writer; the next command finishes or undoes the work of each that has lost its lease.
 */
#pragma once

#include "base/error.h"
#include "base/strlist.h"

#define cleanup_pending __attribute__((cleanup(pending_end)))

/* Each kind ends with the version of its texts. One that is unknown is left alone. */
#define PENDING_APPLY "apply-1"
#define PENDING_DRAFTS "drafts-1"
#define PENDING_MOUNT "mount-1"
#define PENDING_PORTS "ports-1"
#define PENDING_SWEEP "sweep-1"

/* Zero-initialise it. */
struct pending {
	char *path;
	int fd;
};

/* Notes are kept in this directory, which must last. Without one, none can begin. */
void pending_init(const char *state);

int pending_begin(struct pending *note, const char *kind, struct error *err);
/* Adds texts, up to a NULL. */
int pending_add(const struct pending *note, struct error *err, ...) __attribute__((sentinel));
int pending_read(const struct pending *note, struct strlist *texts, struct error *err);
/* Leaves the work to the next command. */
void pending_leave(struct pending *note);
/* Removes the note, unless it has been left. */
void pending_end(struct pending *note);

/* Returns 0, or a negative errno to be asked again by the next command. */
typedef int pending_handler(const struct strlist *texts, struct error *err);
/* Lists the notes. Returns false if it cannot, or if they are another user's, not to be obeyed. */
bool pending_list(struct strlist *names);
/* Handles that note if it is of this kind, and abandoned. */
int pending_settle(const char *name, const char *kind, pending_handler *handler, struct error *err);

/* Notes a file that is about to be written and renamed, if it can. Begins the note if need be. */
void pending_add_draft(struct pending *note, const char *path);
pending_handler pending_remove_drafts;
