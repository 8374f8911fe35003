#include "env/merge.h"

#include "spec/spec.h"

/* What makes two entries of a list the same one, allocated. NULL if the list only grows. */
static char *identity_of(const char *list, const json_t *entry)
{
	const char *text = NULL;

	if (streq(list, "ports"))
		return xprintf("%s/%s", spec_text_or(entry, "sandbox", ""),
			       spec_text_or(entry, "protocol", "tcp4"));
	if (streq(list, "additionalWorkspaces"))
		text = spec_text_or(entry, "target", spec_text(entry, "path"));
	else if (streq(list, "servers") || streq(list, "kits"))
		text = spec_text(entry, streq(list, "kits") ? "source" : "name");
	return xstrdup_or_null(text);
}

static void note_index(json_t *indexes, const char *identity, size_t at)
{
	json_object_set_new(indexes, identity, json_integer((json_int_t)at));
}

static void merge_list(const char *list, json_t *base, json_t *layer)
{
	/* Within one file, a port may be published at several places. */
	bool may_repeat = streq(list, "ports");
	json_auto_t *indexes = json_object();
	json_t *entry;
	size_t i;

	json_array_foreach(base, i, entry) {
		cleanup_free char *identity = identity_of(list, entry);

		note_index(indexes, identity, i);
	}
	json_array_foreach(layer, i, entry) {
		cleanup_free char *identity = identity_of(list, entry);
		const json_t *found = json_object_get(indexes, identity);
		size_t at =
			found != NULL ? (size_t)json_integer_value(found) : json_array_size(base);

		if (found == NULL)
			json_array_append(base, entry);
		else if (streq(list, "kits"))
			env_merge(json_array_get(base, at), entry);
		else
			json_array_set(base, at, entry);
		if (may_repeat)
			json_object_del(indexes, identity);
		else
			note_index(indexes, identity, at);
	}
}

void env_merge(json_t *base, json_t *layer)
{
	const char *key;
	json_t *value;

	json_object_foreach(layer, key, value) {
		json_t *below = json_object_get(base, key);

		if (json_is_string(value) ||
		    (json_is_array(value) && (streq(key, "entrypoint") || streq(key, "cmd")))) {
			json_object_set(base, key, value);
			continue;
		}
		if (below == NULL) {
			below = json_is_array(value) ? json_array() : json_object();
			*spec_origin(below) = *spec_origin(value);
			json_object_set_new(base, key, below);
		}
		if (json_is_array(value))
			merge_list(key, below, value);
		else
			env_merge(below, value);
	}
}
