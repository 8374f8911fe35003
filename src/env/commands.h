/* What the `env` commands share. */
#pragma once

#include "cli/command.h"
#include "env/environment.h"

#define FLAGS_ENVIRONMENT                                                                          \
	{ "name", .value = "NAME", .help = "The sandbox's name, in place of the file's" },         \
		{ "env-arg", .value = "NAME=VALUE", .help = "Set one of the file's arguments" },   \
	{                                                                                          \
		"env-args-file", .value = "FILE", .help = "Read its arguments, one a line"         \
	}

#define ENV_PATHS_HELP                                                                             \
	"Each PATH is a file, or a folder with an sbxenv.yaml; later ones are laid over earlier "  \
	"ones.\nWithout any, it is ./sbxenv.yaml over ~/.sbxenv.yaml."

/* The first `path_count` operands name its files. */
int env_load_from(const struct args *args, size_t path_count, struct environment *environment,
		  struct error *err);
