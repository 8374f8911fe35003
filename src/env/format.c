#include "env/format.h"

#include <ctype.h>

#include "base/duration.h"
#include "base/text.h"
#include "base/url.h"
#include "cli/recipe.h"
#include "cli/secret_input.h"
#include "cli/variables.h"
#include "policy/ip.h"
#include "policy/name.h"
#include "sandbox/secrets.h"
#include "spec/arguments.h"

#define LOWER_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"
#define MAX_LABEL 64

static bool is_version(const char *text)
{
	return streq(text, "1");
}

static bool is_filled(const char *text)
{
	return !text_only(text, " \t\n");
}

static bool is_name(const char *text)
{
	struct error ignored;

	return name_check(text, &ignored) == 0;
}

static bool is_absolute(const char *text)
{
	return text[0] == '/';
}

static bool is_host_port(const char *text)
{
	unsigned long number;

	return text_to_number(text, UINT16_MAX, &number);
}

static bool is_port(const char *text)
{
	return is_host_port(text) && !text_only(text, "0");
}

static bool is_label(const char *text)
{
	return isalnum((unsigned char)text[0]) && strlen(text) <= MAX_LABEL &&
	       text_only(text, TEXT_LETTERS_AND_DIGITS "_-.");
}

static bool is_service(const char *text)
{
	return is_label(text) && text_only(text, LOWER_AND_DIGITS "_-.");
}

static bool is_registry(const char *text)
{
	return isalnum((unsigned char)text[0]) && text_only(text, TEXT_LETTERS_AND_DIGITS "_-.:/");
}

static bool is_domain(const char *text)
{
	json_auto_t *secret = json_pack("{s:[]}", "targets");
	struct error ignored;

	return secrets_add_target(secret, text, NULL, NULL, NULL, &ignored) == 0;
}

static bool is_duration(const char *text)
{
	int64_t milliseconds;

	return duration_parse(text, &milliseconds);
}

static bool is_refresh(const char *text)
{
	return streq(text, SECRET_INPUT_ON_DEMAND) || is_duration(text);
}

static bool is_reference(const char *text)
{
	return text_after(text, "op://") != NULL ||
	       (text_after(text, "arn:aws") != NULL && strstr(text, ":secretsmanager:") != NULL);
}

/* Its host becomes a rule, so that may hold no pattern. */
static bool is_url(const char *text)
{
	cleanup_url struct url url = { 0 };

	return text_only(text, TEXT_LETTERS_AND_DIGITS "-._~:/?#[]@!$&'()*+,;=%") &&
	       url_parse(text, &url) && (streq(url.scheme, "http") || streq(url.scheme, "https")) &&
	       url.user == NULL && text_only(url.host, LOWER_AND_DIGITS "_-.:");
}

static bool is_memory(const char *text)
{
	uint64_t bytes;

	return text_to_size(text, &bytes) && bytes >= RECIPE_MIN_MEMORY;
}

static bool is_count(const char *text)
{
	char *rest;

	return isdigit((unsigned char)text[0]) && text_only(text, "0123456789.") &&
	       strtod(text, &rest) >= 0 && *rest == '\0';
}

static const struct spec_type version = { is_version, "\"1\"" };
static const struct spec_type filled = { is_filled, "filled in" };
static const struct spec_type name = { is_name, "2 to 63 letters, digits, hyphens and periods" };
static const struct spec_type variable = { variables_is_name, "a variable's name" };
static const struct spec_type absolute = { is_absolute, "an absolute path" };
static const struct spec_type port = { is_port, "a port from 1 to 65535" };
static const struct spec_type host_port = { is_host_port, "a port, or 0 for any" };
static const struct spec_type address = { ip_is_standard, "an IP address" };
static const struct spec_type label = { is_label, "up to 64 letters, digits, _, - and periods" };
static const struct spec_type service = { is_service, "a service's name, in lower case" };
static const struct spec_type registry = { is_registry, "a registry's host" };
static const struct spec_type domain = { is_domain, "a host's name" };
static const struct spec_type duration = { is_duration, "a time such as 30s or 2m" };
static const struct spec_type refresh = { is_refresh, "on-demand, or a time such as 55m" };
static const struct spec_type reference = { is_reference, "op://… or a Secrets Manager ARN" };
static const struct spec_type url = { is_url, "an http or https URL without a password" };
static const struct spec_type memory = { is_memory, "a size of at least 16m, such as 8g" };
static const struct spec_type count = { is_count, "a number" };
static const struct spec_type protocol = { .choices = "tcp, tcp4, tcp6, udp, udp4, udp6" };
static const struct spec_type backend = { .choices = "sdk, cli" };
static const struct spec_type pull = { .choices = "always, missing, never" };
static const struct spec_type skills = { .choices = "off, readonly, readwrite" };

