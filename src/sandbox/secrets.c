#include "sandbox/secrets.h"

#include "base/document.h"
#include "base/process.h"
#include "base/text.h"
#include "config/dirs.h"
#include "config/host_env.h"
#include "policy/resource.h"
#include "policy/service.h"
#include "sandbox/furnish.h"
#include "sandbox/protocol.h"
#include "sandbox/record.h"
#include "sandbox/scoped.h"
#include "sandbox/scratch.h"

#define COMMAND_TIMEOUT_MS 60000
#define STATUS_NOT_FOUND 127

static void extend(json_t *secret, const char *key, json_t *more)
{
	if (!json_is_array(json_object_get(secret, key)))
		json_object_set_new(secret, key, json_array());
	json_array_extend(json_object_get(secret, key), more);
}

/* A service's hosts are not stored, so that a later sbx can correct them. */
static void add_service(json_t *secret, const struct service *service)
{
	cleanup_strlist struct strlist variables = { 0 };
	cleanup_strlist struct strlist hosts = { 0 };
	cleanup_strlist struct strlist headers = { 0 };
	json_t *targets = json_array();

	strlist_split(&variables, service->variables, " ");
	strlist_split(&hosts, service->hosts, " ");
	strlist_split(&headers, service->headers, " ");
	strlist_foreach(host, &hosts)
		strlist_foreach(header, &headers)
			json_array_append_new(
				targets, json_pack("{s:s, s:s}", "host", *host, "header", *header));
	json_object_update_new(secret, json_pack("{s:o, s:o, s:s*}", "variables",
						 document_from_strings(&variables), "targets",
						 targets, "placeholder", service->placeholder));
}

void secrets_add_bound_hosts(json_t *secret, json_t *hosts)
{
	json_auto_t *left = json_copy(hosts);
	json_t *targets = json_object_get(secret, "targets"), *value;
	const char *host;
	size_t i;

	json_array_foreach(targets, i, value)
		json_object_del(left, json_string_value(json_object_get(value, "host")));
	json_object_foreach(left, host, value)
		json_array_append_new(targets, json_pack("{s:s}", "host", host));
}

json_t *secrets_combine(json_t *global, json_t *own)
{
	json_t *secrets = json_incref(scoped_member(global, "secrets")), *secret;
	const char *name;

	json_object_update(secrets, scoped_member(own, "secrets"));
	json_object_foreach(secrets, name, secret) {
		json_t *binding = json_object_get(json_object_get(own, "bindings"), name);

		if (service_find(name) != NULL)
			add_service(secret, service_find(name));
		if (!json_is_string(json_object_get(secret, "placeholder")))
			json_object_set_new(secret, "placeholder",
					    json_string(SERVICE_PLACEHOLDER));
		extend(secret, "variables", json_object_get(binding, "variables"));
		extend(secret, "targets", json_object_get(binding, "targets"));
		if (binding != NULL)
			secrets_add_bound_hosts(
				secret, json_object_get(json_object_get(global, "bindings"), name));
	}
	return secrets;
}

int secrets_load(const char *sandbox, json_t **secrets, struct error *err)
{
	json_auto_t *global = NULL;
	json_auto_t *own = sandbox == NULL ? json_object() : NULL;
	int result;

	if ((result = scoped_load(NULL, SECRETS_FILE, &global, err)) < 0 ||
	    (own == NULL && (result = scoped_load(sandbox, SECRETS_FILE, &own, err)) < 0))
		return result;
	*secrets = secrets_combine(global, own);
	return 0;
}

json_t *secrets_binding(json_t *bindings, const char *service)
{
	json_t *binding = scoped_member(bindings, service);

	extend(binding, "variables", NULL);
	extend(binding, "targets", NULL);
	return binding;
}

char *secrets_hosts(const json_t *secret, const char *separator)
{
	json_auto_t *seen = json_object();
	cleanup_strlist struct strlist hosts = { 0 };
	const json_t *target;
	size_t i;

	json_array_foreach(json_object_get(secret, "targets"), i, target) {
		const char *host = json_string_value(json_object_get(target, "host"));

		if (json_object_get(seen, host) == NULL &&
		    json_object_set_new(seen, host, json_true()) == 0)
			strlist_add(&hosts, host);
	}
	return strlist_join(&hosts, separator);
}

static void add_environment_variables(const char *sandbox, struct strlist *env)
{
	json_auto_t *stored = NULL;
	struct error ignored;
	const char *name;
	json_t *value;

	scoped_load(sandbox, SECRETS_VARIABLES_FILE, &stored, &ignored);
	json_object_foreach(json_object_get(stored, "variables"), name, value)
		if (json_is_string(value))
			strlist_take(env, xprintf("%s=%s", name, json_string_value(value)));
}

