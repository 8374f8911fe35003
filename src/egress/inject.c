#include "egress/inject.h"

#include <pthread.h>
#include <strings.h>

#include "egress/knowledge.h"
#include "egress/seal.h"
#include "sandbox/secrets.h"

#define HTTPS_PORT 443

/* Servers commonly repeat these in a reply or a log, or they route or frame the request. */
static const char *const barred_headers[] = {
	"host",    "origin",         "referer",           "user-agent",   "connection",
	"upgrade", "content-length", "transfer-encoding", "content-type", "x-request-id",
};

/* Unless a secret names its header, it goes only in one that has any of these in its name. */
static const char *const credential_words[] = { "auth", "key", "token", "secret" };

static _Atomic int64_t outputs_kept_until;

static const char *text_of(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

static bool target_matches(const json_t *target, const char *host, int port)
{
	struct resource resource;
	struct in6_addr address;
	struct error ignored;
	bool matches;

	if (text_of(target, "host") == NULL ||
	    resource_parse(text_of(target, "host"), &resource, &ignored) < 0)
		return false;
	if (ip_parse(host, &address))
		matches = resource.name == NULL && IN6_ARE_ADDR_EQUAL(&address, &resource.network);
	else
		matches = resource.name != NULL &&
			  resource_matches(&resource,
					   streq(host, RESOURCE_HOST_NAME) ? "localhost" : host);
	matches = matches && port == (resource.port != 0 ? resource.port : HTTPS_PORT);
	resource_free(&resource);
	return matches;
}

bool inject_applies(json_t *secrets, const char *host, int port)
{
	json_t *secret, *target;
	const char *name;
	size_t i;

	json_object_foreach(secrets, name, secret)
		json_array_foreach(json_object_get(secret, "targets"), i, target)
			if (target_matches(target, host, port))
				return true;
	return false;
}

static int run_command(const json_t *secret, const char *command, char **value, struct error *err)
{
	const char *sealed = text_of(secret, "inherited");
	cleanup_wipe char *text = NULL;
	json_auto_t *inherited = NULL;
	int result = sealed != NULL ? seal_open(sealed, &text, err) : 0;

	if (result < 0)
		return result;
	inherited = text != NULL ? json_loads(text, 0, NULL) : NULL;
	return secrets_run_command(command, inherited, value, err);
}

/* One command runs at a time, so a burst of requests runs it once. */
static int run_or_recall(const json_t *secret, const char *command, int64_t refresh_s, char **value,
			 struct error *err)
{
	const char *sealed = text_of(secret, "sealed");
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	static json_t *outputs;
	const json_t *kept;
	int result = 0;

	pthread_mutex_lock(&mutex);
	outputs = outputs != NULL ? outputs : json_object();
	kept = json_object_get(outputs, sealed);
	if (clock_ms() < json_integer_value(json_object_get(kept, "until"))) {
		*value = xstrdup(text_of(kept, "value"));
	} else if ((result = run_command(secret, command, value, err)) == 0) {
		json_int_t until = clock_ms() + refresh_s * 1000;

		json_object_set_new(outputs, sealed,
				    json_pack("{s:s, s:I}", "value", *value, "until", until));
		outputs_kept_until = until > outputs_kept_until ? until : outputs_kept_until;
	}
	pthread_mutex_unlock(&mutex);
	return result;
}

bool inject_keeps_outputs(void)
{
	return clock_ms() < outputs_kept_until;
}

static int value_of(const char *name, const json_t *secret, char **value, struct error *err)
{
	const char *sealed = text_of(secret, "sealed");
	const json_t *refresh = json_object_get(secret, "refresh");
	cleanup_wipe char *command = NULL;
	int result =
		seal_open(sealed != NULL ? sealed : "", refresh != NULL ? &command : value, err);

	if (result == 0 && refresh != NULL)
		result = run_or_recall(secret, command, json_integer_value(refresh), value, err);
	return result < 0 ? error_prefix(err, -EIO, "cannot use the secret %s", name) : 0;
}

/* Only a whole word counts, so one placeholder cannot pass for a part of another. */
static const char *find_word(const char *text, const char *word)
{
	for (const char *at = text; text != NULL && (at = strstr(at, word)) != NULL; at++)
		if ((at == text || strchr(" :=\"", at[-1]) != NULL) &&
		    strchr(" :;,\"", at[strlen(word)]) != NULL)
			return at;
	return NULL;
}

static char *splice_in(const char *text, const char *at, size_t length, const char *value)
{
	return xprintf("%.*s%s%s", (int)(at - text), text, value, at + length);
}

/* Basic authentication, as git uses, hides the placeholder in base64. */
static int replace_in(char **header, const char *name, const json_t *secret, struct error *err)
{
	const char *placeholder = text_of(secret, "placeholder");
	cleanup_free char *decoded = http_basic_decode(*header);
	const char *text = decoded != NULL ? decoded : *header, *at = find_word(text, placeholder);
	cleanup_wipe char *value = NULL;
	cleanup_wipe char *replaced = NULL;
	int result = at != NULL ? value_of(name, secret, &value, err) : 0;

	if (at == NULL || result < 0)
		return result;
	replaced = splice_in(text, at, strlen(placeholder), value);
	free(*header);
	*header = decoded != NULL ? http_basic(replaced) : xstrdup(replaced);
	return 0;
}

static int set_outright(struct http_request *request, const json_t *target, const char *name,
			const json_t *secret, struct error *err)
{
	const char *format = text_of(target, "format"), *header = text_of(target, "header");
	cleanup_wipe char *value = NULL;
	cleanup_wipe char *credentials = NULL;
	cleanup_wipe char *whole = NULL;
	int result = value_of(name, secret, &value, err);

	if (result < 0)
		return result;
	if (format != NULL && strstr(format, "%s") != NULL) {
		whole = splice_in(format, strstr(format, "%s"), strlen("%s"), value);
	} else {
		credentials = xprintf("%s:%s", text_of(target, "username"), value);
		whole = http_basic(credentials);
	}
	http_set_header(request, header != NULL ? header : "Authorization", whole);
	return 0;
}

static bool may_carry(const char *header, const char *only)
{
	for (size_t i = 0; i < ARRAY_SIZE(barred_headers); i++)
		if (strcasecmp(header, barred_headers[i]) == 0)
			return false;
	for (size_t i = 0; i < ARRAY_SIZE(credential_words) && only == NULL; i++)
		if (strcasestr(header, credential_words[i]) != NULL)
			return true;
	return only != NULL && strcasecmp(header, only) == 0;
}

static int apply(struct http_request *request, const json_t *target, const char *name,
		 const json_t *secret, struct error *err)
{
	const char *header = text_of(target, "header");
	int result = 0;

	if (text_of(target, "format") != NULL || text_of(target, "username") != NULL)
		return header == NULL || may_carry(header, header)
			       ? set_outright(request, target, name, secret, err)
			       : 0;
	for (size_t i = 0; i < request->names.count && result == 0; i++)
		if (may_carry(request->names.items[i], header))
			result = replace_in(&request->values.items[i], name, secret, err);
	return result;
}

int inject(struct http_request *request, const char *host, int port, struct error *err)
{
	cleanup_knowledge struct knowledge *knowledge = knowledge_get();
	json_t *secret, *target;
	const char *name;
	int result = 0;
	size_t i;

	if (http_is_trace(request))
		return 0;
	/* A server may answer without reading this body, and then take it for the next request. */
	if (http_header(request, "expect") != NULL)
		http_set_header(request, "Connection", "close");
	json_object_foreach(knowledge->secrets, name, secret)
		json_array_foreach(json_object_get(secret, "targets"), i, target)
			if (result == 0 && target_matches(target, host, port))
				result = apply(request, target, name, secret, err);
	return result;
}
