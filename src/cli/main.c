/* sbx: the command line, and the ProxyCommand. It links little, since ssh waits for it to load. */
#include <signal.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/process.h"
#include "base/progress.h"
#include "cli/help.h"
#include "config/dirs.h"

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

static int run(const struct command *command, int argc, char **argv, bool wants_help,
	       struct error *err)
{
	struct args args;
	int result = args_parse(command, argc, argv, &args, err);

	if (wants_help || (result == 0 && args_has(&args, "help"))) {
		help_command(command);
		result = 0;
	} else if (result == 0) {
		result = dirs_init(args_value(&args, "config-dir"), args_value(&args, "state-dir"),
				   err);
		if (result == 0)
			result = command->run(&args, err);
	}
	args_free(&args);
	return result;
}

static int run_group(const char *group, int argc, char **argv, struct error *err)
{
	for (int at = 1; at < argc; at++)
		if (!streq(argv[at], "--help") && !streq(argv[at], "-h"))
			return help_unknown(group, argv[at], err);
	help_group(group);
	return 0;
}

int main(int argc, char **argv)
{
	cleanup_buffer struct buffer group = { 0 };
	bool wants_help = argc > 1 && streq(argv[1], "help");
	const struct command *command;
	struct error err;
	int result;

	process_fill_stdio();
	/* A starter that ignores this would leave us no child to wait for. */
	signal(SIGCHLD, SIG_DFL);
	progress_set_sink(PROGRESS_TERMINAL);
	argc -= wants_help;
	argv += wants_help;
	command = command_take(&argc, argv, &group);
	result = command != NULL ? run(command, argc, argv, wants_help, &err)
				 : run_group(buffer_string(&group), argc, argv, &err);
	if ((fflush(stdout) != 0 || ferror(stdout)) && result >= 0)
		result = error_errno(&err, "cannot write the result");
	if (result >= 0)
		return result;
	error_print("error", &err);
	return command != NULL && command->failure_status != 0 ? command->failure_status : 1;
}
