#include "cli/help.h"

#include <stdio.h>

#include "base/text.h"
#include "cli/output.h"

/* Commands of Docker's sbx that we lack, and what to do instead. */
static const struct {
	const char *name, *refusal;
} absent_commands[] = {
	{ "tui", "use sbx ls, and sbx events --follow" },
	{ "skills", "create the sandbox with --skills readonly" },
	{ "kit", "give --kit to sbx create or sbx run" },
	{ "mcp", "list the servers under mcp in an sbxenv.yaml" },
	{ "template inspect", "use sbx template ls --json" },
	{ "daemon log-level", "the log has one level; see sbx daemon logs and sbx events" },
	{ "policy approval", "sbx policy log shows the command that allows each refusal" },
	{ "policy inspect", "use sbx policy ls --json" },
	{ "policy refresh", "a change is in force at once" },
	{ "policy reset", "use sbx policy init for the preset, and sbx policy rm for your rules" },
	{ "secret import", "pipe each value to sbx secret set" },
};

static void add_flag_rows(struct table *table, const struct flag *flags)
{
	for (; flags != NULL && flags->name != NULL; flags++) {
		char letter[] = { '-', flags->letter, ',', '\0' };
		cleanup_free char *spelling = xprintf(
			"  %3s --%s%s%s", flags->letter != '\0' ? letter : "", flags->name,
			flags->value != NULL ? " " : "", flags->value != NULL ? flags->value : "");

		if (flags->help != NULL)
			table_add(table, spelling, flags->help, NULL);
	}
}

void help_command(const struct command *command)
{
	struct table flags = { 0 };

	printf("Usage: sbx %s %s\n\n%s.\n", command->name, command->usage, command->summary);
	if (command->details != NULL)
		printf("%s\n", command->details);
	if (command->aliases != NULL)
		printf("\nAliases: %s\n", command->aliases);
	printf("\nFlags:\n");
	add_flag_rows(&flags, command->flags);
	add_flag_rows(&flags, global_flags);
	table_print(&flags);
	printf("\nExample:\n  %s\n", command->example);
}

/* What follows the group in the command's name, or NULL if it is in another. */
static const char *within(const struct command *command, const char *group)
{
	const char *rest = text_after(command->name, group);

	if (group[0] == '\0' || rest == NULL)
		return rest;
	return rest[0] == ' ' ? rest + 1 : NULL;
}

bool help_is_group(const char *words)
{
	for (const struct command *const *command = commands; *command != NULL; command++)
		if (within(*command, words) != NULL)
			return true;
	return false;
}

void help_group(const char *group)
{
	struct table table = { 0 };
	const char *example = NULL;

	printf("Usage: sbx %s%sCOMMAND [FLAGS]\n\n", group, group[0] != '\0' ? " " : "");
	if (group[0] == '\0')
		printf("Sandboxes that ssh, sftp and editors reach as NAME.sbx.\n\n");
	printf("Commands:\n");
	for (const struct command *const *command = commands; *command != NULL; command++) {
		cleanup_free char *name = xprintf("  %s", (*command)->name);

		if (within(*command, group) == NULL)
			continue;
		table_add(&table, name, (*command)->summary, NULL);
		example = example != NULL ? example : (*command)->example;
	}
	table_print(&table);
	printf("\nExample:\n  %s\n\nEvery command has --help.\n", example != NULL ? example : "");
}

void help_next_words(const char *group, struct strlist *words)
{
	for (const struct command *const *command = commands; *command != NULL; command++) {
		const char *rest = within(*command, group);

		if (rest != NULL)
			strlist_take(words, xstrndup(rest, strcspn(rest, " ")));
	}
}

int help_unknown(const char *group, const char *word, struct error *err)
{
	const char *space = group[0] != '\0' ? " " : "";
	cleanup_strlist struct strlist words = { 0 };
	cleanup_free char *name = xprintf("%s%s%s", group, space, word);
	const char *nearest;

	for (size_t i = 0; i < ARRAY_SIZE(absent_commands); i++)
		if (streq(name, absent_commands[i].name))
			return error_remedy(
				err, error_set(err, ENOTSUP, "sbx %s is not supported", name), "%s",
				absent_commands[i].refusal);
	help_next_words(group, &words);
	nearest = strlist_nearest(&words, word);
	error_set(err, EINVAL, "unknown command '%s%s%.80s'", group, space, word);
	if (nearest != NULL)
		return error_remedy(err, -EINVAL, "did you mean: sbx %s%s%s", group, space,
				    nearest);
	return error_remedy(err, -EINVAL, "see: sbx %s%s--help", group, space);
}
