/* From what the user types, pipes or commands to a sealed secret. */
#pragma once

#include <jansson.h>

#include "cli/command.h"

#define SECRET_INPUT_REFRESH "55m"
#define SECRET_INPUT_ON_DEMAND "on-demand"
#define NOT_IN_ARGUMENTS                                                                           \
	"other users can read arguments; type it at the prompt, pipe it, or use --command"
#define FLAGS_SECRET_INPUT                                                                         \
	{ "command", .value = "COMMAND",                                                           \
	  .help = "Run this on the host whenever the value is needed" },                           \
		{ "refresh", .value = "TIME",                                                      \
		  .help = "Keep its output this long: 30s, 55m (default) or 2h" },                 \
		{ "value-stdin" }, { "token", 't', .refusal = NOT_IN_ARGUMENTS },                  \
		{ "no-verify",                                                                     \
		  .refusal = "a command is always tried once; in sbxenv.yaml, set noVerify" },     \
		{ "show-error", .refusal = "run the command by hand to see its errors" },          \
		{ "value", .refusal = NOT_IN_ARGUMENTS },                                          \
	{                                                                                          \
		"ref", .refusal = "use --command, as in --command 'op read op://…'"              \
	}

/* Sets the members "sealed" and, for a command, "refresh". */
int secret_input_read(const struct args *args, json_t *secret, struct error *err);
/* The same from a value or, with `refresh`, from a command, which it does not run. */
int secret_input_seal(const char *plain, const char *refresh, json_t *secret, struct error *err);
/* Keeps an array of NAME=VALUE items for the later runs of a secret's command. */
int secret_input_inherit(const json_t *variables, json_t *secret, struct error *err);
