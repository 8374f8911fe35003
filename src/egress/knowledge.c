#include "egress/knowledge.h"

#include <pthread.h>
#include <sys/stat.h>

#include "base/url.h"
#include "config/dirs.h"
#include "config/host_env.h"
#include "config/log.h"
#include "config/settings.h"
#include "egress/apt_proxy.h"
#include "egress/upstream.h"
#include "sandbox/rules.h"
#include "sandbox/scoped.h"
#include "sandbox/secrets.h"

static struct {
	pthread_mutex_t mutex;
	const char *sandbox;
	struct strlist files;
	uint64_t stamp;
	struct knowledge *current;
} store = { PTHREAD_MUTEX_INITIALIZER };

void knowledge_init(const char *sandbox)
{
	store.sandbox = sandbox;
	strlist_take(&store.files, scoped_path(NULL, RULES_FILE));
	strlist_take(&store.files, scoped_path(sandbox, RULES_FILE));
	strlist_take(&store.files, scoped_path(NULL, SECRETS_FILE));
	strlist_take(&store.files, scoped_path(sandbox, SECRETS_FILE));
	strlist_take(&store.files, state_path(HOST_ENV_FILE));
	strlist_take(&store.files, config_path(SETTINGS_FILE));
}

static uint64_t current_stamp(void)
{
	uint64_t stamp = 1;

	strlist_foreach(path, &store.files) {
		struct stat status = { 0 };

		stat(*path, &status);
		stamp = (stamp * 1000003 + status.st_ino) * 1000003 + (uint64_t)status.st_size;
		stamp = (stamp * 1000003 + (uint64_t)status.st_ctim.tv_sec) * 1000003 +
			(uint64_t)status.st_ctim.tv_nsec;
	}
	return stamp;
}

static void read_proxy(struct knowledge *knowledge)
{
	cleanup_settings struct settings settings = { 0 };
	cleanup_free char *exceptions = host_env_get(HOST_ENV_NO_PROXY);
	const char *setting;
	struct error reported_elsewhere;

	settings_load(&settings, &reported_elsewhere);
	setting = settings_string(&settings, SETTING_PROXY);
	knowledge->proxy = setting[0] == '\0'       ? host_env_get(HOST_ENV_PROXY)
			   : streq(setting, "none") ? NULL
						    : xstrdup(setting);
	knowledge->apt_proxies = setting[0] == '\0' ? apt_proxy_routes() : NULL;
	strlist_split(&knowledge->no_proxy, exceptions != NULL ? exceptions : "", ", ");
}

static struct knowledge *read_all(void)
{
	struct knowledge *knowledge = xzalloc(sizeof(*knowledge));
	struct error err;

	knowledge->sandbox = store.sandbox;
	knowledge->users = 1;
	if (rules_load(store.sandbox, &knowledge->rules, &err) < 0) {
		log_error(&err);
		net_rules_free(&knowledge->rules);
	}
	if (secrets_load(store.sandbox, &knowledge->secrets, &err) < 0)
		log_error(&err);
	read_proxy(knowledge);
	return knowledge;
}

struct knowledge *knowledge_get(void)
{
	struct knowledge *knowledge;
	uint64_t stamp = current_stamp();

	pthread_mutex_lock(&store.mutex);
	if (store.current == NULL || stamp != store.stamp) {
		knowledge_release(&store.current);
		store.stamp = current_stamp();
		store.current = read_all();
	}
	knowledge = store.current;
	knowledge->users++;
	pthread_mutex_unlock(&store.mutex);
	return knowledge;
}

void knowledge_release(struct knowledge **knowledge)
{
	struct knowledge *released = *knowledge;

	*knowledge = NULL;
	if (released == NULL || --released->users > 0)
		return;
	net_rules_free(&released->rules);
	json_decref(released->secrets);
	json_decref(released->apt_proxies);
	strlist_free(&released->no_proxy);
	free(released->proxy);
	free(released);
}

const char *knowledge_proxy_for(const struct knowledge *knowledge, const char *host, int port)
{
	cleanup_free char *authority = url_authority(host, port);
	const char *apts = json_string_value(json_object_get(knowledge->apt_proxies, authority));

	if (upstream_is_exempt(&knowledge->no_proxy, host))
		return NULL;
	return apts != NULL ? apts : knowledge->proxy;
}
