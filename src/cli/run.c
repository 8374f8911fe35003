#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/path.h"
#include "base/process.h"
#include "cli/attach.h"
#include "cli/manage.h"
#include "cli/output.h"
#include "cli/recipe.h"
#include "cli/removal.h"
#include "cli/work.h"
#include "config/dirs.h"
#include "policy/name.h"
#include "workspace/git.h"

/* The sandbox that `run` made, or the one that `create` named, for this agent and folder. */
static int name_to_reattach(struct sandbox *wanted, struct error *err)
{
	cleanup_strlist struct strlist names = { 0 };
	cleanup_strlist struct strlist matches = { 0 };
	cleanup_free char *listed = NULL;

	wanted->name = recipe_default_name(wanted);
	if (manage_check_exists(wanted->name, err) == 0)
		return 0;
	dirs_list_sandboxes(&names, err);
	strlist_foreach(other, &names) {
		cleanup_sandbox struct sandbox found = { 0 };

		if (sandbox_load(*other, &found, err) == 0 && !found.temporary &&
		    streq(found.agent, wanted->agent) &&
		    recipe_is_for(&found, wanted->workspaces[0].source))
			strlist_add(&matches, found.name);
	}
	listed = strlist_join(&matches, ", ");
	if (matches.count > 1)
		return error_remedy(
			err,
			error_set(err, EEXIST, "this folder has several sandboxes: %s", listed),
			"choose one with --name");
	if (matches.count == 1) {
		free(wanted->name);
		wanted->name = xstrdup(listed);
	}
	return 0;
}

/* A clone's mount is the whole repository, wherever in it the sandbox works. */
static bool has_mount(const struct sandbox *sandbox, const struct workspace *mount)
{
	if (sandbox->engine.folder != NULL)
		return streq(sandbox->engine.folder, mount->source);
	if (sandbox->copy_dir != NULL && streq(mount->source, sandbox->workdir) &&
	    streq(mount->target, sandbox->workdir) && !mount->read_only)
		return true;
	for (size_t i = 0; i < sandbox->workspace_count; i++) {
		const struct workspace *its = &sandbox->workspaces[i];

		if (streq(its->source, mount->source) && streq(its->target, mount->target) &&
		    (its->read_only || !mount->read_only))
			return true;
	}
	return false;
}

/* Attaching to a sandbox that is less confined than was asked for would be worse than failing. */
static int check_reattach(const struct args *args, const struct sandbox *wanted,
			  const struct sandbox *existing, struct error *err)
{
	cleanup_strlist struct strlist given = { 0 };
	enum strategy strategy;
	int result = work_strategy(args, &strategy, err);

	if (result < 0)
		return result;
	recipe_fixed_flags(args, &given);
	if (strategy == existing->strategy) {
		cleanup_free char *same = xprintf("strategy=%s", strategy_names[strategy]);

		strlist_remove(&given, same);
		strlist_remove(&given, "clone=");
	}
	strlist_foreach(flag, &given)
		if (!strlist_contains(&existing->made_with, *flag))
			result = error_set(
				err, EEXIST,
				"sandbox '%s' exists, and --%.*s applies only to a new one",
				existing->name, (int)strcspn(*flag, "="), *flag);
	if (args->dashes_at > 0 && args->operands.count > 0 &&
	    !streq(wanted->agent, existing->agent))
		result = error_set(err, EEXIST, "sandbox '%s' exists, and its agent is %s",
				   existing->name, existing->agent);
	for (size_t i = 0; i < wanted->workspace_count; i++)
		if (!has_mount(existing, &wanted->workspaces[i]))
			result = error_set(err, EEXIST,
					   "sandbox '%s' exists, and does not mount %s in that way",
					   existing->name, wanted->workspaces[i].source);
	if (result < 0)
		return error_remedy(err, result,
				    "to use it as it is, run: sbx run --name %s; for a new one, "
				    "choose another --name",
				    existing->name);
	if (args_has(args, "publish"))
		output_note(
			"warning: -p is ignored for a sandbox that exists; use sbx port publish");
	return 0;
}

static int find_or_create(const struct args *args, size_t own_operands, struct sandbox *sandbox,
			  struct error *err)
{
	static char *const here[] = { "." };
	const char *name = args_value(args, "name");
	bool exists = name != NULL && !args_has(args, "rm") && manage_check_exists(name, err) == 0;
	cleanup_sandbox struct sandbox wanted = { 0 };
	char *const *operands = args->operands.items;
	int result;

	if (name != NULL && !exists && own_operands == 0 && !args_has(args, "rm"))
		return name_check(name, err) < 0 ? -EINVAL : sandbox_not_found(name, err);
	result = recipe_begin(own_operands > 0 ? operands[0] : "shell",
			      own_operands > 1 ? operands + 1 : here,
			      own_operands > 1 ? own_operands - 1 : !exists, &wanted, err);
	if (result < 0)
		return result;
	if (args_has(args, "cloud") && own_operands <= 1 && !exists)
		wanted.engine.folder = xstrdup(wanted.workspaces[0].source);
	wanted.temporary = args_has(args, "rm");
	wanted.runner = wanted.temporary ? process_identity(getpid()) : NULL;
	if (name != NULL)
		wanted.name = xstrdup(name);
	else if (wanted.temporary)
		wanted.name = name_suggest(wanted.agent, path_last(wanted.workdir),
					   100000 + arc4random_uniform(900000000));
	else if ((result = name_to_reattach(&wanted, err)) < 0)
		return result;
	if (wanted.temporary || manage_check_exists(wanted.name, err) < 0)
		return (result = recipe_create(args, &wanted, err)) < 0
			       ? result
			       : sandbox_load(wanted.name, sandbox, err);
	return (result = sandbox_load(wanted.name, sandbox, err)) < 0
		       ? result
		       : check_reattach(args, &wanted, sandbox, err);
}

