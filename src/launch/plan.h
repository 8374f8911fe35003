/* The file system of a sandbox, as a list of steps. Making the list changes nothing. */
#pragma once

#include "sandbox/record.h"

/* The one user and group inside. */
#define AGENT_ID 1000

enum step_kind {
	STEP_BIND,       /* `source` is a host path, free of links. */
	STEP_FILESYSTEM, /* `source` is the type; `options` are separated by commas. */
	STEP_SYMLINK,    /* `source` is where the link leads. */
	STEP_FILE,       /* `source` is the text. */
	STEP_DIRECTORY,
};

enum step_flag {
	STEP_READ_ONLY = 1 << 0,
	STEP_DEVICE = 1 << 1,
	STEP_OPTIONAL = 1 << 2,  /* The sandbox starts without it if it fails. */
	STEP_WORKSPACE = 1 << 3, /* Under root, its owner's files appear as the agent's. */
};

struct step {
	enum step_kind kind;
	unsigned flags;
	char *source;
	char *target;
	const char *options;
	int tree; /* A bind's detached mount, once opened. */
	struct step *prev, *next;
};

struct plan {
	struct step *steps;
	struct strlist env;
};

void plan_sandbox(const struct sandbox *sandbox, struct plan *plan);
struct step *plan_add(struct plan *plan, enum step_kind kind, const char *source,
		      const char *target, unsigned flags);
void plan_free(struct plan *plan);
