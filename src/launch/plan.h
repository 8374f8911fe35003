/* The file system and environment of a sandbox, as a list of steps. Listing changes nothing. */
#pragma once

#include "sandbox/record.h"

enum step_kind {
	STEP_BIND,       /* `source` is a host path, free of links. */
	STEP_FILESYSTEM, /* `source` is the type; `options` are separated by commas. */
	STEP_OVERLAY,    /* `source` is the sandbox's layer, over `lowers`. */
	STEP_SYMLINK,    /* `source` is where the link leads. */
	STEP_FILE,       /* `source` is the text, unless the sandbox has the file already. */
	STEP_COPY,       /* `source` is a host file. */
	STEP_DIRECTORY,
	STEP_PIN, /* Mounts its target, if that exists, on itself, so that it cannot be renamed. */
};

enum step_flag {
	STEP_READ_ONLY = 1 << 0,
	STEP_DEVICE = 1 << 1,
	STEP_OPTIONAL = 1 << 2,    /* The sandbox starts without it if it fails. */
	STEP_MAP_OWNER = 1 << 3,   /* Under root, its owner's files appear as the agent's. */
	STEP_OVER_TARGET = 1 << 4, /* An overlay whose lowest layer is what its target shows. */
	STEP_MASK = 1 << 5,        /* Its target is never made, and need not exist. */
	STEP_OWN_LAYER =
		1 << 6, /* An overlay whose layer exists. If read-only, that is its `upper`. */
};

#define STEP_MAX_LOWERS 2

struct step {
	enum step_kind kind;
	unsigned flags;
	char *source;
	char *target;
	const char *options;
	struct strlist lowers; /* Host paths, the highest first. A missing one is left out. */
	int fd;                /* Once opened: a bind's detached mount, a layer, or a file. */
	int lower_fds[STEP_MAX_LOWERS];
	struct step *prev, *next;
};

/* The first step makes the root. */
struct plan {
	struct step *steps;
	struct strlist env;
	struct strlist tool_path; /* What lent toolchains add to PATH. */
};

struct step *plan_add(struct plan *plan, enum step_kind kind, const char *source,
		      const char *target, unsigned flags);
void plan_add_workspace(struct plan *plan, const struct workspace *workspace);
/* Where its workspaces show, and the overlays that come with them. */
void plan_list_workspaces(const struct sandbox *sandbox, const struct plan *plan,
			  struct strlist *targets);
/* Covers a file or directory with an empty one. */
void plan_add_mask(struct plan *plan, const char *name, const char *target, bool is_directory);
/* Sets a variable, replacing any earlier value. */
void plan_set_variable(struct plan *plan, const char *format, ...) PRINTF_LIKE(2, 3);
/* NULL if it is not set. */
const char *plan_variable(const struct plan *plan, const char *name);
void plan_free(struct plan *plan);

/* In the sandbox's directory: what a masked file shows. */
#define PLAN_EMPTY_FILE "empty"
