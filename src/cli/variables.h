/* NAME=VALUE items from flags and files: variables, and the arguments of kits and environments. */
#pragma once

#include "cli/command.h"

#define FLAGS_VARIABLES                                                                            \
	{ "env", 'e', "NAME[=VALUE]", .help = "Set a variable; a bare NAME copies ours" },         \
	{                                                                                          \
		"env-file", .value = "FILE", .help = "Read variables from a file, one a line"      \
	}

/* Adds NAME=VALUE items, of which the last counts: files in order, then -e. */
int variables_from_args(const struct args *args, struct strlist *env, struct error *err);
/* The same for --SCOPE-args-file and --SCOPE-arg. */
int variables_arguments(const struct args *args, const char *scope, struct strlist *items,
			struct error *err);
bool variables_is_name(const char *text);
