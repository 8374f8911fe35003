#include "cli/engines.h"

#include "base/text.h"
#include "config/dirs.h"
#include "workspace/clone.h"

static const struct {
	const char *flag;
	const char *why;
} lacking_in_cloud[] = {
	{ "strict", "the cluster starts our programs from a folder that the agent can write" },
	{ "pids", "the cluster sets that limit" },
	{ "hide", "it sees no file of yours but what git tracks" },
};

static int read_kind(const struct args *args, struct engine *engine, struct error *err)
{
	const char *name = args_value(args, "engine"), *network = args_value(args, "network");
	bool is_cloud = args_has(args, "cloud");

	engine->kind = name != NULL ? engine_named(name) : ENGINE_NONE;
	if (is_cloud && name != NULL)
		return error_set(err, EINVAL, "--cloud contradicts --engine");
	if (engine->kind >= ENGINE_KUBERNETES)
		return error_remedy(err,
				    error_set(err, EINVAL,
					      "--engine takes podman, docker or sbx, not '%s'",
					      name),
				    "for Kubernetes, use --cloud");
	engine->kind = is_cloud ? ENGINE_KUBERNETES : engine->kind;
	if (engine->kind == ENGINE_NONE && args_has(args, "runtime"))
		return error_set(err, EINVAL, "--runtime needs --engine or --cloud");
	if (network != NULL && !streq(network, "cluster") && !streq(network, "proxy"))
		return error_set(err, EINVAL, "--network takes proxy or cluster, not '%s'",
				 network);
	engine->open_network = network != NULL && streq(network, "cluster");
	if (engine->open_network && !is_cloud)
		return error_set(err, EINVAL, "--network cluster needs --cloud");
	return 0;
}

static int find_repository(const struct args *args, struct sandbox *sandbox, struct error *err)
{
	const char *folder = sandbox->workspaces[0].source;
	cleanup_repo struct repo repo = { 0 };
	int result;

	if ((result = clone_find(folder, &repo, err)) < 0 ||
	    (result = clone_check(&repo, args_value(args, "ref"), err)) < 0)
		return error_prefix(err, result, "cannot clone %s", folder);
	sandbox->engine.repository = xstrdup(repo.common_dir);
	free(sandbox->workdir);
	sandbox->workdir = xprintf(SANDBOX_OWN_WORKDIR "%s", folder + strlen(repo.top));
	return 0;
}

static int leave_workspace(const struct args *args, struct sandbox *sandbox, struct error *err)
{
	bool clones = sandbox->strategy == STRATEGY_CLONE;
	/* `run` takes the current folder for granted, and that only names the sandbox. */
	size_t allowed = clones || sandbox->engine.folder != NULL;

	if (!clones && (sandbox->strategy != STRATEGY_NONE || args_has(args, "ref")))
		return error_set(err, ENOTSUP, "a cloud sandbox has only the strategy clone");
	if (clones && sandbox->workspace_count == 0)
		return error_set(err, EINVAL, "--clone needs a PATH");
	if (sandbox->workspace_count > allowed)
		return error_remedy(err,
				    error_set(err, ENOTSUP, "a cloud sandbox cannot mount %s",
					      sandbox->workspaces[allowed].source),
				    "send a repository with --clone, or files with sbx cp");
	if (sandbox->workspace_count == 0)
		return 0;
	free(sandbox->engine.folder);
	free(sandbox->workdir);
	sandbox->engine.folder = xstrdup(sandbox->workspaces[0].source);
	sandbox->workdir = xstrdup(SANDBOX_OWN_WORKDIR);
	if (clones && find_repository(args, sandbox, err) < 0)
		return -EINVAL;
	sandbox->strategy = STRATEGY_NONE;
	sandbox_remove_workspace(sandbox, 0);
	return 0;
}

int engines_read_flags(const struct args *args, struct sandbox *sandbox, struct error *err)
{
	struct engine *engine = &sandbox->engine;
	const char *image = args_value(args, "template");
	int result = read_kind(args, engine, err);
	bool is_cloud = engine->kind == ENGINE_KUBERNETES;

	if (result < 0 || engine->kind == ENGINE_NONE)
		return result;
	for (size_t i = 0; is_cloud && i < ARRAY_SIZE(lacking_in_cloud); i++)
		if (args_has(args, lacking_in_cloud[i].flag))
			return error_set(err, ENOTSUP, "--%s does not work with --cloud: %s",
					 lacking_in_cloud[i].flag, lacking_in_cloud[i].why);
	/* A kit names its image as skopeo would. */
	if (image != NULL && text_after(image, "docker://") != NULL)
		image = text_after(image, "docker://");
	engine->image = xstrdup_or_null(image);
	engine->runtime = xstrdup_or_null(args_value(args, "runtime"));
	return is_cloud ? leave_workspace(args, sandbox, err) : 0;
}

int engines_list(const struct args *args, struct strlist *names, struct error *err)
{
	cleanup_strlist struct strlist all = { 0 };
	int result = dirs_list_sandboxes(&all, err);

	strlist_foreach(name, &all) {
		cleanup_sandbox struct sandbox sandbox = { 0 };

		if (!args_has(args, "cloud") || (sandbox_load(*name, &sandbox, err) == 0 &&
						 sandbox.engine.kind == ENGINE_KUBERNETES))
			strlist_add(names, *name);
	}
	return result;
}
