#include "sandbox/record.h"

#include <stdio.h>
#include <strings.h>

#include "base/document.h"
#include "base/text.h"
#include "config/dirs.h"
#include "policy/name.h"

#define RECORD_FILE "sandbox.json"
#define RECORD_VERSION 1

const char *const strategy_names[] = { "none", "clone", "worktree", "cow", "copy", "auto" };

enum strategy strategy_named(const char *name)
{
	enum strategy strategy = STRATEGY_NONE;

	while (strategy < STRATEGY_COUNT && !streq(strategy_names[strategy], name))
		strategy++;
	return strategy;
}

char *sandbox_path(const char *name, const char *file)
{
	cleanup_free char *lower = text_lower(name);

	return state_path("sandboxes/%s%s%s", lower, file[0] != '\0' ? "/" : "", file);
}

int sandbox_not_found(const char *name, struct error *err)
{
	int result = error_set(err, ENOENT, "sandbox '%s' not found", name);

	if (text_ends_with(name, ".sbx"))
		return error_remedy(err, result, "that is a host name, for ssh; here, write: %.*s",
				    (int)(strlen(name) - strlen(".sbx")), name);
	return error_remedy(err, result, "create it with: sbx create --name %s shell .", name);
}

void sandbox_writable_dirs(const struct sandbox *sandbox, struct strlist *dirs)
{
	for (size_t i = 0; i < sandbox->workspace_count; i++)
		if (!sandbox->workspaces[i].read_only)
			strlist_add(dirs, sandbox->workspaces[i].source);
}

void sandboxes_writable_dirs(struct strlist *dirs)
{
	static const char *const stores[] = { "sandboxes", "copies", "templates" };
	cleanup_strlist struct strlist names = { 0 };
	struct error ignored;

	for (size_t i = 0; i < ARRAY_SIZE(stores); i++)
		strlist_take(dirs, state_path("%s", stores[i]));
	dirs_list_sandboxes(&names, &ignored);
	strlist_foreach(name, &names) {
		cleanup_sandbox struct sandbox sandbox = { 0 };

		sandbox_load(*name, &sandbox, &ignored);
		sandbox_writable_dirs(&sandbox, dirs);
		if (sandbox.copy_dir != NULL)
			strlist_add(dirs, sandbox.copy_dir);
	}
}

void sandbox_add_workspace(struct sandbox *sandbox, const char *source, const char *target,
			   bool read_only)
{
	size_t count = sandbox->workspace_count++;

	sandbox->workspaces = xrealloc(sandbox->workspaces, (count + 1) * sizeof(struct workspace));
	sandbox->workspaces[count] =
		(struct workspace){ xstrdup(source), xstrdup(target), read_only };
}

static void remove_item(void *items, size_t size, size_t index, size_t *count)
{
	char *item = (char *)items + index * size;

	memmove(item, item + size, (--*count - index) * size);
}

void sandbox_remove_workspace(struct sandbox *sandbox, size_t index)
{
	free(sandbox->workspaces[index].source);
	free(sandbox->workspaces[index].target);
	free(sandbox->workspaces[index].alias);
	remove_item(sandbox->workspaces, sizeof(struct workspace), index,
		    &sandbox->workspace_count);
}

void sandbox_add_port(struct sandbox *sandbox, const struct port *port)
{
	sandbox->ports = xrealloc(sandbox->ports, (sandbox->port_count + 1) * sizeof(*port));
	sandbox->ports[sandbox->port_count++] = *port;
}

void sandbox_remove_port(struct sandbox *sandbox, size_t index)
{
	remove_item(sandbox->ports, sizeof(struct port), index, &sandbox->port_count);
}

static char *optional_string(const json_t *object, const char *key)
{
	return xstrdup_or_null(json_string_value(json_object_get(object, key)));
}

static bool read_mounts(json_t *mounts, struct sandbox *sandbox)
{
	json_t *mount;
	size_t i;

	json_array_foreach(mounts, i, mount) {
		const char *source, *target;
		int read_only;

		if (json_unpack(mount, "{s:s, s:s, s:b}", "source", &source, "target", &target,
				"read_only", &read_only) < 0 ||
		    source[0] != '/' || target[0] != '/')
			return false;
		sandbox_add_workspace(sandbox, source, target, read_only);
		sandbox->workspaces[i].alias = optional_string(mount, "alias");
	}
	return true;
}

