/* A spec's `args`, and the ${{ SCOPE.args.NAME }} that stand for them. */
#pragma once

#include "base/strlist.h"
#include "spec/schema.h"

#define ARGUMENTS_RULES                                                                            \
	{ ".args.*:", &arguments_name }, { ".args.*.default" },                                    \
		{ ".args.*.required", &spec_boolean }, { ".args.*.description" },                  \
		{ ".args.*.enum[]" },                                                              \
	{                                                                                          \
		".args.*.pattern"                                                                  \
	}

extern const struct spec_type arguments_name;

struct arguments {
	const char *scope; /* "kit" or "env". */
	json_t *given;     /* By NAME or OWNER.NAME. */
	json_t *unused;    /* Those of them that no spec has taken yet. */
};

/* From NAME=VALUE items, of which the last counts. */
int arguments_open(struct arguments *arguments, const char *scope, const struct strlist *items,
		   struct error *err);
void arguments_close(struct arguments *arguments);
#define cleanup_arguments __attribute__((cleanup(arguments_close)))

/* Sets "args.NAME" in `values` for each that is declared. `owner` may be NULL. */
int arguments_choose(struct arguments *arguments, json_t *declared, const char *owner,
		     json_t *values, struct error *err);
/* Fails if one was given that nothing declares. */
int arguments_check_used(const struct arguments *arguments, struct error *err);
/* Replaces each ${{ SCOPE.KEY }} in the spec's values, once. $${{ stands for ${{. */
int arguments_expand(const struct arguments *arguments, json_t *spec, const json_t *values,
		     struct error *err);
