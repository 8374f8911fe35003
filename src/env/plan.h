/*
 * Planning: from an environment to a list of its effects, with all that applying them needs.
 * Nothing is read from the user's files after this, so what is shown is what runs.
 */
#pragma once

#include "cli/kits.h"
#include "env/environment.h"

#define cleanup_env_plan __attribute__((cleanup(env_plan_free)))

enum env_effect {
	ENV_FIXED = 1,   /* It is settled at creation. */
	ENV_FOLLOWS = 2, /* It follows from other effects at creation, and is not remembered. */
	ENV_RUNS = 4,    /* It runs on the host, now. */
	ENV_SKIPPED = 8, /* --skip-host-commands leaves it out. */
	ENV_SERVES = 16, /* It runs on the host, whenever the sandbox asks. */
	ENV_DESTROYS = 32,
};

struct env_request {
	const struct environment *environment;
	bool creating;
	bool post_create; /* Those commands have yet to run. */
	bool may_adopt;
	bool removing;
	bool prune_bindings;
	bool skip_commands;
	bool clone;
	bool cloud;
	const char *network; /* The flag's value, or NULL. */
	/* The `initialize` commands have run, so nothing may be missing, and kits are fetched. */
	bool initialized;
	struct strlist kit_arguments;
};

struct env_plan {
	struct env_request *request;
	json_t *effects; /* {KEY: {"text": TEXT, "flags": enum env_effect}}, in order. */
	struct strlist warnings;
	json_t *helpers; /* [{"key": KEY, "words": [WORD…], "dir": DIR}]: what runs on the host. */

	/* For creation. */
	struct sandbox sandbox;
	struct args flags;
	struct kits kits;
	bool awaits_kits; /* One has yet to be fetched or made, so none has been read. */

	json_t *servers; /* As in sandbox/mcp.h. */
	struct strlist rules;
};

int env_plan_make(struct env_request *request, struct env_plan *plan, struct error *err);
void env_plan_free(struct env_plan *plan);

/* For the parts of a plan. */
void env_plan_add(struct env_plan *plan, unsigned flags, const char *key, const char *format, ...)
	PRINTF_LIKE(4, 5);
/* Whether a command that has yet to run could make a missing file. */
bool env_plan_may_wait(const struct env_plan *plan);
/* An array of strings as a shell would take them, allocated. */
char *env_shell_words(const json_t *words);
