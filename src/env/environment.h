/* Loading: from sbxenv.yaml files and arguments to one checked description. It changes nothing. */
#pragma once

#include "base/strlist.h"
#include "spec/spec.h"

#define ENVIRONMENT_FILE "sbxenv.yaml"
#define cleanup_environment __attribute__((cleanup(environment_free)))

struct environment {
	/*
	 * Merged, with arguments filled in. Host paths are absolute, and `workspace` and each of
	 * `kits` are in their long form.
	 */
	json_t *spec;
	struct strlist files; /* In order. Free of links, but for their last part. */
	size_t own_file; /* The index of the project's first: 1 if the user's own is under it. */
	char *dir;       /* The project's. */
	char *name;      /* The sandbox's. */
};

/* Without `paths`, it is the current directory's over the user's own. `name` may be NULL. */
int environment_load(const struct strlist *paths, const struct strlist *arguments, const char *name,
		     struct environment *environment, struct error *err);
void environment_free(struct environment *environment);
/* Hides the secrets that are written out in it. */
void environment_mask(struct environment *environment);
