#include "env/credentials.h"

#include <ctype.h>
#include <sodium.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/document.h"
#include "base/text.h"
#include "cli/secret_input.h"
#include "env/helpers.h"
#include "env/inherited.h"
#include "policy/service.h"
#include "sandbox/scoped.h"
#include "sandbox/secrets.h"

#define AUTH_FILE_VARIABLE "REGISTRY_AUTH_FILE"
#define SHOWN_DIGEST_BYTES 8

/* The shell command that prints a source's value, allocated, or NULL if that is written out. */
static char *command_of(const json_t *source)
{
	const char *reference = spec_text(source, "ref"), *command = spec_text(source, "command");
	cleanup_free char *word = reference != NULL ? text_shell_word(reference) : NULL;

	if (reference == NULL)
		return xstrdup_or_null(command);
	return xprintf(text_after(reference, "op://") != NULL
			       ? "op read %s"
			       : "aws secretsmanager get-secret-value --secret-id %s "
				 "--query SecretString --output text",
		       word);
}

static int resolve(json_t *source, char **value, struct error *err)
{
	cleanup_free char *command = command_of(source);
	json_auto_t *inherited = command != NULL ? env_inherited_by(command) : NULL;
	int result;

	if (command != NULL)
		result = secrets_run_command(command, inherited, value, err);
	else
		result = secrets_check_value(*value = xstrdup(spec_text(source, "value")), err);
	return result < 0 ? spec_locate(err, result, source) : 0;
}

static void plan_digest(struct env_plan *plan, const char *key, const char *value)
{
	unsigned char digest[crypto_hash_sha256_BYTES];
	char hex[2 * SHOWN_DIGEST_BYTES + 1];

	crypto_hash_sha256(digest, (const unsigned char *)value, strlen(value));
	env_plan_add(plan, ENV_FIXED, key, "a hidden value, sha256:%s",
		     sodium_bin2hex(hex, sizeof(hex), digest, SHOWN_DIGEST_BYTES));
}

static void plan_inherited(struct env_plan *plan, const char *source_key, const char *command)
{
	json_auto_t *inherited = env_inherited_by(command);
	cleanup_free char *names = env_inherited_names(inherited);
	cleanup_free char *key = xprintf("%s.variables", source_key);

	if (names[0] != '\0')
		env_plan_add(plan, ENV_FOLLOWS, key, "its command gets your %s", names);
}

static int plan_source(struct env_plan *plan, const char *key, json_t *source, bool once,
		       struct error *err)
{
	cleanup_free char *command = command_of(source);
	cleanup_free char *refresh = xprintf("%s.refresh", key);
	cleanup_free char *value = NULL;

	if (command == NULL) {
		if (resolve(source, &value, err) < 0)
			return -EINVAL;
		plan_digest(plan, key, value);
		return 0;
	}
	env_plan_add(plan, ENV_FIXED | (plan->request->creating ? ENV_RUNS : 0), key, "%s",
		     command);
	env_plan_add(plan, ENV_FIXED, refresh, "%s",
		     once || spec_is_true(source, "snapshot")
			     ? "never"
			     : spec_text_or(source, "refresh", SECRET_INPUT_REFRESH));
	if (plan->request->creating)
		plan_inherited(plan, key, command);
	env_helpers_add_script(plan, key, command, NULL);
	return 0;
}

/* The sandbox asks for the service. One that nothing else gives a variable gets NAME_API_KEY. */
static void ask_for(const char *service, json_t *own)
{
	json_t *variables = json_object_get(
		secrets_binding(scoped_member(own, "bindings"), service), "variables");
	cleanup_free char *variable = xprintf("%s_API_KEY", service);

	for (char *at = variable; *at != '\0'; at++)
		*at = (char)(isalnum((unsigned char)*at) ? toupper((unsigned char)*at) : '_');
	if (service_find(service) == NULL && json_array_size(variables) == 0)
		json_array_append_new(variables, json_string(variable));
}

static void ask_for_all(const json_t *spec, json_t *own)
{
	const char *service;
	json_t *entry;

	json_object_foreach(document_get(spec, "secrets"), service, entry)
		ask_for(service, own);
	json_object_foreach(document_get(spec, "bindings"), service, entry)
		ask_for(service, own);
}

