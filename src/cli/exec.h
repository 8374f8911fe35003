/* What `env exec` shares with `exec`. */
#pragma once

#include "cli/variables.h"

#define FLAGS_EXEC                                                                                 \
	{ "interactive", 'i', .help = "Pass our standard input on" },                              \
		{ "tty", 't', .help = "Give the command a terminal" },                             \
		{ "workdir", 'w', "DIR",                                                           \
		  .help = "Start here; a relative path is in the workspace" },                     \
		FLAGS_VARIABLES,                                                                   \
		{ "user", 'u', "USER", .help = "Run as this user, as sudo -u does" },              \
		{ "detach", 'd',                                                                   \
		  .refusal = "start it in the background inside: sbx exec NAME setsid -f "         \
			     "sh -c 'COMMAND >log 2>&1'" },                                        \
		{ "detach-keys",                                                                   \
		  .refusal = "run tmux in the sandbox to leave a program and come back" },         \
	{                                                                                          \
		"privileged", .refusal = "a sandbox never has the host's privileges"               \
	}

extern const struct command cmd_exec;
