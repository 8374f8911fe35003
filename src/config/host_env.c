#include "config/host_env.h"

#include "base/document.h"
#include "config/dirs.h"

#define HOST_ENV_VERSION 1

void host_env_note(void)
{
	cleanup_free char *path = state_path(HOST_ENV_FILE);
	cleanup_strlist struct strlist names = { 0 };
	json_auto_t *noted = json_object();
	struct error ignored;

	strlist_split(&names,
		      "PATH " HOST_ENV_PROXY " " HOST_ENV_NO_PROXY " " HOST_ENV_CERTIFICATES
		      " " HOST_ENV_NPM " " HOST_ENV_PIP,
		      " ");
	strlist_foreach(name, &names) {
		const char *value = getenv(*name);

		if (value != NULL && value[0] != '\0')
			json_object_set_new(noted, *name, json_string(value));
	}
	if (dirs_prepare_state(&ignored) == 0)
		document_save(path, HOST_ENV_VERSION, noted, &ignored);
}

char *host_env_get(const char *names)
{
	cleanup_free char *path = state_path(HOST_ENV_FILE);
	cleanup_strlist struct strlist each = { 0 };
	json_auto_t *noted = NULL;
	struct error ignored;

	document_load(path, HOST_ENV_VERSION, &noted, &ignored);
	strlist_split(&each, names, " ");
	strlist_foreach(name, &each)
		if (json_is_string(json_object_get(noted, *name)))
			return xstrdup(json_string_value(json_object_get(noted, *name)));
	return NULL;
}