static bool read_strategy(const json_t *record, struct sandbox *sandbox)
{
	const char *name = json_string_value(json_object_get(record, "strategy"));

	sandbox->strategy = name != NULL ? strategy_named(name) : STRATEGY_NONE;
	sandbox->copy_dir = optional_string(record, "copy_dir");
	sandbox->runner = optional_string(record, "runner");
	sandbox->writable_git = json_is_true(json_object_get(record, "writable_git"));
	return document_to_strings(json_object_get(record, "protected"), &sandbox->protected) &&
	       (sandbox->strategy == STRATEGY_NONE ||
		(sandbox->strategy < STRATEGY_AUTO && sandbox->workspace_count > 0 &&
		 sandbox->copy_dir != NULL && sandbox->copy_dir[0] == '/'));
}

static bool read_ports(json_t *ports, struct sandbox *sandbox)
{
	json_t *item;
	size_t i;

	json_array_foreach(ports, i, item) {
		const char *address, *protocol;
		struct port port;

		if (json_unpack(item, "{s:s, s:i, s:i, s:s}", "host_ip", &address, "host_port",
				&port.host_port, "sandbox_port", &port.sandbox_port, "protocol",
				&protocol) < 0)
			return false;
		snprintf(port.address, sizeof(port.address), "%s", address);
		snprintf(port.protocol, sizeof(port.protocol), "%s", protocol);
		sandbox_add_port(sandbox, &port);
	}
	return true;
}

