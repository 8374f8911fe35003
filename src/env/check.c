#include "base/text.h"
#include "env/format.h"

#define MAX_LIST 256
#define MAX_VARIABLES_SIZE (100 * KIB)
#define NO_DEVICES "sandboxes have no devices"
#define NO_QUOTA "a sandbox shares the host's disk, with no quota"

static const struct {
	const char *option, *reason;
} refused_options[] = {
	{ "profile", "there are no profiles" },
	{ "display", "sandboxes have no display" },
	{ "gpu", NO_DEVICES },
	{ "usb", NO_DEVICES },
	{ "fuse", NO_DEVICES },
	{ "nested", NO_DEVICES },
	{ "rootSize", NO_QUOTA },
	{ "dockerSize", "sandboxes have no Docker Engine" },
	{ "clonedWorkspaceSize", NO_QUOTA },
};

static const struct {
	const char *list, *required;
} lists[] = {
	{ "additionalWorkspaces", "path" },
	{ "kits", "source" },
	{ "ports", "sandbox" },
	{ "mcp.servers", "name" },
	{ "lifecycle.initialize", "command" },
	{ "lifecycle.postCreate", "command" },
	{ "lifecycle.preRemove", "command" },
};

const char *env_format_refusal(const char *option)
{
	for (size_t i = 0; i < ARRAY_SIZE(refused_options); i++)
		if (streq(refused_options[i].option, option))
			return refused_options[i].reason;
	return NULL;
}

static int refuse(json_t *node, const char *what, const char *reason, struct error *err)
{
	return spec_fail_key(err, node, "%s is not supported: %s", what, reason);
}

static int require(json_t *mapping, const char *what, const char *key, struct error *err)
{
	return mapping == NULL || json_object_get(mapping, key) != NULL
		       ? 0
		       : spec_fail(err, mapping, "%s lacks the key %s", what, key);
}

static int count_of(const json_t *mapping, const char *first, const char *second)
{
	return (json_object_get(mapping, first) != NULL) +
	       (json_object_get(mapping, second) != NULL);
}

static int check_lists(json_t *spec, struct error *err)
{
	json_t *item;
	size_t at;

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		json_array_foreach(document_get(spec, lists[i].list), at, item) {
			if (at == MAX_LIST)
				return spec_fail(err, item, "%s has at most %d entries",
						 lists[i].list, MAX_LIST);
			if (require(item, lists[i].list, lists[i].required, err) < 0)
				return -EINVAL;
		}
	}
	json_array_foreach(document_get(spec, "mcp.servers"), at, item)
		if (count_of(item, "url", "command") != 1 || count_of(item, "url", "args") == 2)
			return spec_fail(
				err, item,
				"an MCP server has either a url, or a command and its args");
	json_array_foreach(document_get(spec, "ports"), at, item)
		if (text_after(spec_text_or(item, "protocol", ""), "udp") != NULL)
			return refuse(document_get(item, "protocol"), "the protocol udp",
				      "only TCP ports are published", err);
	item = json_array_get(document_get(spec, "additionalWorkspaces"), 0);
	return item != NULL && document_get(spec, "workspace") == NULL
		       ? spec_fail(err, item, "additionalWorkspaces needs a workspace")
		       : 0;
}

static int check_source(json_t *source, struct error *err)
{
	bool is_literal = document_get(source, "value") != NULL;

	if (source == NULL)
		return 0;
	if (is_literal + count_of(source, "ref", "command") != 1)
		return spec_fail(err, source, "a secret has exactly one of value, ref and command");
	if ((is_literal || spec_is_true(source, "snapshot")) &&
	    (document_get(source, "refresh") != NULL || spec_is_true(source, "noVerify")))
		return spec_fail(err, source,
				 "refresh and noVerify go with neither a value nor a snapshot");
	return streq(spec_text_or(source, "backend", ""), "sdk")
		       ? refuse(document_get(source, "backend"), "the backend sdk",
				"a ref is read with the op or aws program", err)
		       : 0;
}

static int check_credentials(json_t *spec, struct error *err)
{
	const char *name;
	json_t *entry;

	json_object_foreach(document_get(spec, "secrets"), name, entry)
		if (check_source(entry, err) < 0)
			return -EINVAL;
	json_object_foreach(document_get(spec, "registries"), name, entry)
		if (require(entry, name, "secret", err) < 0 ||
		    check_source(document_get(entry, "secret"), err) < 0 ||
		    check_source(document_get(entry, "username"), err) < 0)
			return -EINVAL;
	json_object_foreach(document_get(spec, "bindings"), name, entry)
		if (document_get(entry, "oauth") != NULL)
			return refuse(document_get(entry, "oauth"), "an oauth binding",
				      "sbx signs in nowhere; bind a token with apiKey", err);
	return 0;
}

/* With too many, no program could start in the sandbox. */
static int check_variables(json_t *variables, struct error *err)
{
	const char *name;
	size_t size = 0;
	json_t *value;

	json_object_foreach(variables, name, value)
		if ((size += strlen(name) + json_string_length(value) + 2) > MAX_VARIABLES_SIZE)
			return spec_fail_key(err, value, "env has at most %zu KiB in all",
					     MAX_VARIABLES_SIZE / KIB);
	return 0;
}

/* False, or an empty text or list, asks for nothing. */
static bool asks_for_something(const json_t *value)
{
	bool set = json_string_length(value) > 0;

	if (!json_is_string(value))
		return json_array_size(value) > 0;
	spec_to_bool(json_string_value(value), &set);
	return set;
}

static int check_options(json_t *options, struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(refused_options); i++) {
		json_t *value = json_object_get(options, refused_options[i].option);
		cleanup_free char *what = xprintf("sandboxOptions.%s", refused_options[i].option);

		if (asks_for_something(value))
			return refuse(value, what, refused_options[i].reason, err);
	}
	return streq(spec_text_or(options, "skills", ""), "readwrite")
		       ? refuse(document_get(options, "skills"), "sandboxOptions.skills: readwrite",
				"your skills are only lent read-only", err)
		       : 0;
}

int env_format_check(json_t *spec, struct error *err)
{
	if (require(spec, "the file", "schemaVersion", err) < 0 ||
	    require(spec, "the file", "agent", err) < 0 ||
	    require(document_get(spec, "workspace"), "workspace", "path", err) < 0 ||
	    check_lists(spec, err) < 0 || check_credentials(spec, err) < 0 ||
	    check_variables(document_get(spec, "env"), err) < 0)
		return -EINVAL;
	return check_options(document_get(spec, "sandboxOptions"), err);
}

int env_format_check_arguments(json_t *declared, struct error *err)
{
	const char *name;
	json_t *argument;

	json_object_foreach(declared, name, argument) {
		if ((document_get(argument, "default") != NULL) ==
		    spec_is_true(argument, "required"))
			return spec_fail_key(err, argument,
					     "args.%s has either a default or required: true",
					     name);
		if (count_of(argument, "enum", "pattern") == 2)
			return spec_fail_key(err, argument,
					     "args.%s has an enum or a pattern, not both", name);
	}
	return 0;
}
