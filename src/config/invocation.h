/* How one of our programs runs another: same instance, and nothing else of its environment. */
#pragma once

#include "base/message.h"
#include "base/process.h"

#define cleanup_invocation __attribute__((cleanup(invocation_free)))

struct invocation {
	struct strlist argv; /* Add the program's own arguments. */
	struct strlist env;
};

struct invocation invocation_of(const char *program);
/* For a helper in a session of its own. */
struct process_options invocation_options(const struct invocation *invocation, int stderr_fd);
/* Runs such a helper with the daemon's log as its stderr. `done` may be NULL. */
int invocation_run_detached(const struct invocation *invocation, struct message *done,
			    struct error *err);
/* The daemon's log, opened for a program's stderr, or -1. */
int invocation_open_log(void);
void invocation_free(struct invocation *invocation);

/* In the program that was run: sets the directories, and leaves only its own arguments. */
int invocation_accept(int *argc, char ***argv, struct error *err);
