#include "kit/spec.h"

#include <yaml.h>

#include "base/file.h"
#include "base/text.h"

#define MAX_SPEC_SIZE (256 * KIB)

/*
 * The places where a scalar may stand: `.KEY` is in a mapping, `.*` is any key, and `[]` is in a
 * list. Nothing else is parsed, which also bounds the depth. The `sbx` keys are our own.
 */
static const char *const schema[] = {
	".schemaVersion",
	".kind",
	".name",
	".version",
	".displayName",
	".description",
	".sourceURL",
	".licenses[]",
	".args.*.default",
	".args.*.required",
	".args.*.description",
	".args.*.enum[]",
	".args.*.pattern",
	".sandbox.image",
	".sandbox.entrypoint[]",
	".sandbox.command[]",
	".sandbox.command.default[]",
	".sandbox.command.interactive[]",
	".sandbox.resources.cpu",
	".sandbox.resources.memory",
	".requires.agent",
	".agentInstructions.filename",
	".agentInstructions.content",
	".permissions.network.allow[]",
	".permissions.network.deny[]",
	".ports[].container",
	".ports[].name",
	".ports[].protocol",
	".credentials[].service",
	".credentials[].description",
	".credentials[].required",
	".credentials[].apiKey.name",
	".credentials[].apiKey.proxyManaged",
	".credentials[].apiKey.inject[].domain",
	".credentials[].apiKey.inject[].header",
	".credentials[].apiKey.inject[].format",
	".credentials[].apiKey.inject[].scheme",
	".credentials[].apiKey.inject[].username",
	".environment.variables.*",
	".setup.install[].command",
	".setup.install[].user",
	".setup.install[].description",
	".setup.startup[].command[]",
	".setup.startup[].user",
	".setup.startup[].background",
	".setup.startup[].description",
	".setup.files[].path",
	".setup.files[].content",
	".setup.files[].mode",
	".setup.files[].onlyIfMissing",
	".setup.files[].description",
	".sbx.sharedInstall",
	".sbx.skills[]",
};

struct reader {
	yaml_parser_t parser;
	yaml_event_t event;
	const char *path;
	struct error *err;
};

static bool is_in_schema(const char *place, const char *next)
{
	for (size_t i = 0; i < ARRAY_SIZE(schema); i++) {
		const char *rest = text_after(schema[i], place);

		if (rest != NULL &&
		    (next[0] == '\0' ? rest[0] == '\0' : text_after(rest, next) != NULL))
			return true;
	}
	return false;
}

static int fail_at(const struct reader *reader, yaml_mark_t mark, const char *what,
		   const char *problem)
{
	return error_set(reader->err, EINVAL, "%s:%zu:%zu: %s%s", reader->path, mark.line + 1,
			 mark.column + 1, what, problem);
}

static int fail(const struct reader *reader, const char *place, const char *problem)
{
	return fail_at(reader, reader->event.start_mark, place[0] != '\0' ? place + 1 : "the file",
		       problem);
}

static int advance(struct reader *reader)
{
	yaml_event_delete(&reader->event);
	return yaml_parser_parse(&reader->parser, &reader->event)
		       ? 0
		       : fail_at(reader, reader->parser.problem_mark, "", reader->parser.problem);
}

static const char *scalar(const struct reader *reader)
{
	return reader->event.type == YAML_SCALAR_EVENT
		       ? (const char *)reader->event.data.scalar.value
		       : NULL;
}

static int read_value(struct reader *reader, const char *place, json_t **value);

static int read_list(struct reader *reader, const char *place, json_t *list)
{
	cleanup_free char *inner = xprintf("%s[]", place);
	int result;

	while ((result = advance(reader)) == 0 && reader->event.type != YAML_SEQUENCE_END_EVENT) {
		json_auto_t *item = NULL;

		if ((result = read_value(reader, inner, &item)) < 0)
			break;
		json_array_append(list, item);
	}
	return result;
}

static int read_mapping(struct reader *reader, const char *place, json_t *mapping)
{
	int result;

	while ((result = advance(reader)) == 0 && reader->event.type != YAML_MAPPING_END_EVENT) {
		cleanup_free char *key = xstrdup(scalar(reader) != NULL ? scalar(reader) : "?");
		cleanup_free char *inner =
			xprintf("%s.%s", place, is_in_schema(place, ".*") ? "*" : key);
		json_auto_t *member = NULL;

		if (!text_only(key, TEXT_LETTERS_AND_DIGITS "_-") ||
		    !(is_in_schema(inner, "") || is_in_schema(inner, ".") ||
		      is_in_schema(inner, "[]")))
			return fail(reader, inner,
				    " is not a key that sbx supports; see kits in docs/agents.md");
		if (json_object_get(mapping, key) != NULL)
			return fail(reader, inner, " is given twice");
		if ((result = advance(reader)) < 0 ||
		    (result = read_value(reader, inner, &member)) < 0)
			break;
		json_object_set(mapping, key, member);
	}
	return result;
}

/* An empty value, where a list or a mapping may stand, is left out. */
static int read_value(struct reader *reader, const char *place, json_t **value)
{
	const char *text = scalar(reader);

	if (text != NULL && is_in_schema(place, "")) {
		*value = json_string(text);
		return 0;
	}
	if (text != NULL && text[0] == '\0')
		return 0;
	if (reader->event.type == YAML_SEQUENCE_START_EVENT && is_in_schema(place, "[]"))
		return read_list(reader, place, *value = json_array());
	if (reader->event.type == YAML_MAPPING_START_EVENT && is_in_schema(place, "."))
		return read_mapping(reader, place, *value = json_object());
	return fail(reader, place,
		    reader->event.type == YAML_ALIAS_EVENT ? " is an alias; write its value out"
		    : is_in_schema(place, "")              ? " must be a single value"
		    : is_in_schema(place, "[]")            ? " must be a list"
							   : " must be a mapping");
}

static int read_document(struct reader *reader, json_t **spec)
{
	int result = 0;

	/* The stream's start, the document's, and its first node; then the two ends. */
	for (int i = 0; i < 3 && result == 0; i++)
		result = advance(reader);
	if (result == 0)
		result = read_value(reader, "", spec);
	for (int i = 0; i < 2 && result == 0; i++)
		result = advance(reader);
	return result < 0 || reader->event.type == YAML_STREAM_END_EVENT
		       ? result
		       : fail(reader, "", " has more than one document");
}

int spec_read(const char *path, json_t **spec, struct error *err)
{
	cleanup_buffer struct buffer text = { 0 };
	struct reader reader = { .path = path, .err = err };
	int result = file_read(path, MAX_SPEC_SIZE, &text, err);

	if (result < 0)
		return result;
	yaml_parser_initialize(&reader.parser);
	yaml_parser_set_input_string(&reader.parser, (const unsigned char *)buffer_string(&text),
				     text.size);
	result = read_document(&reader, spec);
	yaml_event_delete(&reader.event);
	yaml_parser_delete(&reader.parser);
	return result;
}

json_t *spec_get(const json_t *spec, const char *keys)
{
	size_t length = strcspn(keys, ".");
	cleanup_free char *key = xstrndup(keys, length);
	json_t *member = json_object_get(spec, key);

	return keys[length] == '\0' ? member : spec_get(member, keys + length + 1);
}

const char *spec_text(const json_t *spec, const char *keys)
{
	return json_string_value(spec_get(spec, keys));
}

bool spec_is_true(const json_t *spec, const char *keys)
{
	const char *text = spec_text(spec, keys);

	return text != NULL && (strcasecmp(text, "true") == 0 || strcasecmp(text, "yes") == 0);
}