void secrets_prepend_variables(const char *sandbox, struct strlist *env)
{
	cleanup_strlist struct strlist own = *env;
	json_auto_t *secrets = NULL;
	struct error ignored;
	const char *name;
	json_t *secret;

	*env = (struct strlist){ 0 };
	add_environment_variables(sandbox, env);
	secrets_load(sandbox, &secrets, &ignored);
	json_object_foreach(secrets, name, secret) {
		cleanup_strlist struct strlist variables = { 0 };

		document_to_strings(json_object_get(secret, "variables"), &variables);
		strlist_foreach(variable, &variables)
			strlist_take(env, xprintf("%s=%s", *variable,
						  json_string_value(
							  json_object_get(secret, "placeholder"))));
	}
	/* Java prints a line about this at every run, so it is set only where our CA is used. */
	if (json_object_size(secrets) > 0)
		strlist_add(env, INIT_ENV_FALLBACK "JAVA_TOOL_OPTIONS=" FURNISH_JAVA_OPTION);
	strlist_extend(env, &own);
}

bool secrets_is_variable(const char *name)
{
	return name[0] != '\0' && text_only(name, TEXT_LETTERS_AND_DIGITS "_");
}

int secrets_add_target(json_t *secret, const char *host, const char *header, const char *format,
		       const char *username, struct error *err)
{
	struct resource resource;
	int result = resource_parse(host, &resource, err);

	if (result == 0 && (resource.name == NULL || text_only(resource.name, "*?.")))
		result =
			error_set(err, EINVAL, "a secret goes to a host's name, not to '%s'", host);
	else if (result == 0 && header != NULL &&
		 (header[0] == '\0' || !text_only(header, TEXT_LETTERS_AND_DIGITS "-_")))
		result = error_set(err, EINVAL, "'%s' is not a header's name", header);
	else if (result == 0 && format != NULL &&
		 (!text_is_printable(format) || strstr(format, "%s") == NULL))
		result = error_set(err, EINVAL, "a header's format is one line, with %%s in it");
	if (result == 0)
		json_array_append_new(json_object_get(secret, "targets"),
				      json_pack("{s:s, s:s*, s:s*, s:s*}", "host", resource.text,
						"header", header, "format", format, "username",
						username));
	resource_free(&resource);
	return result;
}

int secrets_check_value(char *value, struct error *err)
{
	size_t length = strlen(value);

	while (length > 0 && strchr("\r\n \t", value[length - 1]) != NULL)
		value[--length] = '\0';
	if (text_after(value, TEXT_BYTE_ORDER_MARK) != NULL)
		memmove(value, value + strlen(TEXT_BYTE_ORDER_MARK),
			length - strlen(TEXT_BYTE_ORDER_MARK) + 1);
	if (value[0] == '\0' || length > SECRETS_MAX_VALUE || !text_is_printable(value))
		return error_set(err, EINVAL, "a secret is one line of text, of 1 to %zu bytes",
				 SECRETS_MAX_VALUE);
	return 0;
}

/* What it printed is left out, since that may hold the secret. */
static int explain_failure(int status, struct error *err)
{
	error_set(err, EIO, "the secret's command failed, with status %d", status);
	if (status == STATUS_NOT_FOUND)
		return error_remedy(err, -EIO,
				    "a program was not found; install it outside the writable "
				    "mounts, or give its absolute path");
	return error_remedy(
		err, -EIO,
		"it runs in an empty folder, with few variables but PATH and HOME; try it by hand");
}

int secrets_run_command(const char *command, const json_t *inherited, char **value,
			struct error *err)
{
	cleanup_scratch struct scratch dir = SCRATCH_NONE;
	cleanup_strlist struct strlist writable = { 0 };
	cleanup_strlist struct strlist env = { 0 };
	cleanup_buffer struct buffer output = { 0 };
	cleanup_buffer struct buffer errors = { 0 };
	int result = scratch_make(&dir, err);

	sandboxes_writable_dirs(&writable);
	strlist_take(&env, host_env_search_path(&writable));
	strlist_take(&env, xprintf("HOME=%s", dirs_home()));
	document_to_strings(inherited, &env);
	if (result == 0)
		result = process_capture_with(
			(char *[]){ "env", "-C", dir.path, "/bin/sh", "-c", (char *)command, NULL },
			env.items, COMMAND_TIMEOUT_MS, &output, &errors, err);
	*value = buffer_take(&output);
	if (result > 0)
		return explain_failure(result, err);
	return result < 0 ? result : secrets_check_value(*value, err);
}
