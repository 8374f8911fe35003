#include "spec/reader.h"

#include <yaml.h>

#include "base/file.h"
#include "base/text.h"

#define MAX_FILE_SIZE (256 * KIB)
#define MAX_DEPTH 16
/* These two count what aliases add. */
#define MAX_NODES 50000
#define MAX_TEXT_SIZE MIB

struct reader {
	yaml_parser_t parser;
	yaml_event_t event;
	const struct buffer *text;
	const char *path;
	json_t *anchors;
	size_t nodes, text_size;
	struct error *err;
};

static struct spec_position position_of(const struct reader *reader, yaml_mark_t mark)
{
	return (struct spec_position){ reader->path, mark.line + 1, mark.column + 1 };
}

#define fail(reader, ...)                                                                          \
	spec_locate_at((reader)->err, error_set((reader)->err, EINVAL, __VA_ARGS__),               \
		       position_of(reader, (reader)->event.start_mark))

/* libyaml's messages do not name these usual causes, some of which cannot be seen. */
static int suggest(const struct reader *reader, int result, yaml_mark_t mark)
{
	static const struct {
		const char *sign, *remedy;
	} causes[] = {
		{ "\t", "the line has a tab; YAML is indented with spaces" },
		{ "\u00a0", "the line has a no-break space; replace it with a plain one" },
		{ "```", "remove the lines of a Markdown fence" },
		{ "${{", "within [ ] or { }, put quotes round a value that has ${{" },
	};
	const char *at = reader->text->data;
	cleanup_free char *line = NULL;

	for (size_t i = 0; i < mark.line && strchr(at, '\n') != NULL; i++)
		at = strchr(at, '\n') + 1;
	line = xstrndup(at, strcspn(at, "\n"));
	for (size_t i = 0; i < ARRAY_SIZE(causes); i++)
		if (strstr(line, causes[i].sign) != NULL)
			return error_remedy(reader->err, result, "%s", causes[i].remedy);
	return result;
}

static int advance(struct reader *reader)
{
	yaml_parser_t *parser = &reader->parser;
	yaml_mark_t mark = { 0 };

	yaml_event_delete(&reader->event);
	if (yaml_parser_parse(parser, &reader->event))
		return 0;
	error_set(reader->err, EINVAL, "%s", parser->problem);
	if (parser->error != YAML_READER_ERROR)
		return suggest(reader,
			       spec_locate_at(reader->err, -EINVAL,
					      position_of(reader, parser->problem_mark)),
			       parser->problem_mark);
	/* For bad bytes, libyaml gives only an offset. */
	for (size_t i = 0; i < size_min(parser->problem_offset, reader->text->size); i++) {
		mark.line += reader->text->data[i] == '\n';
		mark.column = reader->text->data[i] == '\n' ? 0 : mark.column + 1;
	}
	return error_remedy(reader->err,
			    spec_locate_at(reader->err, -EINVAL, position_of(reader, mark)),
			    "save the file as UTF-8 text");
}

static int count(struct reader *reader, size_t text_size, int depth)
{
	reader->text_size += text_size;
	if (depth > MAX_DEPTH)
		return fail(reader, "this is nested more than %d deep", MAX_DEPTH);
	if (++reader->nodes > MAX_NODES || reader->text_size > MAX_TEXT_SIZE)
		return fail(reader,
			    "with its aliases written out, the file has more than %d values or %zu "
			    "KiB",
			    MAX_NODES, MAX_TEXT_SIZE / KIB);
	return 0;
}

static int copy_node(struct reader *reader, json_t *node, int depth, json_t **copy)
{
	int result = count(reader, json_string_length(node), depth);
	const char *key;
	json_t *inner;
	size_t i;

	*copy = json_copy(node);
	*spec_origin(*copy) = *spec_origin(node);
	json_array_foreach(node, i, inner) {
		json_t *item;

		if (result < 0)
			break;
		result = copy_node(reader, inner, depth + 1, &item);
		json_array_set_new(*copy, i, item);
	}
	json_object_foreach(node, key, inner) {
		json_t *member;

		if (result < 0 || (result = count(reader, strlen(key), depth)) < 0)
			break;
		result = copy_node(reader, inner, depth + 1, &member);
		json_object_set_new(*copy, key, member);
	}
	return result;
}

static int read_node(struct reader *reader, int depth, json_t **node);

static int read_list(struct reader *reader, int depth, json_t *list)
{
	int result;

	while ((result = advance(reader)) == 0 && reader->event.type != YAML_SEQUENCE_END_EVENT) {
		json_auto_t *item = NULL;

		if ((result = read_node(reader, depth + 1, &item)) < 0)
			break;
		json_array_append(list, item);
	}
	return result;
}

static int merge_in(json_t *mapping, json_t *source, struct error *err)
{
	json_t *each;
	size_t i;

	json_array_foreach(source, i, each)
		if (merge_in(mapping, each, err) < 0)
			return -EINVAL;
	return json_is_array(source) || json_object_update_missing(mapping, source) == 0
		       ? 0
		       : spec_fail(err, source, "<< takes a mapping, or a list of them");
}

