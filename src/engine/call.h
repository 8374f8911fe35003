/* Runs an engine's command, always with the variables, context and namespace of the record. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "sandbox/record.h"

#define CALL_TIMEOUT_MS 60000

struct call {
	const struct engine *engine;
	const char *job;       /* Shown as progress if the command takes a while. */
	int input;             /* Used if above 0. */
	struct buffer *output; /* Without its last newline. May be NULL. */
	struct buffer *said;   /* The same for stderr. */
	int timeout_ms;        /* 0 for CALL_TIMEOUT_MS. */
};

/* A failure's message is the engine's name and its own words. */
int call_list(const struct call *call, const struct strlist *words, struct error *err);
/* The same, with words that end with NULL. */
int call_words(const struct call *call, struct error *err, ...) __attribute__((sentinel));
/* The same again, for `exec` in a container or pod. The words are the program's. */
int call_inside(const struct call *call, const char *object, struct error *err, ...)
	__attribute__((sentinel));
/* Starts the far end of a trunk, with `stream` as its stdin and stdout. */
int call_trunk(const struct sandbox *sandbox, int stream, int errors, pid_t *pid,
	       struct error *err);

/*
 * For a command's output. It is a file, since what an engine leaves running can keep a pipe open,
 * and has a fixed size, since a sandbox can write to it.
 */
int call_open_output(void);
/* What has been written, without its last newline. */
void call_read_output(int fd, struct buffer *text);

/* What the sandbox's things are called in the engine. Allocated. */
char *call_object(const struct sandbox *sandbox);
/* Adds the remedy for an engine that cannot be asked. Returns `result`. */
int call_explain(const struct engine *engine, int result, struct error *err);