static bool read_record(json_t *record, struct sandbox *sandbox)
{
	const char *name, *id, *agent, *created_at, *workdir, *template_id = NULL;
	int ssh_agent, strict, temporary, pids;
	json_int_t memory;

	if (json_unpack(record, "{s:s, s:s, s:s, s:s, s:s, s?s, s:b, s:b, s:b, s:{s:I, s:F, s:i}}",
			"name", &name, "id", &id, "agent", &agent, "created_at", &created_at,
			"workdir", &workdir, "template", &template_id, "ssh_agent", &ssh_agent,
			"strict", &strict, "temporary", &temporary, "limits", "memory", &memory,
			"cpus", &sandbox->limits.cpus, "pids", &pids) < 0)
		return false;
	sandbox->name = xstrdup(name);
	sandbox->id = xstrdup(id);
	sandbox->agent = xstrdup(agent);
	sandbox->created_at = xstrdup(created_at);
	sandbox->workdir = xstrdup(workdir);
	sandbox->template_id = xstrdup_or_null(template_id);
	sandbox->agent_files = optional_string(record, "agent_files");
	sandbox->ssh_agent = ssh_agent;
	sandbox->strict = strict;
	sandbox->temporary = temporary;
	sandbox->limits.memory = (uint64_t)memory;
	sandbox->limits.pids = (unsigned)pids;
	return read_mounts(json_object_get(record, "mounts"), sandbox) &&
	       read_strategy(record, sandbox) &&
	       engine_from_json(json_object_get(record, "engine"), &sandbox->engine) &&
	       read_ports(json_object_get(record, "ports"), sandbox) &&
	       document_to_strings(json_object_get(record, "entrypoint"), &sandbox->entrypoint) &&
	       document_to_strings(json_object_get(record, "startup"), &sandbox->startup) &&
	       document_to_strings(json_object_get(record, "made_with"), &sandbox->made_with) &&
	       document_to_strings(json_object_get(record, "hidden"), &sandbox->hidden) &&
	       document_to_strings(json_object_get(record, "env"), &sandbox->env) &&
	       document_to_strings(json_object_get(record, "git_config"), &sandbox->git_config) &&
	       document_to_strings(json_object_get(record, "host_path"), &sandbox->host_path);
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

json_t *sandbox_mounts_to_json(const struct sandbox *sandbox)
{
	json_auto_t *mounts = json_array();

	for (size_t i = 0; i < sandbox->workspace_count; i++) {
		const struct workspace *mount = &sandbox->workspaces[i];

		if (json_array_append_new(mounts, json_pack("{s:s, s:s, s:b, s:s*}", "source",
							    mount->source, "target", mount->target,
							    "read_only", mount->read_only, "alias",
							    mount->alias)) < 0)
			return NULL;
	}
	return json_incref(mounts);
}

json_t *sandbox_port_to_json(const struct port *port)
{
	return json_pack("{s:s, s:i, s:i, s:s}", "host_ip", port->address, "host_port",
			 port->host_port, "sandbox_port", port->sandbox_port, "protocol",
			 port->protocol);
}

json_t *sandbox_ports_to_json(const struct sandbox *sandbox)
{
	json_t *ports = json_array();

	for (size_t i = 0; i < sandbox->port_count; i++)
		json_array_append_new(ports, sandbox_port_to_json(&sandbox->ports[i]));
	return ports;
}

json_t *sandbox_limits_to_json(const struct limits *limits)
{
	return json_pack("{s:I, s:f, s:i}", "memory", (json_int_t)limits->memory, "cpus",
			 limits->cpus, "pids", (int)limits->pids);
}

/* They are half of a usual record, and parsing records is most of what `sbx ls` does. */
static void drop_empty_lists(json_t *record)
{
	const char *key;
	json_t *value;
	void *next;

	json_object_foreach_safe(record, next, key, value)
		if (json_is_array(value) && json_array_size(value) == 0)
			json_object_del(record, key);
}

int sandbox_save(const struct sandbox *sandbox, const char *dir, struct error *err)
{
	cleanup_free char *path = dir != NULL ? xprintf("%s/" RECORD_FILE, dir)
					      : sandbox_path(sandbox->name, RECORD_FILE);
	json_auto_t *record = json_pack(
		"{s:s, s:s, s:s, s:s, s:s, s:s*, s:b, s:b, s:b, s:o, s:o, s:o, s:o, s:o, s:o, s:o, "
		"s:o, s:o, s:o, s:s*, s:s, s:s*, s:s*, s:b, s:o}",
		"name", sandbox->name, "id", sandbox->id, "agent", sandbox->agent, "created_at",
		sandbox->created_at, "workdir", sandbox->workdir, "template", sandbox->template_id,
		"ssh_agent", sandbox->ssh_agent, "strict", sandbox->strict, "temporary",
		sandbox->temporary, "limits", sandbox_limits_to_json(&sandbox->limits), "mounts",
		sandbox_mounts_to_json(sandbox), "ports", sandbox_ports_to_json(sandbox), "hidden",
		document_from_strings(&sandbox->hidden), "env",
		document_from_strings(&sandbox->env), "git_config",
		document_from_strings(&sandbox->git_config), "host_path",
		document_from_strings(&sandbox->host_path), "entrypoint",
		document_from_strings(&sandbox->entrypoint), "startup",
		document_from_strings(&sandbox->startup), "made_with",
		document_from_strings(&sandbox->made_with), "agent_files", sandbox->agent_files,
		"strategy", strategy_names[sandbox->strategy], "copy_dir", sandbox->copy_dir,
		"runner", sandbox->runner, "writable_git", sandbox->writable_git, "protected",
		document_from_strings(&sandbox->protected));

	if (record == NULL)
		return error_remedy(
			err,
			error_set(err, EILSEQ,
				  "a path, pattern or variable for '%s' is not valid UTF-8",
				  sandbox->name),
			"rename or re-encode it");
	drop_empty_lists(record);
	if (sandbox->engine.kind != ENGINE_NONE &&
	    json_object_set_new(record, "engine", engine_to_json(&sandbox->engine)) < 0)
		return error_set(err, EILSEQ, "a variable for the engine is not valid UTF-8");
	return document_write(path, RECORD_VERSION, record, err);
}

void sandbox_free(struct sandbox *sandbox)
{
	while (sandbox->workspace_count > 0)
		sandbox_remove_workspace(sandbox, sandbox->workspace_count - 1);
	free(sandbox->workspaces);
	free(sandbox->ports);
	free(sandbox->name);
	free(sandbox->id);
	free(sandbox->agent);
	free(sandbox->created_at);
	free(sandbox->workdir);
	free(sandbox->template_id);
	free(sandbox->agent_files);
	free(sandbox->copy_dir);
	free(sandbox->runner);
	engine_free(&sandbox->engine);
	strlist_free(&sandbox->protected);
	strlist_free(&sandbox->entrypoint);
	strlist_free(&sandbox->startup);
	strlist_free(&sandbox->made_with);
	strlist_free(&sandbox->hidden);
	strlist_free(&sandbox->env);
	strlist_free(&sandbox->git_config);
	strlist_free(&sandbox->host_path);
	*sandbox = (struct sandbox){ 0 };
}
