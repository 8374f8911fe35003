#include "egress/apt_proxy.h"

#include <strings.h>

#include "base/process.h"
#include "base/url.h"
#include "config/mirrors.h"

#define ASK_TIMEOUT_MS 10000

/* `settings` has KEY=VALUE items. */
static const char *find(const struct strlist *settings, const char *scheme, const char *host)
{
	cleanup_free char *key =
		xprintf("Acquire::%s::Proxy%s%s=", scheme, host[0] != '\0' ? "::" : "", host);

	strlist_foreach(setting, settings)
		if (strncasecmp(*setting, key, strlen(key)) == 0 && (*setting)[strlen(key)] != '\0')
			return *setting + strlen(key);
	return NULL;
}

/* As in apt, a host's own setting comes first, and https falls back on http's. */
static const char *proxy_for(const struct strlist *settings, const struct url *source)
{
	const char *choices[] = { find(settings, source->scheme, source->host),
				  find(settings, "http", source->host),
				  find(settings, source->scheme, ""), find(settings, "http", "") };

	for (size_t i = 0; i < ARRAY_SIZE(choices); i++)
		if (choices[i] != NULL)
			return strstr(choices[i], "://") != NULL ? choices[i] : NULL;
	return NULL;
}

json_t *apt_proxy_routes(void)
{
	char *argv[] = { "/usr/bin/apt-config", "dump", "--format", "%f=%v%n", "Acquire", NULL };
	cleanup_strlist struct strlist sources = { 0 };
	cleanup_strlist struct strlist settings = { 0 };
	cleanup_buffer struct buffer answer = { 0 };
	cleanup_buffer struct buffer errors = { 0 };
	json_t *routes = json_object();
	struct error ignored;

	mirrors_apt_proxied(&sources);
	if (sources.count > 0)
		process_capture(argv, ASK_TIMEOUT_MS, &answer, &errors, &ignored);
	strlist_split(&settings, buffer_string(&answer), "\n");
	strlist_foreach(text, &sources) {
		cleanup_url struct url source = { 0 };
		const char *proxy =
			url_parse(*text, &source) ? proxy_for(&settings, &source) : NULL;
		cleanup_free char *authority =
			proxy != NULL ? url_authority(source.host, source.port) : NULL;

		if (proxy != NULL)
			json_object_set_new(routes, authority, json_string(proxy));
	}
	return routes;
}