static void bind_all(const json_t *spec, json_t *global)
{
	json_t *entry, *domain;
	const char *service;
	size_t i;

	json_object_foreach(document_get(spec, "bindings"), service, entry) {
		json_t *hosts = scoped_member(scoped_member(global, "bindings"), service);

		json_array_foreach(document_get(entry, "apiKey.domains"), i, domain)
			json_object_set_new(hosts, json_string_value(domain), json_true());
	}
}

/* Works it out as the proxy will, from the documents as they would be. */
static int plan_destinations(struct env_plan *plan, struct error *err)
{
	const json_t *spec = plan->request->environment->spec;
	json_auto_t *own = json_object();
	json_auto_t *global = NULL;
	json_auto_t *secrets = NULL;
	json_t *bindings = scoped_member(own, "bindings"), *entry;
	const char *service;
	int result = scoped_load(NULL, SECRETS_FILE, &global, err);

	for (size_t i = 0; i < plan->kits.count && result == 0; i++)
		result = kit_add_bindings(&plan->kits.items[i], bindings, err);
	if (result < 0)
		return result;
	ask_for_all(spec, own);
	bind_all(spec, global);
	json_object_foreach(bindings, service, entry)
		if (json_object_get(document_get(spec, "secrets"), service) != NULL ||
		    json_object_get(document_get(global, "secrets"), service) == NULL)
			scoped_member(scoped_member(own, "secrets"), service);
	secrets = secrets_combine(global, own);
	json_object_foreach(secrets, service, entry) {
		cleanup_free char *key = xprintf("secrets.%s.hosts", service);
		cleanup_free char *hosts = secrets_hosts(entry, ", ");

		env_plan_add(plan, ENV_FOLLOWS, key, "%s goes to %s",
			     json_object_get(document_get(spec, "secrets"), service) != NULL
				     ? "the file's secret"
			     : document_get(entry, "sealed") != NULL ? "your stored secret"
								     : "any secret that you store",
			     hosts[0] != '\0' ? hosts
					      : "no host, until a binding or a kit names one");
	}
	return 0;
}

static int plan_registry(struct env_plan *plan, const char *host, json_t *entry, struct error *err)
{
	cleanup_free char *key = xprintf("registries.%s", host);
	json_t *source;
	const char *part;

	env_plan_add(plan, ENV_FIXED, key, "the log-in goes to %s, to pull the template", host);
	json_object_foreach(entry, part, source) {
		cleanup_free char *inner = xprintf("%s.%s", key, part);

		if (plan_source(plan, inner, source, true, err) < 0)
			return -EINVAL;
	}
	return 0;
}

int env_credentials_plan(struct env_plan *plan, struct error *err)
{
	const json_t *spec = plan->request->environment->spec;
	const char *name;
	json_t *entry;
	int result;

	json_object_foreach(document_get(spec, "bindings"), name, entry) {
		cleanup_strlist struct strlist domains = { 0 };
		cleanup_free char *key = xprintf("bindings.%s", name);
		cleanup_free char *listed = NULL;

		document_to_strings(document_get(entry, "apiKey.domains"), &domains);
		listed = strlist_join(&domains, ", ");
		env_plan_add(plan, ENV_FIXED, key,
			     "%s; for every sandbox that asks for this service, even after env rm",
			     listed);
	}
	if (plan->request->creating && (result = plan_destinations(plan, err)) < 0)
		return result;
	json_object_foreach(document_get(spec, "secrets"), name, entry) {
		cleanup_free char *key = xprintf("secrets.%s", name);

		if (plan_source(plan, key, entry, false, err) < 0)
			return -EINVAL;
	}
	json_object_foreach(document_get(spec, "registries"), name, entry)
		if (plan_registry(plan, name, entry, err) < 0)
			return -EINVAL;
	return 0;
}

static int seal(json_t *source, json_t *secret, struct error *err)
{
	cleanup_free char *command = command_of(source);
	cleanup_free char *value = NULL;
	json_auto_t *inherited = NULL;
	int result = spec_is_true(source, "noVerify") ? 0 : resolve(source, &value, err);

	if (result < 0)
		return result;
	if (command == NULL || spec_is_true(source, "snapshot"))
		return secret_input_seal(value, NULL, secret, err);
	inherited = env_inherited_by(command);
	if ((result = secret_input_inherit(inherited, secret, err)) < 0)
		return spec_locate(err, result, source);
	return secret_input_seal(command, spec_text_or(source, "refresh", SECRET_INPUT_REFRESH),
				 secret, err);
}

