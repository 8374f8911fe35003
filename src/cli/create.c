#include <stdio.h>
#include <sys/stat.h>

#include "base/path.h"
#include "cli/manage.h"
#include "cli/output.h"
#include "policy/name.h"

static int add_workspace(struct sandbox *sandbox, const char *path, struct error *err)
{
	cleanup_free char *real = realpath(path, NULL);
	struct stat status;

	if (real == NULL || stat(real, &status) < 0)
		return error_remedy(err, error_errno(err, "cannot use %s as a workspace", path),
				    "give a directory that exists");
	if (!S_ISDIR(status.st_mode))
		return error_set(err, ENOTDIR,
				 "cannot use %s as a workspace: it is not a directory", path);
	sandbox_add_workspace(sandbox, real, real, false);
	return 0;
}

/* A default name steps round another folder's sandbox, but not round this folder's own. */
static char *default_name(const struct sandbox *wanted)
{
	const char *workdir = sandbox_workdir(wanted);

	for (unsigned attempt = 1;; attempt++) {
		cleanup_sandbox struct sandbox existing = { 0 };
		char *name = name_suggest(wanted->agent, path_last(workdir), attempt);
		struct error ignored;

		if (sandbox_load(name, &existing, &ignored) < 0 ||
		    (wanted->workspace_count > 0 && streq(sandbox_workdir(&existing), workdir)))
			return name;
		free(name);
	}
}

static int run(const struct args *args, struct error *err)
{
	cleanup_sandbox struct sandbox sandbox = { .agent = xstrdup(args->operands.items[0]) };
	const char *name = args_value(args, "name");
	cleanup_free char *host = NULL;
	int result;

	if (!streq(sandbox.agent, "shell"))
		return error_remedy(err,
				    error_set(err, EINVAL, "unknown agent '%s'", sandbox.agent),
				    "the one agent is shell, as in: sbx create shell .");
	if (args->operands.count > 1 &&
	    (result = add_workspace(&sandbox, args->operands.items[1], err)) < 0)
		return result;
	sandbox.name = name != NULL ? xstrdup(name) : default_name(&sandbox);
	if ((result = manage_create(&sandbox, err)) < 0)
		return result;
	printf("Sandbox '%s' created\n", sandbox.name);
	fflush(stdout);
	host = manage_host_name(sandbox.name);
	if (args_has(args, "no-progress"))
		return 0;
	if (host != NULL)
		output_note("Connect with: ssh %s", host);
	else
		output_note("Connect with: sbx setup ssh && ssh %s.sbx", sandbox.name);
	return 0;
}

const struct command cmd_create = {
	.name = "create",
	.usage = "[--name NAME] shell [PATH]",
	.summary = "Create a sandbox and start it",
	.details = "PATH is its workspace, and keeps its host path inside. Without it, nothing is "
		   "mounted.",
	.example = "sbx create --name demo shell .",
	.flags =
		(const struct flag[]){
			{ "name", .value = "NAME",
			  .help = "The sandbox's name (default: AGENT-FOLDER)" },
			{ "no-progress", .help = "Print no progress or hints" },
			{ 0 },
		},
	.min_operands = 1,
	.max_operands = 2,
	.run = run,
};
