#include "sandbox/record.h"

#include <strings.h>

#include "base/document.h"
#include "base/text.h"
#include "config/dirs.h"
#include "policy/name.h"

#define RECORD_FILE "sandbox.json"
#define RECORD_VERSION 1

char *sandbox_path(const char *name, const char *file)
{
	cleanup_free char *lower = text_lower(name);

	return state_path("sandboxes/%s%s%s", lower, file[0] != '\0' ? "/" : "", file);
}

int sandbox_not_found(const char *name, struct error *err)
{
	return error_remedy(err, error_set(err, ENOENT, "sandbox '%s' not found", name),
			    "create it with: sbx create --name %s shell .", name);
}

void sandbox_add_workspace(struct sandbox *sandbox, const char *source, const char *target,
			   bool read_only)
{
	size_t count = sandbox->workspace_count++;

	sandbox->workspaces = xrealloc(sandbox->workspaces, (count + 1) * sizeof(struct workspace));
	sandbox->workspaces[count] =
		(struct workspace){ xstrdup(source), xstrdup(target), read_only };
}

static bool read_record(json_t *record, struct sandbox *sandbox)
{
	const char *name, *id, *agent, *created_at;
	json_t *workspaces, *workspace;
	size_t i;

	if (json_unpack(record, "{s:s, s:s, s:s, s:s, s:o}", "name", &name, "id", &id, "agent",
			&agent, "created_at", &created_at, "workspaces", &workspaces) < 0)
		return false;
	sandbox->name = xstrdup(name);
	sandbox->id = xstrdup(id);
	sandbox->agent = xstrdup(agent);
	sandbox->created_at = xstrdup(created_at);
	json_array_foreach(workspaces, i, workspace) {
		const char *source, *target;
		int read_only;

		if (json_unpack(workspace, "{s:s, s:s, s:b}", "source", &source, "target", &target,
				"read_only", &read_only) < 0 ||
		    source[0] != '/' || target[0] != '/')
			return false;
		sandbox_add_workspace(sandbox, source, target, read_only);
	}
	return true;
}

int sandbox_load(const char *name, struct sandbox *sandbox, struct error *err)
{
	cleanup_free char *path = NULL;
	json_auto_t *record = NULL;
	int result = name_check(name, err);

	if (result < 0)
		return result;
	path = sandbox_path(name, RECORD_FILE);
	result = document_load(path, RECORD_VERSION, &record, err);
	if (result < 0)
		return result == -ENOENT ? sandbox_not_found(name, err) : result;
	if (!read_record(record, sandbox) || strcasecmp(sandbox->name, name) != 0)
		return document_damaged(path, err);
	return 0;
}

int sandbox_save(const struct sandbox *sandbox, const char *dir, struct error *err)
{
	cleanup_free char *path = xprintf("%s/" RECORD_FILE, dir);
	json_auto_t *workspaces = json_array();
	json_auto_t *record = NULL;

	for (size_t i = 0; i < sandbox->workspace_count; i++) {
		const struct workspace *workspace = &sandbox->workspaces[i];

		if (json_array_append_new(workspaces,
					  json_pack("{s:s, s:s, s:b}", "source", workspace->source,
						    "target", workspace->target, "read_only",
						    workspace->read_only)) < 0)
			return error_remedy(err,
					    error_set(err, EILSEQ, "the path %s is not valid UTF-8",
						      workspace->source),
					    "rename it");
	}
	record = json_pack("{s:s, s:s, s:s, s:s, s:O}", "name", sandbox->name, "id", sandbox->id,
			   "agent", sandbox->agent, "created_at", sandbox->created_at, "workspaces",
			   workspaces);
	return document_save(path, RECORD_VERSION, record, err);
}

const char *sandbox_workdir(const struct sandbox *sandbox)
{
	return sandbox->workspace_count > 0 ? sandbox->workspaces[0].target
					    : SANDBOX_HOME "/workspace";
}

void sandbox_free(struct sandbox *sandbox)
{
	for (size_t i = 0; i < sandbox->workspace_count; i++) {
		free(sandbox->workspaces[i].source);
		free(sandbox->workspaces[i].target);
	}
	free(sandbox->workspaces);
	free(sandbox->name);
	free(sandbox->id);
	free(sandbox->agent);
	free(sandbox->created_at);
	*sandbox = (struct sandbox){ 0 };
}
