/* The `env` commands that concern only the file. */
#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "base/tree.h"
#include "cli/output.h"
#include "env/commands.h"
#include "sandbox/host_path.h"
#include "spec/writer.h"

static const char starter[] =
	"# This project's sandbox. `sbx env plan` shows what it does, and `sbx env run` starts "
	"it.\n"
	"schemaVersion: \"1\"\n"
	"\n"
	"# shell, claude, codex, copilot, opencode, or a kit's\n"
	"agent: shell\n"
	"\n"
	"# Paths start at this file. With `clone: true`, the sandbox gets a private clone.\n"
	"workspace:\n"
	"  path: .\n"
	"  clone: false\n"
	"\n"
	"# Set one with --env-arg NAME=VALUE.\n"
	"#args:\n"
	"#  port: {default: \"8080\", pattern: \"[0-9]+\"}\n"
	"\n"
	"#env:\n"
	"#  NODE_ENV: development\n"
	"\n"
	"#ports:\n"
	"#  - sandbox: 3000\n"
	"#    host: ${{ env.args.port }}\n"
	"\n"
	"# The sandbox sees only a placeholder. The command runs on your machine.\n"
	"#secrets:\n"
	"#  github: {command: gh auth token}\n"
	"\n"
	"#mcp:\n"
	"#  servers:\n"
	"#    - {name: docs, url: \"https://mcp.example.com/mcp\"}\n"
	"\n"
	"# These run on your machine: initialize, postCreate and preRemove.\n"
	"#lifecycle:\n"
	"#  postCreate:\n"
	"#    - command: sbx exec \"$SBX_SANDBOX_NAME\" npm ci\n"
	"\n"
	"#sandboxOptions:\n"
	"#  memory: 4g\n";

static int run_init(const struct args *args, struct error *err)
{
	const char *named = args->operands.count > 0 ? args->operands.items[0] : ".";
	cleanup_free char *dir = NULL;
	cleanup_close int parent = -1;
	cleanup_close int file = -1;
	int result = host_path_resolve(named, true, &dir, err);

	if (result < 0)
		return result;
	if ((parent = tree_open_host(dir, O_PATH | O_DIRECTORY)) < 0 ||
	    (file = openat(parent, ENVIRONMENT_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
			   0666)) < 0 ||
	    (errno = -fd_write_all(file, starter, strlen(starter))) != 0)
		return error_errno(err, "cannot write %s/" ENVIRONMENT_FILE, dir);
	output_note("Wrote %s/" ENVIRONMENT_FILE "; edit it, then run: sbx env run", dir);
	return 0;
}

static int run_show(const struct args *args, struct error *err)
{
	cleanup_environment struct environment environment = { 0 };
	int result = env_load_from(args, args->operands.count, &environment, err);

	if (result < 0)
		return result;
	environment_mask(&environment);
	json_object_set_new(environment.spec, "name", json_string(environment.name));
	if (args_has(args, "json"))
		output_json(json_incref(environment.spec));
	else
		spec_write(environment.spec, stdout);
	return 0;
}

const struct command cmd_env_init = {
	.name = "env init",
	.usage = "[DIR]",
	.summary = "Write a commented sbxenv.yaml to start from",
	.details = "It never replaces a file.",
	.example = "sbx env init",
	.max_operands = 1,
	.run = run_init,
};

const struct command cmd_env_show = {
	.name = "env show",
	.usage = "[FLAGS] [PATH...]",
	.summary = "Print an environment's files merged, with secrets masked",
	.details = ENV_PATHS_HELP,
	.example = "sbx env show . local.yaml",
	.flags = (const struct flag[]){ FLAGS_ENVIRONMENT,
					{ "json",
					  .help = "Print JSON, in which every value is a string" },
					{ 0 } },
	.max_operands = ANY_NUMBER,
	.run = run_show,
};
