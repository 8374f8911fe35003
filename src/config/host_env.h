/*
 * The few of the user's variables that say how this machine reaches the network: proxies,
 * certificates and registries. Our background programs have no environment, so commands note them.
 */
#pragma once

#include "base/strlist.h"

#define HOST_ENV_FILE "host-env.json"

/* `untrusted`, unless NULL, has directories that a sandbox can write. PATH leaves them out. */
void host_env_note(const struct strlist *untrusted);
/* The noted PATH, as an allocated assignment, without what is relative or untrusted. */
char *host_env_search_path(const struct strlist *untrusted);
/* The first that was set of some names, separated by spaces. Allocated, or NULL. */
char *host_env_get(const char *names);

#define HOST_ENV_PROXY "https_proxy HTTPS_PROXY http_proxy HTTP_PROXY"
#define HOST_ENV_NO_PROXY "no_proxy NO_PROXY"
#define HOST_ENV_CERTIFICATES "SSL_CERT_FILE CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS"
#define HOST_ENV_NPM "npm_config_registry NPM_CONFIG_REGISTRY"
#define HOST_ENV_PIP "PIP_INDEX_URL"
/* All that are noted, beside PATH. */
#define HOST_ENV_NAMES                                                                             \
	HOST_ENV_PROXY " " HOST_ENV_NO_PROXY " " HOST_ENV_CERTIFICATES " " HOST_ENV_NPM            \
		       " " HOST_ENV_PIP
