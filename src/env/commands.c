#include "env/commands.h"

#include <stdio.h>
#include <unistd.h>

#include "base/document.h"
#include "cli/exec.h"
#include "cli/manage.h"
#include "cli/output.h"
#include "env/apply.h"
#include "env/state.h"

#define STATUS_INTERRUPTED 130

#define FLAG_SKIP_COMMANDS                                                                         \
	{                                                                                          \
		"skip-host-commands", .help = "Run no lifecycle command, and disable MCP commands" \
	}
#define FLAGS_PLAN                                                                                 \
	FLAGS_ENVIRONMENT,                                                                         \
		{ "clone", .may_have_value = true,                                                 \
		  .help = "Work on a private clone; --clone=false overrides the file" },           \
		{ "network", .value = "NETWORK",                                                   \
		  .help = "With --cloud: proxy (default), or cluster, which has no policy" },      \
		{ "kit-arg", .value = "NAME=VALUE", .help = "Set a kit's argument" },              \
		{ "kit-args-file", .value = "FILE", .help = "Read kits' arguments, one a line" },  \
		FLAG_SKIP_COMMANDS
#define FLAGS_APPLY                                                                                \
	FLAGS_PLAN, FLAG_FORCE("Approve the plan without being asked"),                            \
		FLAG_OLD_FORCE("auto-approve")

extern const struct command cmd_run;

int env_load_from(const struct args *args, size_t path_count, struct environment *environment,
		  struct error *err)
{
	cleanup_strlist struct strlist paths = { 0 };
	cleanup_strlist struct strlist given = { 0 };
	int result = variables_arguments(args, "env", &given, err);

	for (size_t i = 0; i < path_count; i++)
		strlist_add(&paths, args->operands.items[i]);
	return result < 0 ? result
			  : environment_load(&paths, &given, args_value(args, "name"), environment,
					     err);
}

typedef int env_action(const struct args *args, struct env_request *request, struct error *err);

static int act(const struct args *args, size_t path_count, env_action *action, struct error *err)
{
	cleanup_environment struct environment environment = { 0 };
	struct env_request request = { &environment,
				       .skip_commands = args_has(args, "skip-host-commands"),
				       .cloud = args_has(args, "cloud"),
				       .network = args_value(args, "network"),
				       .prune_bindings = args_has(args, "prune-bindings") };
	const char *clone = args_value(args, "clone");
	int result = env_load_from(args, path_count, &environment, err);

	request.clone = clone != NULL || spec_is_true(environment.spec, "workspace.clone");
	if (result == 0 && clone != NULL && clone[0] != '\0' &&
	    !spec_to_bool(clone, &request.clone))
		result = error_set(err, EINVAL, "--clone takes true or false, not '%s'", clone);
	if (result == 0 &&
	    (result = variables_arguments(args, "kit", &request.kit_arguments, err)) == 0)
		result = action(args, &request, err);
	strlist_free(&request.kit_arguments);
	if (result != -EINTR)
		return result;
	error_print("error", err);
	return STATUS_INTERRUPTED;
}

static int plan(const struct args *args, struct env_request *request, struct error *err)
{
	(void)args;
	return env_apply_preview(request, err);
}

static int create(const struct args *args, struct env_request *request, struct error *err)
{
	int is_new = env_apply(args, request, err);

	if (is_new < 0)
		return is_new;
	printf("Sandbox '%s' %s\n", request->environment->name, is_new ? "created" : "exists");
	fflush(stdout);
	manage_hint_ssh(request->environment->name);
	return 0;
}

static void add_command(const struct args *args, size_t first, struct strlist *operands)
{
	for (size_t i = first; i < args->operands.count; i++)
		strlist_add(operands, args->operands.items[i]);
}

/* As `sbx run --name NAME` does, or `sbx exec -it` for an entry point of the file's own. */
static int attach(const struct args *args, const struct environment *environment, struct error *err)
{
	const json_t *entrypoint = document_get(environment->spec, "entrypoint");
	struct args inner = { &cmd_run };
	int result;

	args_add(&inner, "name", "", environment->name);
	args_add(&inner, "detach", "", args_value(args, "detach"));
	if (!args_has(args, "detach") && json_array_size(entrypoint) > 0) {
		inner.command = &cmd_exec;
		args_add(&inner, "interactive", "", "");
		args_add(&inner, "tty", "",
			 isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) ? "" : NULL);
		strlist_add(&inner.operands, environment->name);
		document_to_strings(entrypoint, &inner.operands);
	}
	if (args->dashes_at < args->operands.count)
		add_command(args, args->dashes_at, &inner.operands);
	else if (!args_has(args, "detach"))
		document_to_strings(document_get(environment->spec, "cmd"), &inner.operands);
	result = inner.command->run(&inner, err);
	args_free(&inner);
	return result;
}

static bool can_ask(const struct args *args)
{
	return isatty(STDIN_FILENO) && !args_has(args, "no-input");
}

static int run(const struct args *args, struct env_request *request, struct error *err)
{
	int is_new;

	if (args_has(args, "detach") && args->dashes_at < args->operands.count)
		return error_set(err, EINVAL, "-d runs no command, and cannot be given one");
	request->may_adopt = can_ask(args) && !args_has(args, "force");
	is_new = env_apply(args, request, err);
	if (is_new > 0)
		manage_hint_ssh(request->environment->name);
	return is_new < 0 ? is_new : attach(args, request->environment, err);
}

