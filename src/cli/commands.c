/* The table of commands, and finding one in it. */
#include "cli/help.h"

#define COMMAND(name) extern const struct command cmd_##name;
#include "cli/commands.def"
#undef COMMAND

const struct command *const commands[] = {
#define COMMAND(name) &cmd_##name,
#include "cli/commands.def"
	NULL,
};

static const struct command *find_command(const char *group, const char *word)
{
	for (const struct command *const *command = commands; *command != NULL; command++) {
		const char *space = strrchr((*command)->name, ' ');
		cleanup_free char *its_group = xstrndup(
			(*command)->name, space != NULL ? (size_t)(space - (*command)->name) : 0);
		cleanup_strlist struct strlist names = { 0 };

		if (!streq(its_group, group))
			continue;
		strlist_add(&names, space != NULL ? space + 1 : (*command)->name);
		strlist_split(&names, (*command)->aliases != NULL ? (*command)->aliases : "", " ");
		if (strlist_contains(&names, word))
			return *command;
	}
	return NULL;
}

const struct command *command_take(int *argc, char **argv, struct buffer *group)
{
	const struct command *found = NULL;

	for (int at = 1; at < *argc;) {
		const struct command *command = find_command(
			buffer_string(group), streq(argv[at], "--version") ? "version" : argv[at]);
		cleanup_free char *longer = xprintf("%s%s%s", buffer_string(group),
						    group->size > 0 ? " " : "", argv[at]);

		if (command == NULL && found == NULL && argv[at][0] == '-') {
			at++;
			continue;
		}
		if (command == NULL && (argv[at][0] == '\0' || !help_is_group(longer)))
			break;
		found = command;
		buffer_clear(group);
		buffer_add_string(group, command != NULL ? command->name : longer);
		memmove(&argv[at], &argv[at + 1], (size_t)(--*argc - at + 1) * sizeof(char *));
	}
	return found;
}
