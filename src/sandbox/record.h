/*
 * What is stored about a sandbox. Each has a directory, sandboxes/NAME in lower case, which
 * appears and disappears by one rename.
 */
#pragma once

#include "base/error.h"
#include "base/strlist.h"

#define cleanup_sandbox __attribute__((cleanup(sandbox_free)))
#define SANDBOX_HOME "/home/agent"

struct workspace {
	char *source; /* On the host, free of links. */
	char *target;
	bool read_only;
};

struct sandbox {
	char *name;
	char *id;
	char *agent;
	char *created_at;
	struct workspace *workspaces;
	size_t workspace_count;
};

/* A file in the sandbox's directory, allocated. `name` has passed name_check(). */
char *sandbox_path(const char *name, const char *file);
/* Checks the name too. The error for a missing sandbox, ENOENT, says how to create it. */
int sandbox_load(const char *name, struct sandbox *sandbox, struct error *err);
int sandbox_not_found(const char *name, struct error *err);
/* Writes the record into `dir`. */
int sandbox_save(const struct sandbox *sandbox, const char *dir, struct error *err);
void sandbox_add_workspace(struct sandbox *sandbox, const char *source, const char *target,
			   bool read_only);
/* Where shells start. */
const char *sandbox_workdir(const struct sandbox *sandbox);
void sandbox_free(struct sandbox *sandbox);
