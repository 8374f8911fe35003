/* Commands are data: one entry drives dispatch, option parsing and help. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/strlist.h"

#define ANY_NUMBER (-1)

struct flag { /* NOLINT(clang-analyzer-optin.performance.Padding): tables give these in order. */
	const char *name;
	char letter;
	const char *value;   /* Its placeholder in the help. NULL if the flag takes none. */
	const char *help;    /* NULL hides the flag. */
	const char *refusal; /* For a flag of Docker's sbx that we lack: what to do instead. */
	bool may_have_value; /* Without a `value`: it also takes --NAME=VALUE. */
};

/* For commands that other programs run. */
#define FLAGS_INSTANCE                                                                             \
	{ "config-dir", .value = "DIR",                                                            \
	  .help = "The settings' directory, whatever the environment says" },                      \
	{                                                                                          \
		"state-dir", .value = "DIR", .help = "The state directory, likewise"               \
	}
#define FLAG_FORCE(text)                                                                           \
	{                                                                                          \
		"force", 'f', .help = (text)                                                       \
	}
/* What Docker's sbx once called --force and --detach. */
#define FLAG_OLD_FORCE(name)                                                                       \
	{                                                                                          \
		(name), 'y', .refusal = "use --force"                                              \
	}
#define FLAG_OLD_DETACH                                                                            \
	{                                                                                          \
		"detached", .refusal = "use --detach"                                              \
	}
#define FLAGS_FORMAT                                                                               \
	{ "json", .help = "The same as --format json" },                                           \
	{                                                                                          \
		"format", .value = "FORMAT", .help = "table or json"                               \
	}

struct args {
	const struct command *command;
	struct strlist operands;
	size_t dashes_at;          /* How many operands came before "--"; SIZE_MAX without it. */
	struct strlist flag_names; /* In the order given, with the value at the same index. */
	struct strlist flag_values;
};

struct command {
	const char *name;    /* One or more words. */
	const char *aliases; /* For the last word, separated by spaces. */
	const char *usage;
	const char *summary;
	const char *details;
	const char *example;
	const struct flag *flags; /* Ends with an empty entry. */
	int min_operands, max_operands;
	bool operands_end_flags; /* What follows the first operand belongs to another program. */
	bool takes_sandbox;      /* Its operands name sandboxes, for completion. */
	bool skips_recovery;     /* Another program waits for it, and it changes nothing. */
	int failure_status;      /* 1 unless set. */
	/* Returns an exit status, or a negative errno with `err` filled in. */
	int (*run)(const struct args *args, struct error *err);
};

/* Ends with NULL. */
extern const struct command *const commands[];
extern const struct flag global_flags[];

/* Takes the words of a command, or of a group of them, out of argv. Flags may come first. */
const struct command *command_take(int *argc, char **argv, struct buffer *group);
/* argv[0] is ignored. */
int args_parse(const struct command *command, int argc, char **argv, struct args *args,
	       struct error *err);
bool args_has(const struct args *args, const char *flag);
/* The last value given, or NULL. */
const char *args_value(const struct args *args, const char *flag);
void args_values(const struct args *args, const char *flag, struct strlist *values);
/* The same for a flag whose values are lists, separated by commas or spaces. */
void args_items(const struct args *args, const char *flag, struct strlist *items);
/* Adds where to find the command's help, and returns -EINVAL. */
int args_misuse(const struct command *command, struct error *err);
/* Adds a flag as if it had been given, unless `value` is NULL. */
void args_add(struct args *args, const char *name, const char *prefix, const char *value);
void args_free(struct args *args);