static int attach(const struct args *args, size_t own_operands, const struct sandbox *sandbox,
		  struct error *err)
{
	const char *workdir = args_value(args, "workdir");
	struct spawn_request spawn = {
		.program = own_operands < args->operands.count || sandbox->entrypoint.count > 0
				   ? INIT_RUN_ARGV
				   : INIT_RUN_LOGIN_SHELL,
		.directory = workdir != NULL ? workdir : ".",
		.pty = isatty(STDIN_FILENO) && isatty(STDOUT_FILENO),
	};
	int result;

	strlist_extend(&spawn.arguments, &sandbox->entrypoint);
	if (spawn.program == INIT_RUN_ARGV && spawn.arguments.count == 0 &&
	    args->operands.items[own_operands][0] == '-')
		strlist_add(&spawn.arguments, "bash");
	for (size_t i = own_operands; i < args->operands.count; i++)
		strlist_add(&spawn.arguments, args->operands.items[i]);
	result = variables_from_args(args, &spawn.env, err);
	if (result == 0)
		result = args_has(args, "rm") ? attach_run_last(sandbox->name, &spawn, err)
					      : attach_run(sandbox->name, &spawn, true, err);
	spawn_request_free(&spawn);
	return result;
}

/* A child attaches, so that however it ends we are still here to remove the sandbox. */
static int attach_then_remove(const struct args *args, size_t own_operands,
			      const struct sandbox *sandbox, const sigset_t *held,
			      struct error *err)
{
	pid_t child = fork();
	siginfo_t info;
	int status = 0, result;

	if (child == 0) {
		sigprocmask(SIG_UNBLOCK, held, NULL);
		/* The API's log has both of the command's streams, and none of our remarks. */
		if (args_has(args, "from-api"))
			dup2(STDOUT_FILENO, STDERR_FILENO);
		status = attach(args, own_operands, sandbox, err);
		if (status < 0)
			error_print("error", err);
		_exit(status < 0 ? 125 : status);
	}
	/* What a terminal sends reaches the child by itself. */
	while (child > 0 && waitpid(child, &status, WNOHANG) == 0)
		if (sigwaitinfo(held, &info) > 0 && info.si_signo != SIGCHLD &&
		    (info.si_code != SI_KERNEL || info.si_signo == SIGHUP))
			kill(child, info.si_signo);
	result = removal_run_own(sandbox, err);
	if (child < 0)
		return error_set(err, EAGAIN, "cannot start a process");
	return result < 0 && result != -ENOENT ? result : process_exit_code(status);
}

static int run(const struct args *args, struct error *err)
{
	static const int held_signals[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCHLD };
	size_t own_operands = size_min(args->dashes_at, args->operands.count);
	cleanup_sandbox struct sandbox sandbox = { 0 };
	cleanup_pending struct pending note = { 0 };
	sigset_t held;
	int result;

	if (args_has(args, "detach") &&
	    (args_has(args, "rm") || own_operands < args->operands.count))
		return error_set(
			err, EINVAL,
			"-d runs no command, and cannot be combined with one or with --rm");
	if (args_has(args, "rm") && (result = manage_begin(&note, err)) < 0)
		return result;
	sigemptyset(&held);
	for (size_t i = 0; i < ARRAY_SIZE(held_signals) && args_has(args, "rm"); i++)
		sigaddset(&held, held_signals[i]);
	sigprocmask(SIG_BLOCK, &held, NULL);
	if (args_has(args, "from-api"))
		prctl(PR_SET_PDEATHSIG, SIGTERM);
	result = find_or_create(args, own_operands, &sandbox, err);
	/* A signal that came meanwhile ends us, once nothing is left. */
	if (result == 0 && args_has(args, "rm") && process_check_interrupt(err) < 0)
		result = removal_run_own(&sandbox, err) < 0 ? -EIO : -EINTR;
	if (result < 0) {
		sigprocmask(SIG_UNBLOCK, &held, NULL);
		return result;
	}
	if (args_has(args, "rm"))
		return attach_then_remove(args, own_operands, &sandbox, &held, err);
	if (!args_has(args, "detach"))
		return attach(args, own_operands, &sandbox, err);
	if ((result = manage_start(sandbox.name, err)) == 0)
		puts(sandbox.id);
	return result;
}

const struct command cmd_run = {
	.name = "run",
	.usage = "[FLAGS] [AGENT] [PATH[:TARGET][:ro]...] [-- COMMAND...]",
	.summary = "Attach to a folder's sandbox, creating it if need be",
	.details =
		"AGENT is shell (default), claude, codex, copilot, opencode or a kit's. PATH is "
		"the current\n"
		"directory unless given. An agent gets COMMAND as its arguments. For shell, a "
		"COMMAND that\nstarts with a dash is flags for bash, and none gives a login shell.",
	.example = "sbx run --rm shell . -- make test",
	.flags =
		(const struct flag[]){
			{ "detach", 'd', .help = "Only start it, and print its id" },
			FLAG_OLD_DETACH,
			{ "rm", .help = "Use a new sandbox, and remove it afterwards" },
			{ "workdir", 'w', "DIR",
			  .help = "Start here; a relative path is in the workspace" },
			{ .name = "from-api" },
			{ "config-dir", .value = "DIR" },
			{ "state-dir", .value = "DIR" },
			FLAGS_RECIPE,
			{ 0 },
		},
	.max_operands = ANY_NUMBER,
	.run = run,
};
