/*
 * Runs a verb of the sbx-git script in a throw-away sandbox, which has the host's /usr, no network,
 * and only the folders that it is shown. A repository's config can name programs, so a run that
 * reads a sandbox's repository is never shown the host's, and its output is untrusted.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/strlist.h"

#define GIT_SCRIPT "sbx-git"
/* For a run that does little, on a repository that could make it hang. */
#define GIT_QUERY_TIMEOUT_MS 60000
/* Where the parts of a private workspace show, in these sandboxes and in its own. */
#define GIT_OWN_DIR "/run/sandbox"

/* Zero-initialise it. Running it releases it. */
struct git {
	struct strlist views;       /* Triples for sbx-launch: how, source and target. */
	const struct buffer *input; /* NULL for none. */
	struct buffer *output;      /* NULL for none. */
	int input_fd, output_fd;    /* Used in place of those, if above 0. */
	size_t max_output;          /* 0 for 512 MiB. */
	int timeout_ms;             /* 0 for none. */
	const char *job;            /* Reported as progress. A signal that is held back ends it. */
};

/*
 * `how` is "ro", "rw", or "over" for an overlay's upper directory on what `target` shows. To write
 * the user's "repository", a run may finish when told to end, since a killed git leaves its locks.
 */
void git_show(struct git *git, const char *how, const char *source, const char *target);
/* The arguments end with NULL. ENOTSUP is for a kind of repository that cannot be cloned. */
int git_run(struct git *git, struct error *err, const char *verb, ...) __attribute__((sentinel));

/*
 * For a run that was started elsewhere: serves its pipes until the output ends or time is up.
 * `input` must not block, and is closed once all is sent. `said` gets the start of its errors.
 */
int git_exchange(const struct git *git, int *input, int output, int errors, struct buffer *said,
		 struct error *err);
/* The error for a status other than 0. */
int git_failure(int status, struct buffer *said, struct error *err);

/* How the host's git reaches this instance's clones, for a shell. Allocated. */
char *git_remote_command(void);
