#include "config/host_env.h"

#include "base/document.h"
#include "base/path.h"
#include "config/dirs.h"

#define HOST_ENV_VERSION 1

static char *trusted_part(const char *search, const struct strlist *untrusted)
{
	cleanup_strlist struct strlist dirs = { 0 };
	cleanup_strlist struct strlist kept = { 0 };

	strlist_split(&dirs, search != NULL ? search : "", ":");
	strlist_foreach(dir, &dirs) {
		cleanup_free char *real = (*dir)[0] == '/' ? path_resolve(*dir) : NULL;

		if (real != NULL && strchr(real, ':') == NULL &&
		    (untrusted == NULL || !path_leads_through(untrusted, *dir)))
			strlist_add(&kept, real);
	}
	return kept.count > 0 ? strlist_join(&kept, ":") : xstrdup("/usr/bin:/bin");
}

char *host_env_search_path(const struct strlist *untrusted)
{
	cleanup_free char *noted = host_env_get("PATH");
	cleanup_free char *search = trusted_part(noted, untrusted);

	return xprintf("PATH=%s", search);
}

void host_env_note(const struct strlist *untrusted)
{
	cleanup_free char *search = trusted_part(getenv("PATH"), untrusted);
	cleanup_free char *path = state_path(HOST_ENV_FILE);
	cleanup_strlist struct strlist names = { 0 };
	json_auto_t *noted = json_object();
	struct error ignored;

	strlist_split(&names, "PATH " HOST_ENV_NAMES, " ");
	strlist_foreach(name, &names) {
		const char *value = streq(*name, "PATH") ? search : getenv(*name);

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
