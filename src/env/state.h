/*
 * What is known of an environment's sandbox. It is kept in the sandbox's directory, and is written
 * only once creation has finished, so a sandbox without it is what an interruption left.
 */
#pragma once

#include "env/plan.h"

#define cleanup_env_state __attribute__((cleanup(env_state_free)))

struct env_state {
	struct sandbox sandbox; /* Its `id` is NULL if there is none. */
	bool is_complete;
	bool is_unclaimed;  /* No environment made the sandbox. */
	bool post_create;   /* Those commands have yet to succeed. */
	json_t *approved;   /* {KEY: TEXT}: the plan as it was last applied. */
	json_t *created;    /* The same, of what was settled at creation. */
	json_t *remembered; /* The same, of the commands that the user approved at a prompt. */
	json_t *announced;  /* The MCP servers that the agent has been told of. */
};

/* Fails with EEXIST, and leaves the state empty, if something else made that sandbox. */
int env_state_load(const struct environment *environment, struct env_state *state,
		   struct error *err);
int env_state_save(const char *name, const struct env_state *state, struct error *err);
void env_state_free(struct env_state *state);

/* Marks a sandbox's record as this environment's. */
void env_state_claim(const struct environment *environment, struct sandbox *sandbox);
/* Keeps other `env` commands from changing that sandbox while the returned descriptor is open. */
int env_state_lock(const char *name, struct error *err);
