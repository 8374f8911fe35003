#include "base/document.h"

#include "base/file.h"
#include "base/text.h"

#define MAX_SIZE (4 * MIB)

int document_damaged(const char *path, struct error *err)
{
	return error_remedy(err, error_set(err, EBADMSG, "%s is damaged", path),
			    "repair it, or restore it from a backup");
}

int document_load(const char *path, int version, json_t **document, struct error *err)
{
	cleanup_buffer struct buffer text = { 0 };
	json_auto_t *loaded = NULL;
	json_int_t found;
	int result = file_read(path, MAX_SIZE, &text, err);

	if (result < 0)
		return result;
	loaded = json_loadb(text.data, text.size, 0, NULL);
	found = json_integer_value(json_object_get(loaded, "version"));
	if (found < 1)
		return document_damaged(path, err);
	if (found > version) {
		result = error_set(err, ENOTSUP, "%s was written by a newer sbx", path);
		return error_remedy(err, result, "upgrade sbx");
	}
	*document = json_incref(loaded);
	return 0;
}

int document_save(const char *path, int version, json_t *document, struct error *err)
{
	json_auto_t *old = NULL;

	if (document_load(path, version, &old, err) == -ENOTSUP)
		return -ENOTSUP;
	return document_write(path, version, document, err);
}

int document_write(const char *path, int version, json_t *document, struct error *err)
{
	cleanup_free char *dumped = NULL;
	cleanup_free char *text = NULL;

	if (json_object_set_new(document, "version", json_integer(version)) < 0 ||
	    (dumped = json_dumps(document, JSON_INDENT(2) | JSON_SORT_KEYS)) == NULL)
		return error_set(err, EILSEQ, "cannot write %s: a value is not valid UTF-8", path);
	text = xprintf("%s\n", dumped);
	return file_replace(path, text, strlen(text), err);
}

json_t *document_from_line(const char *line, int version)
{
	static bool has_warned;
	json_auto_t *entry = json_loads(line, 0, NULL);
	struct error err;

	if (json_integer_value(json_object_get(entry, "version")) <= version) {
		json_object_del(entry, "version");
		return json_incref(entry);
	}
	error_remedy(&err, error_set(&err, ENOTSUP, "entries written by a newer sbx are left out"),
		     "upgrade sbx");
	if (!has_warned)
		error_print("warning", &err);
	has_warned = true;
	return NULL;
}

json_t *document_get(const json_t *value, const char *path)
{
	size_t length = strcspn(path, ".");
	cleanup_free char *step = xstrndup(path, length);
	unsigned long index;
	json_t *member = json_is_array(value) && text_to_number(step, SIZE_MAX, &index)
				 ? json_array_get(value, index)
				 : json_object_get(value, step);

	return path[length] == '\0' ? member : document_get(member, path + length + 1);
}

json_t *document_from_strings(const struct strlist *list)
{
	json_auto_t *array = json_array();

	strlist_foreach(item, list)
		if (json_array_append_new(array, json_string(*item)) < 0)
			return NULL;
	return json_incref(array);
}

bool document_to_strings(const json_t *array, struct strlist *list)
{
	for (size_t i = 0; i < json_array_size(array); i++) {
		const char *text = json_string_value(json_array_get(array, i));

		if (text == NULL)
			return false;
		strlist_add(list, text);
	}
	return array == NULL || json_is_array(array);
}

json_t *document_printable(const char *text)
{
	cleanup_free char *printable = text_printable(text);

	return json_string(printable);
}
