#include "cli/exec.h"

#include "cli/attach.h"
#include "sandbox/record.h"

/* There is one group for each user, so a :GROUP adds nothing. */
static void run_as(const char *user, struct strlist *arguments)
{
	cleanup_free char *name = user != NULL ? xstrndup(user, strcspn(user, ":")) : NULL;

	if (name == NULL || streq(name, "agent"))
		return;
	strlist_add(arguments, INIT_SUDO);
	strlist_take(arguments, xprintf("--user=%s", name));
	strlist_add(arguments, "--");
}

static int run(const struct args *args, struct error *err)
{
	const struct strlist *operands = &args->operands;
	const char *workdir = args_value(args, "workdir");
	cleanup_sandbox struct sandbox sandbox = { 0 };
	struct spawn_request spawn = {
		.program = INIT_RUN_ARGV,
		.directory = workdir != NULL ? workdir : ".",
		.pty = args_has(args, "tty"),
	};
	size_t first = streq(operands->items[1], "--") ? 2 : 1;
	int result;

	if (first == operands->count) {
		error_set(err, EINVAL, "the command is missing");
		return args_misuse(args->command, err);
	}
	run_as(args_value(args, "user"), &spawn.arguments);
	for (size_t i = first; i < operands->count; i++)
		strlist_add(&spawn.arguments, operands->items[i]);
	if ((result = sandbox_load(operands->items[0], &sandbox, err)) == 0 &&
	    (result = variables_from_args(args, &spawn.env, err)) == 0)
		result = attach_run(sandbox.name, &spawn, args_has(args, "interactive"), err);
	spawn_request_free(&spawn);
	return result;
}

const struct command cmd_exec = {
	.name = "exec",
	.usage = "[-i] [-t] [-w DIR] [-e NAME=VALUE] NAME COMMAND...",
	.summary = "Run a command in a sandbox",
	.details =
		"It starts in the workspace, with no shell around it. The exit status is the "
		"command's:\n"
		"125 if sbx could not run it, 126 if it is not executable, 127 if it is missing.",
	.example = "sbx exec -it demo bash",
	.flags =
		(const struct flag[]){
			FLAGS_EXEC,
			{ 0 },
		},
	.min_operands = 2,
	.max_operands = ANY_NUMBER,
	.operands_end_flags = true,
	.takes_sandbox = true,
	.failure_status = 125,
	.run = run,
};
