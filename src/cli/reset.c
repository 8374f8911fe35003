#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/tree.h"
#include "cli/manage.h"
#include "cli/output.h"
#include "cli/removal.h"
#include "cli/setup.h"
#include "cli/work.h"
#include "config/dirs.h"
#include "control/daemon.h"
#include "sandbox/lifecycle.h"
#include "sandbox/scoped.h"
#include "sandbox/scratch.h"

/* Has the next `env run` tell the agent of its servers again, since its settings may have gone. */
static int forget_announcements(const char *name, struct error *err)
{
	json_auto_t *stored = NULL;
	int result = scoped_load(name, ENVIRONMENT_STATE_FILE, &stored, err);
	json_t *announced = json_object_get(stored, "announced"), *server;
	const char *key;

	json_object_foreach(announced, key, server)
		json_object_clear(server);
	return json_object_size(announced) > 0
		       ? scoped_save(name, ENVIRONMENT_STATE_FILE, stored, err)
		       : result;
}

static int reset_root(const char *name, bool force, struct error *err)
{
	int result = sandbox_reset_root(name, force, err);

	return result < 0 ? result : forget_announcements(name, err);
}

static int run_reset_root(const struct args *args, struct error *err)
{
	int result = 0;

	strlist_foreach(name, &args->operands)
		if ((result = manage_check_exists(*name, err)) < 0 ||
		    (!args_has(args, "force") &&
		     (result = sandbox_check_idle(*name, "reset", err)) < 0))
			return result;
	result = output_confirm(
		args, "Stop it, and drop all that it changed outside its home and mounts?", err);
	return result < 0 ? result : manage_each(args, &args->operands, reset_root, "reset", err);
}

/* Each part goes whole or not at all, and sandboxes before their rules and templates. */
static int erase_state(struct error *err)
{
	cleanup_strlist struct strlist parts = { 0 };
	cleanup_free char *sandboxes = state_path("sandboxes");
	int result = scratch_discard(sandboxes, err);

	if (result == 0)
		result = file_list(dirs_state(), &parts, err);
	strlist_foreach(part, &parts) {
		cleanup_free char *path = state_path("%s", *part);

		if (result == 0 && !streq(*part, SCRATCH_DIR))
			result = scratch_discard(path, err);
	}
	return result < 0 ? result : tree_remove(AT_FDCWD, dirs_state(), err);
}

static int run_reset(const struct args *args, struct error *err)
{
	cleanup_strlist struct strlist names = { 0 };
	cleanup_strlist struct strlist private = { 0 };
	cleanup_free char *copies = state_path("copies");
	int result = dirs_list_sandboxes(&names, err);

	strlist_foreach(name, &names) {
		cleanup_sandbox struct sandbox sandbox = { 0 };

		if (sandbox_load(*name, &sandbox, err) < 0 ||
		    (sandbox.copy_dir == NULL && sandbox.engine.kind == ENGINE_NONE))
			continue;
		strlist_add(&private, *name);
		if (!args_has(args, "force") && (result = work_check(&sandbox, err)) < 0)
			return result;
	}
	if (result < 0 ||
	    (result = output_confirm(
		     args, "Erase every sandbox, template, rule and secret, and the SSH setup?",
		     err)) < 0)
		return result;
	strlist_foreach(name, &private)
		if ((result = removal_run(*name, true, err)) < 0)
			return result;
	if (rmdir(copies) < 0 && errno == ENOTEMPTY)
		return error_remedy(err,
				    error_set(err, ENOTEMPTY,
					      "%s has workspaces whose work could not be saved",
					      copies),
				    "move or delete them, and run this again");
	strlist_free(&names);
	if ((result = setup_remove(args, err)) < 0 || (result = daemon_stop(err)) < 0 ||
	    (result = dirs_list_sandboxes(&names, err)) < 0)
		return result;
	strlist_foreach(name, &names)
		if ((result = sandbox_stop(*name, true, err)) < 0)
			return result;
	if ((result = erase_state(err)) == 0)
		puts("Everything but the settings was erased");
	return result;
}

const struct command cmd_reset_root = {
	.name = "reset-root",
	.usage = "[--force] NAME...",
	.summary =
		"Drop what a sandbox installed or changed in its root, keeping its home and mounts",
	.example = "sbx reset-root --force demo",
	.flags = (const struct flag[]){ FLAG_FORCE("Do not ask, and end open connections"),
					FLAGS_FORMAT,
					{ 0 } },
	.min_operands = 1,
	.max_operands = ANY_NUMBER,
	.takes_sandbox = true,
	.run = run_reset_root,
};

const struct command cmd_reset = {
	.name = "reset",
	.usage = "[--force]",
	.summary = "Erase every sandbox, template, rule and secret, the SSH setup and the logs",
	.details = "Settings, and workspaces on the host, stay.",
	.example = "sbx reset --force",
	.flags =
		(const struct flag[]){
			FLAG_FORCE("Do not ask"),
			{ "preserve-secrets",
			  .refusal = "to keep them, remove only the sandboxes: sbx rm --all" },
			{ 0 } },
	.run = run_reset,
};
