#include "env/mounts.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "cli/recipe.h"
#include "cli/work.h"
#include "config/dirs.h"
#include "config/settings.h"
#include "policy/mount.h"
#include "workspace/clone.h"

static int plan_mount(struct env_plan *plan, const char *key, json_t *path, const char *target,
		      bool read_only, struct error *err)
{
	const struct env_request *request = plan->request;
	struct sandbox *sandbox = &plan->sandbox;
	const char *named = json_string_value(path);
	bool is_clone = request->clone && sandbox->workspace_count == 0;
	const struct workspace *mount;

	if (request->creating && (!env_plan_may_wait(plan) || access(named, F_OK) == 0)) {
		int result = recipe_add_path(sandbox, named, target, read_only, err);

		if (result == -ENOENT)
			error_remedy(err, result,
				     "create it, or correct the path, which starts at that file");
		if (result < 0)
			return spec_locate(err, result, path);
	} else {
		cleanup_free char *real = path_resolve(named);

		sandbox_add_workspace(sandbox, real, target != NULL ? target : real, read_only);
	}
	mount = &sandbox->workspaces[sandbox->workspace_count - 1];
	env_plan_add(plan, ENV_FIXED, key, "%s%s: %s%s%s",
		     is_clone    ? "a private clone"
		     : read_only ? "read-only"
				 : "read-write",
		     path_contains(request->environment->dir, mount->source)
			     ? ""
			     : ", outside the project",
		     mount->source, target != NULL ? ", at " : "", target != NULL ? target : "");
	return 0;
}

/* The repository may be more than the workspace. */
static int plan_clone(json_t *path, struct env_plan *plan, struct error *err)
{
	struct sandbox *sandbox = &plan->sandbox;
	cleanup_repo struct repo repo = { 0 };
	int result =
		plan->request->creating ? clone_find(sandbox->workspaces[0].source, &repo, err) : 0;

	sandbox->strategy = STRATEGY_CLONE;
	args_add(&plan->flags, "clone", "", "");
	if (result < 0 && !env_plan_may_wait(plan))
		return error_remedy(
			err,
			spec_locate(err, error_prefix(err, result, "cannot clone the workspace"),
				    path),
			"make it a git repository, or add --clone=false");
	if (repo.common_dir != NULL)
		env_plan_add(plan, ENV_FOLLOWS, "workspace.repository",
			     "%s is cloned, and gets the remote sandbox-%s", repo.common_dir,
			     sandbox->name);
	return 0;
}

static void plan_lent_repositories(struct env_plan *plan)
{
	struct sandbox *sandbox = &plan->sandbox;
	size_t first = sandbox->workspace_count;

	work_lend_repositories(sandbox);
	for (size_t i = first; i < sandbox->workspace_count; i++)
		env_plan_add(plan, ENV_FOLLOWS, "a worktree's repository", "%s: %s",
			     sandbox->workspaces[i].read_only ? "read-only" : "read-write",
			     sandbox->workspaces[i].source);
}

static int plan_workspace(json_t *path, struct env_plan *plan, struct error *err)
{
	struct sandbox *sandbox = &plan->sandbox;
	struct stat status;
	int result;

	if (plan->request->clone && path == NULL)
		return error_set(err, EINVAL, "--clone needs a workspace, and the file has none");
	if (path == NULL)
		return 0;
	if ((result = plan_mount(plan, "workspace", path, NULL, false, err)) < 0)
		return result;
	if (stat(sandbox->workspaces[0].source, &status) == 0 && !S_ISDIR(status.st_mode))
		return spec_fail(err, path, "the workspace must be a directory");
	free(sandbox->workdir);
	sandbox->workdir = xstrdup(sandbox->workspaces[0].target);
	return plan->request->clone ? plan_clone(path, plan, err) : 0;
}

static void list_default_mounts(struct strlist *specs)
{
	cleanup_settings struct settings settings = { 0 };
	struct error reported_at_creation;

	settings_load(&settings, &reported_at_creation);
	strlist_extend(specs, &settings.values[SETTING_MOUNTS]);
}

void env_mounts_writable(const struct env_plan *plan, struct strlist *dirs)
{
	cleanup_strlist struct strlist defaults = { 0 };

	for (size_t i = plan->request->clone; i < plan->sandbox.workspace_count; i++)
		if (!plan->sandbox.workspaces[i].read_only)
			strlist_add(dirs, plan->sandbox.workspaces[i].source);
	list_default_mounts(&defaults);
	strlist_foreach(text, &defaults) {
		struct mount_spec spec = mount_parse(*text);
		cleanup_free char *expanded = dirs_expand_home(spec.source);

		if (!spec.read_only)
			strlist_take(dirs, path_resolve(expanded));
		free(spec.source);
		free(spec.target);
	}
}

static void plan_own_files(struct env_plan *plan)
{
	const struct environment *environment = plan->request->environment;
	bool may_write = spec_is_true(environment->spec, "sandboxOptions.writableEnvFiles");
	cleanup_strlist struct strlist writable = { 0 };

	env_mounts_writable(plan, &writable);
	strlist_foreach(file, &environment->files) {
		cleanup_free char *real = path_resolve(*file);

		/* Even if it is in no mount now, since `sbx mount` may add one. */
		if (!may_write)
			strlist_add(&plan->sandbox.protected, *file);
		if (!path_leads_through(&writable, *file))
			continue;
		if (may_write)
			env_plan_add(plan, ENV_FIXED, "file",
				     "writable, so the sandbox can change what later runs on this "
				     "machine: %s",
				     real);
		else
			env_plan_add(plan, 0, "file", "read-only in the sandbox: %s", real);
	}
}

int env_mounts_plan(struct env_plan *plan, struct error *err)
{
	const json_t *spec = plan->request->environment->spec;
	cleanup_strlist struct strlist defaults = { 0 };
	int result = recipe_begin(spec_text(spec, "agent"), NULL, 0, &plan->sandbox, err);
	const char *target;
	json_t *entry;
	size_t i;

	if (result < 0 ||
	    (result = plan_workspace(document_get(spec, "workspace.path"), plan, err)) < 0)
		return result;
	json_array_foreach(document_get(spec, "additionalWorkspaces"), i, entry) {
		cleanup_free char *key = xprintf("additionalWorkspaces[%zu]", i);

		if ((result = plan_mount(plan, key, document_get(entry, "path"),
					 spec_text(entry, "target"),
					 spec_is_true(entry, "readOnly"), err)) < 0)
			return result;
	}
	json_object_foreach(document_get(spec, "mounts"), target, entry) {
		cleanup_free char *key = xprintf("mounts.%s", target);

		if ((result = plan_mount(plan, key, entry, target, false, err)) < 0)
			return result;
	}
	if (plan->request->creating && !plan->request->cloud) {
		plan_lent_repositories(plan);
		list_default_mounts(&defaults);
	}
	strlist_foreach(text, &defaults)
		env_plan_add(plan, ENV_FOLLOWS, "your setting sandbox.mounts", "%s", *text);
	plan_own_files(plan);
	return 0;
}
