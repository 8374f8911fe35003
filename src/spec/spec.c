#include "spec/spec.h"

#include <strings.h>
#include <uthash.h>

/* Each holds a reference to its node, so that no other can come to have the same address. */
static struct entry {
	json_t *node;
	struct spec_origin origin;
	UT_hash_handle hh;
} * entries;

struct spec_origin *spec_origin(json_t *node)
{
	struct entry *entry;

	HASH_FIND_PTR(entries, &node, entry);
	if (entry == NULL) {
		entry = xzalloc(sizeof(*entry));
		entry->node = json_incref(node);
		HASH_ADD_PTR(entries, node, entry);
	}
	return &entry->origin;
}

void spec_forget_origins(void)
{
	struct entry *entry = entries;

	HASH_CLEAR(hh, entries);
	while (entry != NULL) {
		struct entry *next = entry->hh.next;

		json_decref(entry->node);
		free(entry);
		entry = next;
	}
}

int spec_format_position(struct error *err, int result, struct spec_position at)
{
	return at.file != NULL
		       ? error_prefix(err, result, "%s:%zu:%zu", at.file, at.line, at.column)
		       : result;
}

const char *spec_text(const json_t *spec, const char *keys)
{
	return json_string_value(document_get(spec, keys));
}

const char *spec_text_or(const json_t *spec, const char *keys, const char *otherwise)
{
	const char *text = spec_text(spec, keys);

	return text != NULL ? text : otherwise;
}

bool spec_to_bool(const char *text, bool *value)
{
	static const char *const words[] = { "false", "true", "no", "yes", "off", "on" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (strcasecmp(text, words[i]) == 0) {
			*value = i % 2 == 1;
			return true;
		}
	}
	return false;
}

bool spec_is_true(const json_t *spec, const char *keys)
{
	bool value;

	return spec_to_bool(spec_text_or(spec, keys, ""), &value) && value;
}
