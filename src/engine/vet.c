#include "engine/vet.h"

#include "base/buffer.h"
#include "base/path.h"
#include "base/text.h"
#include "config/dirs.h"

static void clean_search_path(char **assignment, const struct strlist *writable)
{
	cleanup_strlist struct strlist dirs = { 0 };
	cleanup_buffer struct buffer kept = { 0 };

	strlist_split(&dirs, text_after(*assignment, "PATH="), ":");
	strlist_foreach(dir, &dirs)
		if (!path_leads_through(writable, *dir))
			buffer_printf(&kept, "%s%s", kept.size > 0 ? ":" : "", *dir);
	free(*assignment);
	*assignment = xprintf("PATH=%s", kept.size > 0 ? kept.data : "/usr/bin:/bin");
}

int vet_engine(struct sandbox *sandbox, struct error *err)
{
	static const char *const usual[ENGINE_COUNT] = { [ENGINE_PODMAN] = ".config/containers",
							 [ENGINE_DOCKER] = ".docker",
							 [ENGINE_KUBERNETES] = ".kube/config" };
	struct engine *engine = &sandbox->engine;
	cleanup_strlist struct strlist writable = { 0 };
	cleanup_strlist struct strlist variables = { 0 };
	cleanup_strlist struct strlist used = { 0 };

	sandboxes_writable_dirs(&writable);
	sandbox_writable_dirs(sandbox, &writable);
	strlist_split(&variables, VET_PATH_VARIABLES, " ");
	strlist_add(&used, engine->program);
	strlist_take(&used, xprintf("%s/%s", dirs_home(), usual[engine->kind]));
	if (engine->runtime != NULL && engine->runtime[0] == '/')
		strlist_add(&used, engine->runtime);
	for (size_t i = 0; i < engine->env.count; i++) {
		char **assignment = &engine->env.items[i];
		cleanup_free char *name = xstrndup(*assignment, strcspn(*assignment, "="));

		if (streq(name, "PATH"))
			clean_search_path(assignment, &writable);
		else if (strlist_contains(&variables, name))
			strlist_split(&used, *assignment + strlen(name) + 1, ":");
	}
	strlist_foreach(path, &used)
		if (path_leads_through(&writable, *path))
			return error_remedy(err,
					    error_set(err, EPERM,
						      "%s uses %s, which a sandbox can write",
						      engine_names[engine->kind], *path),
					    "move it out of the workspace, or remove the sandbox "
					    "that mounts it");
	return 0;
}
