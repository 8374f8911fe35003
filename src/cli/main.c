/* sbx: the command line, and the ProxyCommand. It links little, since ssh waits for it to load. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/process.h"
#include "base/progress.h"
#include "cli/help.h"
#include "cli/recover.h"
#include "config/dirs.h"

static int failure_status = 1;

static void give_up(const struct error *err)
{
	fflush(stdout);
	error_print("error", err);
	_exit(failure_status);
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
		if (result == 0 && !command->skips_recovery)
			recover();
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
	if (command != NULL && command->failure_status != 0)
		failure_status = command->failure_status;
	error_on_no_descriptors(give_up);
	result = command != NULL ? run(command, argc, argv, wants_help, &err)
				 : run_group(buffer_string(&group), argc, argv, &err);
	if ((fflush(stdout) != 0 || ferror(stdout)) && result >= 0)
		result = error_errno(&err, "cannot write the result");
	if (result >= 0)
		return result;
	error_print("error", &err);
	return failure_status;
}
