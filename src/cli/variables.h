/* The variables that -e and --env-file give. */
#pragma once

#include "cli/command.h"

#define FLAGS_VARIABLES                                                                            \
	{ "env", 'e', "NAME[=VALUE]", .help = "Set a variable; a bare NAME copies ours" },         \
	{                                                                                          \
		"env-file", .value = "FILE", .help = "Read variables from a file, one a line"      \
	}

/* Adds NAME=VALUE items, of which the last counts: files in order, then -e. */
int variables_from_args(const struct args *args, struct strlist *env, struct error *err);
