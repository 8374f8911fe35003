#include "env/environment.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "config/dirs.h"
#include "env/format.h"
#include "env/merge.h"
#include "policy/name.h"
#include "sandbox/host_path.h"
#include "spec/arguments.h"
#include "spec/reader.h"

#define BASE_FILE "." ENVIRONMENT_FILE

static int find_file(const char *path, struct strlist *files, struct error *err)
{
	struct stat status;
	cleanup_free char *file = stat(path, &status) == 0 && S_ISDIR(status.st_mode)
					  ? xprintf("%s/" ENVIRONMENT_FILE, path)
					  : xstrdup(path);
	cleanup_free char *absolute = NULL;
	int result = host_path_resolve(file, false, &absolute, err);

	if (result < 0)
		return result;
	if (stat(absolute, &status) < 0)
		return error_remedy(
			err, error_errno(err, "cannot read %s", absolute),
			"name the project's folder, or start a file with: sbx env init");
	if (!S_ISREG(status.st_mode) || !text_is_printable(absolute))
		return error_set(err, EINVAL, "%s is not a regular file with a printable name",
				 absolute);
	strlist_add(files, absolute);
	return 0;
}

static int find_files(const struct strlist *paths, struct environment *environment,
		      struct error *err)
{
	cleanup_free char *base = xprintf("%s/" BASE_FILE, dirs_home());
	bool has_base = paths->count == 0 && access(base, F_OK) == 0;
	int result = has_base ? find_file(base, &environment->files, err) : 0;

	if (result == 0 && paths->count == 0)
		result = find_file(".", &environment->files, err);
	strlist_foreach(path, paths)
		result = result < 0 ? result : find_file(*path, &environment->files, err);
	if (result < 0)
		return result;
	environment->dir = path_parent(environment->files.items[has_base]);
	environment->own_file = has_base;
	return 0;
}

/* `TEXT` is short for `{KEY: TEXT}`. */
static json_t *long_form(json_t *node, const char *key)
{
	json_t *mapping = json_is_string(node) ? json_pack("{s:O}", key, node) : json_incref(node);

	*spec_origin(mapping) = *spec_origin(node);
	return mapping;
}

static int read_layer(const char *path, json_t *layers, struct error *err)
{
	cleanup_close int fd = host_path_open(path, err);
	json_auto_t *layer = NULL;
	int result = fd < 0 ? fd : spec_read(fd, path, &layer, err);
	const char *key;
	json_t *value;
	void *next;

	if (result < 0)
		return result;
	/* These are a place for anchors. */
	json_object_foreach_safe(layer, next, key, value)
		if (text_after(key, "x-") != NULL)
			json_object_del(layer, key);
	json_array_append(layers, layer);
	return spec_check_shape(layer, env_format, err);
}

/* It applies to every project, so it must not give them all one sandbox or one folder. */
static int check_base(json_t *base, struct error *err)
{
	json_t *path = document_get(base, json_is_string(document_get(base, "workspace"))
						  ? "workspace"
						  : "workspace.path");
	const char *inside = path != NULL ? text_after(json_string_value(path), "${{") : NULL;

	if (document_get(base, "name") != NULL)
		return spec_fail_key(err, document_get(base, "name"),
				     "~/" BASE_FILE " cannot set name");
	if (path != NULL &&
	    (inside == NULL || text_after(inside + strspn(inside, " "), "env.projectDir") == NULL))
		return spec_fail(err, path,
				 "in ~/" BASE_FILE
				 ", workspace must start with ${{ env.projectDir }}");
	return 0;
}

static void make_absolute(json_t *path, const char *dir)
{
	cleanup_free char *expanded = NULL;
	cleanup_free char *joined = NULL;
	cleanup_free char *normal = NULL;

	if (path == NULL)
		return;
	expanded = dirs_expand_home(streq(json_string_value(path), "~") ? "~/"
									: json_string_value(path));
	joined = xprintf("%s/%s", expanded[0] == '/' ? "" : dir, expanded);
	normal = path_normalise(joined);
	json_string_set_nocheck(path, normal);
}

