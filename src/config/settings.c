#include "config/settings.h"

#include <strings.h>

#include "base/document.h"
#include "base/file.h"
#include "base/text.h"
#include "config/dirs.h"
#include "config/ini_file.h"

int setting_find(const char *key, enum setting_id *id, struct error *err)
{
	for (*id = 0; *id < SETTING_COUNT; (*id)++)
		if (strcasecmp(key, setting_table[*id].key) == 0)
			return 0;
	return error_remedy(err, error_set(err, EINVAL, "unknown setting '%.80s'", key),
			    "sbx settings ls lists them");
}

bool setting_is_list(enum setting_id id)
{
	return setting_table[id].type == SETTING_WORDS || setting_table[id].type == SETTING_LINES;
}

static const char *canonical_bool(const char *text)
{
	static const char *const spellings[] = {
		"false", "true", "no", "yes", "off", "on", "0", "1"
	};

	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++)
		if (strcasecmp(text, spellings[i]) == 0)
			return spellings[i % 2];
	return NULL;
}

static bool split_json(const char *text, struct strlist *items)
{
	json_auto_t *array = json_loads(text, 0, NULL);
	json_t *item;
	size_t i;

	json_array_foreach(array, i, item) {
		if (json_is_integer(item))
			strlist_take(items, xprintf("%lld", json_integer_value(item)));
		else if (json_is_string(item))
			strlist_add(items, json_string_value(item));
		else
			return false;
	}
	return array != NULL;
}

int setting_parse(enum setting_id id, const char *text, struct strlist *items, struct error *err)
{
	const struct setting *setting = &setting_table[id];
	cleanup_strlist struct strlist found = { 0 };

	if (!setting_is_list(id))
		strlist_add(&found, text);
	else if (text[strspn(text, " ")] != '[')
		strlist_split(&found, text, setting->type == SETTING_WORDS ? ", \t\r\n" : "\r\n");
	else if (!split_json(text, &found))
		return error_set(err, EINVAL, "%s: the value is not a JSON list of strings",
				 setting->key);
	strlist_foreach(item, &found) {
		bool is_bool = setting->type == SETTING_BOOL;
		const char *value = is_bool ? canonical_bool(*item) : *item;

		if (value == NULL || !text_is_printable(value) ||
		    (!is_bool && !setting->is_valid(value)))
			return error_set(err, EINVAL, "%s: '%.80s' is not %s", setting->key, *item,
					 is_bool ? "true or false" : setting->expected);
		strlist_add(items, value);
	}
	return 0;
}

static int read_entry(const char *key, const char *value, void *context, struct error *err)
{
	struct settings *settings = context;
	enum setting_id id;

	if (setting_find(key, &id, err) < 0)
		return -EINVAL;
	if (settings->in_file[id] && !setting_is_list(id))
		return error_set(err, EINVAL, "%s is set twice", setting_table[id].key);
	settings->in_file[id] = true;
	return setting_parse(id, value, &settings->values[id], err);
}

int settings_load(struct settings *settings, struct error *err)
{
	cleanup_free char *path = config_path(SETTINGS_FILE);
	int result;

	settings_free(settings);
	result = ini_file_read(path, read_entry, settings, err);
	if (result < 0) {
		settings_free(settings);
		error_remedy(err, result,
			     "correct the file; until then every setting has its strictest value");
	}
	for (enum setting_id id = 0; id < SETTING_COUNT; id++) {
		const struct setting *setting = &setting_table[id];
		const char *value =
			result < 0 && setting->closed ? setting->closed : setting->initial;

		if (!settings->in_file[id] && (value[0] != '\0' || !setting_is_list(id)))
			strlist_add(&settings->values[id], value);
	}
	return result;
}

const char *settings_string(const struct settings *settings, enum setting_id id)
{
	return settings->values[id].items[0];
}

bool settings_bool(const struct settings *settings, enum setting_id id)
{
	return streq(settings_string(settings, id), "true");
}

unsigned settings_number(const struct settings *settings, enum setting_id id)
{
	return (unsigned)strtoul(settings_string(settings, id), NULL, 10);
}

void settings_free(struct settings *settings)
{
	for (enum setting_id id = 0; id < SETTING_COUNT; id++) {
		strlist_free(&settings->values[id]);
		settings->in_file[id] = false;
	}
}