static int save_own(const struct environment *environment, json_t *secrets, struct error *err)
{
	json_auto_t *own = NULL;
	cleanup_close int lock = scoped_edit(environment->name, SECRETS_FILE, &own, err);

	if (lock < 0)
		return lock;
	json_object_update(scoped_member(own, "secrets"), secrets);
	ask_for_all(environment->spec, own);
	return scoped_commit(environment->name, SECRETS_FILE, own, err);
}

static void unbind_all(const json_t *spec, json_t *global)
{
	const char *service;
	json_t *entry;

	json_object_foreach(document_get(spec, "bindings"), service, entry)
		json_object_del(document_get(global, "bindings"), service);
}

static int change_bindings(const json_t *spec, void (*change)(const json_t *spec, json_t *global),
			   struct error *err)
{
	json_auto_t *global = NULL;
	cleanup_close int lock = -1;

	if (document_get(spec, "bindings") == NULL)
		return 0;
	if ((lock = scoped_edit(NULL, SECRETS_FILE, &global, err)) < 0)
		return lock;
	change(spec, global);
	return scoped_commit(NULL, SECRETS_FILE, global, err);
}

/* Two secrets for one host, such as an API key and an application key, must not look alike. */
static void tell_apart(const json_t *spec, json_t *secrets)
{
	json_auto_t *taken = json_object();
	json_t *secret, *domain;
	const char *service;
	size_t i;

	json_object_foreach(secrets, service, secret) {
		const json_t *binding = json_object_get(document_get(spec, "bindings"), service);

		json_array_foreach(document_get(binding, "apiKey.domains"), i, domain) {
			if (json_object_get(taken, json_string_value(domain)) != NULL)
				json_object_set_new(
					secret, "placeholder",
					json_sprintf(SERVICE_PLACEHOLDER "-%s", service));
			json_object_set_new(taken, json_string_value(domain), json_true());
		}
	}
}

int env_credentials_provision(const struct environment *environment, struct error *err)
{
	const json_t *spec = environment->spec;
	json_auto_t *secrets = json_object();
	const char *service;
	json_t *source;
	int result;

	if (document_get(spec, "secrets") == NULL && document_get(spec, "bindings") == NULL)
		return 0;
	json_object_foreach(document_get(spec, "secrets"), service, source)
		if ((result = seal(source, scoped_member(secrets, service), err)) < 0)
			return result;
	tell_apart(spec, secrets);
	return (result = save_own(environment, secrets, err)) < 0
		       ? result
		       : change_bindings(spec, bind_all, err);
}

int env_credentials_prune(const struct environment *environment, struct error *err)
{
	return change_bindings(environment->spec, unbind_all, err);
}

static int add_log_in(const char *host, const json_t *entry, json_t *auths, struct error *err)
{
	cleanup_free char *user = NULL;
	cleanup_free char *secret = NULL;
	cleanup_free char *pair = NULL;
	char encoded[3 * SECRETS_MAX_VALUE];
	int result = resolve(document_get(entry, "secret"), &secret, err);

	if (result == 0 && document_get(entry, "username") != NULL)
		result = resolve(document_get(entry, "username"), &user, err);
	if (result < 0)
		return result;
	/* Registries that take a token want some name beside it. */
	pair = xprintf("%s:%s", user != NULL ? user : "token", secret);
	sodium_bin2base64(encoded, sizeof(encoded), (const unsigned char *)pair, strlen(pair),
			  sodium_base64_VARIANT_ORIGINAL);
	return json_object_set_new(auths, host, json_pack("{s:s}", "auth", encoded));
}

int env_credentials_log_in(const struct environment *environment, int *file, struct error *err)
{
	json_auto_t *document = json_object();
	cleanup_free char *path = NULL;
	const char *host;
	json_t *entry;
	int result;

	json_object_foreach(document_get(environment->spec, "registries"), host, entry)
		if ((result = add_log_in(host, entry, scoped_member(document, "auths"), err)) < 0)
			return result;
	if (json_object_size(document) == 0)
		return 0;
	if ((*file = memfd_create("auth", MFD_CLOEXEC)) < 0 || json_dumpfd(document, *file, 0) < 0)
		return error_errno(err, "cannot pass the registries' log-ins on");
	path = xprintf("/proc/%d/fd/%d", getpid(), *file);
	return setenv(AUTH_FILE_VARIABLE, path, true);
}

void env_credentials_log_out(int *file)
{
	if (*file >= 0)
		unsetenv(AUTH_FILE_VARIABLE);
	close_fd(file);
}