/* clang-format off */
#define SOURCE_RULES(place) \
	{ place ".value" }, \
	{ place ".ref", &reference }, \
	{ place ".command", &filled }, \
	{ place ".refresh", &refresh }, \
	{ place ".backend", &backend }, \
	{ place ".noVerify", &spec_boolean }, \
	{ place ".snapshot", &spec_boolean }

#define COMMAND_RULES(place) \
	{ place "[].command", &filled }, \
	{ place "[].name" }, \
	{ place "[].workdir", &filled }, \
	{ place "[].timeout", &duration }
/* clang-format on */

const struct spec_rule env_format[] = {
	{ ".schemaVersion", &version },
	{ ".agent", &name },
	{ ".name", &name },
	ARGUMENTS_RULES,
	{ ".workspace", &filled },
	{ ".workspace.path", &filled },
	{ ".workspace.clone", &spec_boolean },
	{ ".additionalWorkspaces[].path", &filled },
	{ ".additionalWorkspaces[].readOnly", &spec_boolean },
	{ ".additionalWorkspaces[].target", &absolute },
	{ ".mounts.*:", &absolute },
	{ ".mounts.*", &filled },
	{ ".env.*:", &variable },
	{ ".env.*" },
	{ ".entrypoint[]" },
	{ ".cmd[]" },
	{ ".kits[]", &filled },
	{ ".kits[].source", &filled },
	{ ".kits[].args.*:", &arguments_name },
	{ ".kits[].args.*" },
	{ ".ports[].sandbox", &port },
	{ ".ports[].host", &host_port },
	{ ".ports[].protocol", &protocol },
	{ ".ports[].hostIP", &address },
	{ ".secrets.*:", &service },
	SOURCE_RULES(".secrets.*"),
	{ ".registries.*:", &registry },
	SOURCE_RULES(".registries.*.secret"),
	SOURCE_RULES(".registries.*.username"),
	{ ".bindings.*:", &service },
	{ ".bindings.*.apiKey.domains[]", &domain },
	{ ".bindings.*.oauth.domains[]", &domain },
	{ ".mcp.servers[].name", &label },
	{ ".mcp.servers[].url", &url },
	{ ".mcp.servers[].command", &filled },
	{ ".mcp.servers[].args[]" },
	COMMAND_RULES(".lifecycle.initialize"),
	COMMAND_RULES(".lifecycle.postCreate"),
	COMMAND_RULES(".lifecycle.preRemove"),
	{ ".sandboxOptions.template", &filled },
	{ ".sandboxOptions.memory", &memory },
	{ ".sandboxOptions.cpus", &count },
	{ ".sandboxOptions.pullPolicy", &pull },
	{ ".sandboxOptions.skills", &skills },
	{ ".sandboxOptions.writableEnvFiles", &spec_boolean },
	{ ".sandboxOptions.profile" },
	{ ".sandboxOptions.display", &spec_boolean },
	{ ".sandboxOptions.gpu", &spec_boolean },
	{ ".sandboxOptions.usb[]" },
	{ ".sandboxOptions.fuse", &spec_boolean },
	{ ".sandboxOptions.nested", &spec_boolean },
	{ ".sandboxOptions.rootSize" },
	{ ".sandboxOptions.dockerSize" },
	{ ".sandboxOptions.clonedWorkspaceSize" },
	{ 0 },
};