static int execute(const struct args *args, struct env_request *request, struct error *err)
{
	const char *name = request->environment->name;
	cleanup_env_state struct env_state state = { 0 };
	cleanup_strlist struct strlist operands = { 0 };
	int result = env_state_load(request->environment, &state, err);

	if (result == 0 && !state.is_complete)
		result = can_ask(args) ? env_apply(args, request, err)
				       : error_remedy(err, sandbox_not_found(name, err),
						      "create it with: sbx env create");
	if (result < 0)
		return result;
	strlist_add(&operands, name);
	add_command(args, args->dashes_at, &operands);
	return cmd_exec.run(&(struct args){ args->command, operands, SIZE_MAX, args->flag_names,
					    args->flag_values },
			    err);
}

static int remove_it(const struct args *args, struct env_request *request, struct error *err)
{
	int existed = env_apply_removal(args, request, err);

	if (existed > 0)
		printf("Sandbox '%s' removed\n", request->environment->name);
	else if (existed == 0)
		output_note("There is no sandbox '%s' to remove", request->environment->name);
	return existed < 0 ? existed : 0;
}

static int run_plan(const struct args *args, struct error *err)
{
	return act(args, args->operands.count, plan, err);
}

static int run_create(const struct args *args, struct error *err)
{
	return act(args, args->operands.count, create, err);
}

static int run_run(const struct args *args, struct error *err)
{
	return act(args, size_min(args->dashes_at, args->operands.count), run, err);
}

static void put_first(const struct strlist *first, struct strlist *list)
{
	cleanup_strlist struct strlist rest = *list;

	*list = (struct strlist){ 0 };
	strlist_extend(list, first);
	strlist_extend(list, &rest);
}

/* Flags end at the first operand, unless a "--" shows that it was a path. */
static int run_exec(const struct args *args, struct error *err)
{
	struct command with_paths = *args->command;
	cleanup_strlist struct strlist argv = { 0 };
	struct args again;
	int result;

	with_paths.operands_end_flags = false;
	strlist_add(&argv, "sbx");
	if (args->dashes_at == 0 || !strlist_contains(&args->operands, "--"))
		strlist_add(&argv, "--");
	strlist_extend(&argv, &args->operands);
	result = args_parse(&with_paths, (int)argv.count, argv.items, &again, err);
	put_first(&args->flag_names, &again.flag_names);
	put_first(&args->flag_values, &again.flag_values);
	if (result == 0 && again.dashes_at >= again.operands.count) {
		error_set(err, EINVAL, "the command is missing");
		result = args_misuse(args->command, err);
	}
	if (result == 0)
		result = act(&again, again.dashes_at, execute, err);
	args_free(&again);
	return result;
}

static int run_rm(const struct args *args, struct error *err)
{
	return act(args, args->operands.count, remove_it, err);
}

const struct command cmd_env_plan = {
	.name = "env plan",
	.usage = "[FLAGS] [PATH...]",
	.summary = "Show what an environment would do outside its sandbox",
	.details = ENV_PATHS_HELP "\nIt changes and runs nothing.",
	.example = "sbx env plan . local.yaml",
	.flags = (const struct flag[]){ FLAGS_PLAN, { 0 } },
	.max_operands = ANY_NUMBER,
	.run = run_plan,
};

const struct command cmd_env_create = {
	.name = "env create",
	.usage = "[FLAGS] [PATH...]",
	.summary = "Create an environment's sandbox, once you approve its plan",
	.details = ENV_PATHS_HELP,
	.example = "sbx env create --env-arg port=8080",
	.flags = (const struct flag[]){ FLAGS_APPLY, { 0 } },
	.max_operands = ANY_NUMBER,
	.run = run_create,
};

const struct command cmd_env_run = {
	.name = "env run",
	.usage = "[FLAGS] [PATH...] [-- ARGUMENT...]",
	.summary = "Attach to an environment's agent, creating its sandbox if need be",
	.details = ENV_PATHS_HELP "\nThe ARGUMENTs are for the agent, in place of the file's cmd.",
	.example = "sbx env run",
	.flags =
		(const struct flag[]){ FLAGS_APPLY,
				       { "detach", 'd', .help = "Only start it, and print its id" },
				       FLAG_OLD_DETACH,
				       { 0 } },
	.max_operands = ANY_NUMBER,
	.run = run_run,
};

const struct command cmd_env_exec = {
	.name = "env exec",
	.usage = "[FLAGS] [[PATH...] --] COMMAND...",
	.summary = "Run a command in an environment's sandbox",
	.details =
		ENV_PATHS_HELP "\nIt applies no change, and its exit status is that of sbx exec.",
	.example = "sbx env exec -- make test",
	.flags = (const struct flag[]){ FLAGS_ENVIRONMENT, FLAGS_EXEC, { 0 } },
	.min_operands = 1,
	.max_operands = ANY_NUMBER,
	.operands_end_flags = true,
	.failure_status = 125,
	.run = run_exec,
};

const struct command cmd_env_rm = {
	.name = "env rm",
	.aliases = "remove delete",
	.usage = "[FLAGS] [PATH...]",
	.summary = "Remove an environment's sandbox and its secrets",
	.details = ENV_PATHS_HELP,
	.example = "sbx env rm --prune-bindings",
	.flags =
		(const struct flag[]){
			FLAGS_ENVIRONMENT,
			FLAG_SKIP_COMMANDS,
			{ "prune-bindings",
			  .help = "Also remove the bindings of its services, for every sandbox" },
			FLAG_FORCE("Do not ask, and end open connections"),
			FLAG_OLD_FORCE("auto-approve"),
			{ 0 } },
	.max_operands = ANY_NUMBER,
	.run = run_rm,
};
