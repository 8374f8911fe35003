#include "spec/writer.h"

#include <yaml.h>

#include "spec/spec.h"

static int add_text(yaml_document_t *document, const char *text, bool is_plain)
{
	return yaml_document_add_scalar(document, NULL, (const yaml_char_t *)text, -1,
					strchr(text, '\n') != NULL ? YAML_LITERAL_SCALAR_STYLE
					: is_plain                 ? YAML_PLAIN_SCALAR_STYLE
						   : YAML_DOUBLE_QUOTED_SCALAR_STYLE);
}

static int add(yaml_document_t *document, json_t *node)
{
	const char *key;
	json_t *inner;
	size_t i;
	int id;

	if (json_is_string(node))
		return add_text(document, json_string_value(node), spec_origin(node)->is_plain);
	id = json_is_array(node)
		     ? yaml_document_add_sequence(document, NULL, YAML_BLOCK_SEQUENCE_STYLE)
		     : yaml_document_add_mapping(document, NULL, YAML_BLOCK_MAPPING_STYLE);
	json_array_foreach(node, i, inner)
		yaml_document_append_sequence_item(document, id, add(document, inner));
	/* Without quotes, << would ask for a merge. */
	json_object_foreach(node, key, inner)
		yaml_document_append_mapping_pair(document, id,
						  add_text(document, key, !streq(key, "<<")),
						  add(document, inner));
	return id;
}

void spec_write(json_t *spec, FILE *file)
{
	yaml_document_t document;
	yaml_emitter_t emitter;

	yaml_document_initialize(&document, NULL, NULL, NULL, true, true);
	add(&document, spec);
	yaml_emitter_initialize(&emitter);
	yaml_emitter_set_output_file(&emitter, file);
	yaml_emitter_set_width(&emitter, -1);
	yaml_emitter_dump(&emitter, &document);
	yaml_emitter_delete(&emitter);
}