/* A relative path starts at the file that has it. */
static void settle_paths(json_t *layer, const char *dir)
{
	json_t *entry, *kits = document_get(layer, "kits");
	const char *key;
	size_t i;

	if (document_get(layer, "workspace") != NULL)
		json_object_set_new(layer, "workspace",
				    long_form(document_get(layer, "workspace"), "path"));
	make_absolute(document_get(layer, "workspace.path"), dir);
	json_array_foreach(document_get(layer, "additionalWorkspaces"), i, entry)
		make_absolute(document_get(entry, "path"), dir);
	json_object_foreach(document_get(layer, "mounts"), key, entry)
		make_absolute(entry, dir);
	json_array_foreach(kits, i, entry) {
		json_array_set_new(kits, i, entry = long_form(entry, "source"));
		if (text_after(spec_text_or(entry, "source", ""), "git+") == NULL)
			make_absolute(document_get(entry, "source"), dir);
	}
	json_array_foreach(document_get(layer, "mcp.servers"), i, entry)
		if (strchr(spec_text_or(entry, "command", ""), '/') != NULL)
			make_absolute(document_get(entry, "command"), dir);
	if (strspn(spec_text_or(layer, "sandboxOptions.template", ""), ".~") > 0)
		make_absolute(document_get(layer, "sandboxOptions.template"), dir);
}

static void settle_workdirs(struct environment *environment)
{
	json_t *commands, *command;
	const char *phase;
	size_t i;

	json_object_foreach(document_get(environment->spec, "lifecycle"), phase, commands)
		json_array_foreach(commands, i, command)
			make_absolute(document_get(command, "workdir"), environment->dir);
}

static int choose_arguments(json_t *layers, struct arguments *arguments, json_t *values,
			    struct error *err)
{
	json_auto_t *declared = json_object();
	json_t *layer;
	size_t i;

	json_array_foreach(layers, i, layer) {
		json_auto_t *only_args = json_pack("{s:O*}", "args", document_get(layer, "args"));

		if (spec_check_values(only_args, env_format, err) < 0)
			return -EINVAL;
		env_merge(declared, document_get(layer, "args"));
		json_object_del(layer, "args");
	}
	if (env_format_check_arguments(declared, err) < 0 ||
	    arguments_choose(arguments, declared, NULL, values, err) < 0)
		return -EINVAL;
	return arguments_check_used(arguments, err);
}

static int merge_layers(json_t *layers, const struct strlist *given,
			struct environment *environment, struct error *err)
{
	cleanup_arguments struct arguments arguments = { 0 };
	json_auto_t *values = json_pack("{s:s}", "projectDir", environment->dir);
	json_t *layer;
	size_t i;

	if (arguments_open(&arguments, "env", given, err) < 0 ||
	    choose_arguments(layers, &arguments, values, err) < 0)
		return -EINVAL;
	json_array_foreach(layers, i, layer) {
		cleanup_free char *dir = path_parent(environment->files.items[i]);

		json_object_set_new(values, "fileDir", json_string(dir));
		if (arguments_expand(&arguments, layer, values, err) < 0 ||
		    spec_check_values(layer, env_format, err) < 0)
			return -EINVAL;
		settle_paths(layer, dir);
		env_merge(environment->spec, layer);
		*spec_origin(environment->spec) = *spec_origin(layer);
	}
	settle_workdirs(environment);
	return env_format_check(environment->spec, err);
}

int environment_load(const struct strlist *paths, const struct strlist *arguments, const char *name,
		     struct environment *environment, struct error *err)
{
	json_auto_t *layers = json_array();
	int result = find_files(paths, environment, err);
	const json_t *spec = environment->spec = json_object();

	strlist_foreach(file, &environment->files)
		result = result < 0 ? result : read_layer(*file, layers, err);
	if (result < 0 ||
	    (environment->own_file > 0 &&
	     (result = check_base(json_array_get(layers, 0), err)) < 0) ||
	    (result = merge_layers(layers, arguments, environment, err)) < 0)
		return result;
	name = name != NULL ? name : spec_text(spec, "name");
	environment->name = name != NULL
				    ? xstrdup(name)
				    : name_suggest(spec_text(spec, "agent"),
						   path_last(spec_text_or(spec, "workspace.path",
									  environment->dir)),
						   1);
	return name_check(environment->name, err);
}

void environment_free(struct environment *environment)
{
	json_decref(environment->spec);
	strlist_free(&environment->files);
	free(environment->dir);
	free(environment->name);
}

void environment_mask(struct environment *environment)
{
	static const char mask[] = "********";
	const char *name;
	json_t *entry;

	json_object_foreach(document_get(environment->spec, "secrets"), name, entry)
		json_string_set(document_get(entry, "value"), mask);
	json_object_foreach(document_get(environment->spec, "registries"), name, entry)
		json_string_set(document_get(entry, "secret.value"), mask);
}
