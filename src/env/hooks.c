#include "env/hooks.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/process.h"
#include "cli/output.h"
#include "env/helpers.h"

static const json_t *commands_of(const struct environment *environment, const char *phase)
{
	return json_object_get(document_get(environment->spec, "lifecycle"), phase);
}

void env_hooks_plan(struct env_plan *plan, const char *phase, unsigned flags)
{
	static const char *const options[] = { "name", "workdir", "timeout" };
	const struct environment *environment = plan->request->environment;
	const json_t *command;
	size_t at;

	if (plan->request->skip_commands)
		flags = (flags & ENV_FIXED) | ENV_SKIPPED;
	json_array_foreach(commands_of(environment, phase), at, command) {
		cleanup_free char *key = xprintf("lifecycle.%s[%zu]", phase, at);

		for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
			cleanup_free char *inner = xprintf("%s.%s", key, options[i]);

			if (document_get(command, options[i]) != NULL)
				env_plan_add(plan, flags & ~(unsigned)ENV_RUNS, inner, "%s",
					     spec_text(command, options[i]));
		}
		env_plan_add(plan, flags, key, "%s", spec_text(command, "command"));
		if (!plan->request->skip_commands)
			env_helpers_add_script(plan, key, spec_text(command, "command"),
					       spec_text_or(command, "workdir", environment->dir));
	}
}

static void list_variables(const struct environment *environment, const char *phase,
			   struct strlist *env)
{
	cleanup_free char *files = strlist_join(&environment->files, ":");

	strlist_take(env, xprintf("SBX_LIFECYCLE_PHASE=%s", phase));
	strlist_take(env,
		     xprintf("SBX_ENV_FILE=%s", environment->files.items[environment->own_file]));
	strlist_take(env, xprintf("SBX_ENV_FILES=%s", files));
	strlist_take(env, xprintf("SBX_ENV_DIR=%s", environment->dir));
	strlist_take(env, xprintf("SBX_SANDBOX_NAME=%s", environment->name));
	strlist_take(env, xprintf("SBX_AGENT=%s", spec_text(environment->spec, "agent")));
	strlist_take(env, xprintf("SBX_WORKSPACE=%s",
				  spec_text_or(environment->spec, "workspace.path", "")));
}

/* With a timeout it leads a process group, so that all that it started can be ended. */
static int await(pid_t child, int64_t timeout_ms, const sigset_t *held, struct error *err)
{
	int64_t deadline = clock_ms() + timeout_ms;
	bool interrupted = false;
	int status = 0;

	while (waitpid(child, &status, WNOHANG) == 0) {
		int64_t left = deadline - clock_ms();
		struct timespec wait = { left / 1000, left % 1000 * 1000000 };
		siginfo_t info;

		if (timeout_ms > 0 && left <= 0) {
			kill(-child, SIGKILL);
			process_wait(child);
			return error_set(err, ETIMEDOUT, "it reached its timeout");
		}
		if (sigtimedwait(held, &info, timeout_ms > 0 ? &wait : NULL) < 0 ||
		    info.si_signo == SIGCHLD)
			continue;
		interrupted = true;
		/* What a terminal sends reaches our own group by itself. */
		if (timeout_ms > 0 || info.si_code != SI_KERNEL)
			kill(timeout_ms > 0 ? -child : child, info.si_signo);
	}
	if (interrupted)
		return error_set(err, EINTR, "it was interrupted");
	return status == 0 ? 0
			   : error_set(err, EIO, "it failed, with status %d",
				       process_exit_code(status));
}

/* Its output goes to stderr, and piped input is left for the agent. */
static int run(const struct environment *environment, const char *phase, const json_t *command,
	       struct error *err)
{
	static const int signals[] = { SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT };
	const char *shell = getenv("SHELL");
	cleanup_strlist struct strlist argv = { 0 };
	int64_t timeout_ms = 0;
	sigset_t held, before;
	pid_t child;
	int result;

	duration_parse(spec_text_or(command, "timeout", ""), &timeout_ms);
	strlist_split(&argv, "/usr/bin/env -C", " ");
	strlist_add(&argv, spec_text_or(command, "workdir", environment->dir));
	list_variables(environment, phase, &argv);
	strlist_add(&argv, shell != NULL && shell[0] == '/' ? shell : "/bin/sh");
	strlist_add(&argv, "-c");
	strlist_add(&argv, spec_text(command, "command"));
	sigemptyset(&held);
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		sigaddset(&held, signals[i]);
	sigprocmask(SIG_BLOCK, &held, &before);
	result = process_spawn(
		&(struct process_options){ .argv = argv.items,
					   .stdio = { isatty(STDIN_FILENO) ? STDIN_FILENO : -1,
						      STDERR_FILENO, STDERR_FILENO },
					   .detach = timeout_ms > 0 },
		&child, err);
	if (result == 0)
		result = await(child, timeout_ms, &held, err);
	sigprocmask(SIG_SETMASK, &before, NULL);
	return result;
}

bool env_hooks_will_run(const struct env_request *request, const char *phase)
{
	return !request->skip_commands &&
	       json_array_size(commands_of(request->environment, phase)) > 0;
}

int env_hooks_run(const struct env_request *request, const char *phase, struct error *err)
{
	const json_t *command;
	size_t i;

	if (request->skip_commands)
		return 0;
	json_array_foreach(commands_of(request->environment, phase), i, command) {
		const char *label = spec_text_or(command, "name", spec_text(command, "command"));
		int length = (int)size_min(strcspn(label, "\n"), 80), result;

		output_note("Running %s: %.*s", phase, length, label);
		if ((result = run(request->environment, phase, command, err)) < 0)
			return error_prefix(err, result, "the %s command '%.*s'", phase, length,
					    label);
	}
	return 0;
}