static int read_mapping(struct reader *reader, int depth, json_t *mapping)
{
	json_auto_t *written = json_object();
	int result;

	while ((result = advance(reader)) == 0 && reader->event.type != YAML_MAPPING_END_EVENT) {
		json_auto_t *key = NULL;
		json_auto_t *member = NULL;
		const char *name;

		if ((result = read_node(reader, depth + 1, &key)) < 0)
			break;
		if ((name = json_string_value(key)) == NULL)
			return spec_fail(reader->err, key, "a key must be a single value");
		if (json_object_get(written, name) != NULL)
			return spec_fail(reader->err, key, "%s is given twice", name);
		if ((result = advance(reader)) < 0 ||
		    (result = read_node(reader, depth + 1, &member)) < 0)
			break;
		spec_origin(member)->key = spec_origin(key)->value;
		if (streq(name, "<<") && spec_origin(key)->is_plain) {
			if ((result = merge_in(mapping, member, reader->err)) < 0)
				break;
		} else {
			json_object_set(mapping, name, member);
			json_object_set(written, name, member);
		}
	}
	return result;
}

/* YAML takes the start of `! grep x` for a tag, and dropping it would change the command. */
static bool is_harmless_tag(const yaml_char_t *tag)
{
	static const char *const tags[] = { YAML_STR_TAG,  YAML_INT_TAG, YAML_FLOAT_TAG,
					    YAML_BOOL_TAG, YAML_SEQ_TAG, YAML_MAP_TAG };

	for (size_t i = 0; i < ARRAY_SIZE(tags) && tag != NULL; i++)
		if (streq((const char *)tag, tags[i]))
			return true;
	return tag == NULL;
}

static int read_node(struct reader *reader, int depth, json_t **node)
{
	const yaml_event_t *event = &reader->event;
	/* Every kind of node starts with these two, but an alias, which has only the first. */
	const yaml_char_t *named = event->data.scalar.anchor;
	cleanup_free char *anchor = named != NULL ? xstrdup((const char *)named) : NULL;
	bool is_scalar = event->type == YAML_SCALAR_EVENT;
	const char *text = is_scalar ? (const char *)event->data.scalar.value : "";
	int result;

	if (event->type == YAML_ALIAS_EVENT)
		return json_object_get(reader->anchors, anchor) != NULL
			       ? copy_node(reader, json_object_get(reader->anchors, anchor), depth,
					   node)
			       : fail(reader, "no anchor &%s comes before this alias", anchor);
	if (!is_harmless_tag(event->data.scalar.tag))
		return fail(reader, "tags are not supported; quote a value that starts with !");
	if ((result = count(reader, strlen(text), depth)) < 0)
		return result;
	*node = is_scalar                                  ? json_string(text)
		: event->type == YAML_SEQUENCE_START_EVENT ? json_array()
							   : json_object();
	if (is_scalar && (*node == NULL || strlen(text) != event->data.scalar.length))
		return fail(reader, "a value cannot hold a NUL character");
	*spec_origin(*node) = (struct spec_origin){
		.value = position_of(reader, event->start_mark),
		.is_plain = is_scalar && event->data.scalar.plain_implicit,
	};
	if (!is_scalar)
		result = json_is_array(*node) ? read_list(reader, depth, *node)
					      : read_mapping(reader, depth, *node);
	if (anchor != NULL)
		json_object_set(reader->anchors, anchor, *node);
	return result;
}

static int read_document(struct reader *reader, json_t **spec)
{
	int result = 0;

	/* The stream's start, the document's, and its first node; then the two ends. */
	for (int i = 0; i < 3 && result == 0; i++)
		result = advance(reader);
	if (result == 0)
		result = reader->event.type == YAML_MAPPING_START_EVENT
				 ? read_node(reader, 1, spec)
				 : suggest(reader,
					   fail(reader,
						"the file must be a mapping of keys to values"),
					   reader->event.start_mark);
	for (int i = 0; i < 2 && result == 0; i++)
		result = advance(reader);
	return result < 0 || reader->event.type == YAML_STREAM_END_EVENT
		       ? result
		       : fail(reader, "the file has more than one document");
}

/* Positions point to the copy. */
static const char *keep_path(const char *path)
{
	static struct strlist paths;

	strlist_foreach(kept, &paths)
		if (streq(*kept, path))
			return *kept;
	strlist_add(&paths, path);
	return paths.items[paths.count - 1];
}

int spec_read(int fd, const char *path, json_t **spec, struct error *err)
{
	cleanup_buffer struct buffer text = { 0 };
	json_auto_t *anchors = json_object();
	struct reader reader = { .text = &text, .anchors = anchors, .err = err };
	int result = file_read_fd(fd, path, MAX_FILE_SIZE, &text, err);

	if (result < 0)
		return result;
	reader.path = keep_path(path);
	yaml_parser_initialize(&reader.parser);
	yaml_parser_set_input_string(&reader.parser, (const unsigned char *)buffer_string(&text),
				     text.size);
	result = read_document(&reader, spec);
	yaml_event_delete(&reader.event);
	yaml_parser_delete(&reader.parser);
	return result;
}
