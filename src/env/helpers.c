#include "env/helpers.h"

#include <ctype.h>
#include <limits.h>

#include "base/document.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "config/dirs.h"
#include "env/mounts.h"

static void add(struct env_plan *plan, const char *key, json_t *words, const char *dir)
{
	json_array_append_new(plan->helpers, json_pack("{s:s, s:O, s:s*}", "key", key, "words",
						       words, "dir", dir));
}

void env_helpers_add_argv(struct env_plan *plan, const char *key, json_t *argv)
{
	add(plan, key, argv, NULL);
}

/* Splits roughly as a shell does. Quoted text may be a script, so it also counts in pieces. */
void env_helpers_add_script(struct env_plan *plan, const char *key, const char *script,
			    const char *dir)
{
	cleanup_strlist struct strlist words = { 0 };
	json_auto_t *array = NULL;

	strlist_split(&words, script, " \t\n;&|()<>`\"'");
	strlist_split(&words, script, "\"'");
	array = document_from_strings(&words);
	add(plan, key, array, dir);
}

static char *expand(const char *word, const struct environment *environment)
{
	const char *workspace = spec_text_or(environment->spec, "workspace.path", "");
	const struct {
		const char *start, *value;
	} forms[] = {
		{ "~", dirs_home() },
		{ "$HOME", dirs_home() },
		{ "${HOME}", dirs_home() },
		{ "$SBX_ENV_DIR", environment->dir },
		{ "${SBX_ENV_DIR}", environment->dir },
		{ "$SBX_WORKSPACE", workspace },
		{ "${SBX_WORKSPACE}", workspace },
	};

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
		if (text_after(word, forms[i].start) != NULL)
			return xprintf("%s%s", forms[i].value, text_after(word, forms[i].start));
	return xstrdup(word);
}

/* The host path that a word may stand for, allocated, or NULL. */
static char *path_of(const char *word, const char *dir, const struct environment *environment)
{
	const char *equals = word[0] != '/' ? strchr(word, '=') : NULL;
	cleanup_free char *path = expand(equals != NULL ? equals + 1 : word, environment);

	if (strchr(path, '/') == NULL)
		return isalnum((unsigned char)path[0]) ? process_find_program(path) : NULL;
	if (path[0] == '/')
		return path_normalise(path);
	if (dir == NULL || strpbrk(path, ": \n") != NULL)
		return NULL;
	free(path);
	path = xprintf("%s/%s", dir, equals != NULL ? equals + 1 : word);
	return path_normalise(path);
}

static char *first_writable(const json_t *helper, const struct environment *environment,
			    const struct strlist *writable, json_t *harmless)
{
	const char *dir = spec_text(helper, "dir");
	const json_t *item;
	size_t i;

	json_array_foreach(document_get(helper, "words"), i, item) {
		const char *word = json_string_value(item);
		char *path;

		if (json_object_get(harmless, word) != NULL || strlen(word) > PATH_MAX)
			continue;
		path = path_of(word, dir, environment);
		if (path != NULL && path_leads_through(writable, path))
			return path;
		free(path);
		if (strchr(word, '/') == NULL)
			json_object_set_new(harmless, word, json_true());
	}
	return NULL;
}

void env_helpers_warn(const struct env_plan *plan, const json_t *shown, struct strlist *warnings)
{
	cleanup_strlist struct strlist writable = { 0 };
	json_auto_t *harmless = json_object();
	const json_t *helper;
	size_t i;

	if (json_array_size(plan->helpers) == 0)
		return;
	env_mounts_writable(plan, &writable);
	sandboxes_writable_dirs(&writable);
	json_array_foreach(plan->helpers, i, helper) {
		const char *key = spec_text(helper, "key"), *dir = spec_text(helper, "dir");
		cleanup_free char *path = NULL;

		if (json_object_get(shown, key) == NULL)
			continue;
		path = first_writable(helper, plan->request->environment, &writable, harmless);
		if (path != NULL || (dir != NULL && path_leads_through(&writable, dir)))
			strlist_take(
				warnings,
				xprintf("%s %s %s, which is in a writable mount: a sandbox may "
					"change what runs on this machine",
					key, path != NULL ? "uses" : "runs in",
					path != NULL ? path : dir));
	}
}
