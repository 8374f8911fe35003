#include "config/settings.h"

#include <stdio.h>

#include "base/document.h"
#include "base/file.h"
#include "base/lock.h"
#include "cli/manage.h"
#include "cli/output.h"
#include "config/dirs.h"
#include "config/ini_file.h"
#include "control/client.h"
#include "policy/env.h"

#define LOCK_TIMEOUT_MS 5000

static json_t *value_to_json(enum setting_id id, const struct strlist *items)
{
	if (setting_is_list(id))
		return document_from_strings(items);
	if (setting_table[id].type == SETTING_BOOL)
		return json_boolean(streq(items->items[0], "true"));
	if (setting_table[id].type == SETTING_NUMBER)
		return json_integer(strtol(items->items[0], NULL, 10));
	return json_string(items->items[0]);
}

static const char *source_of(const struct settings *settings, enum setting_id id)
{
	return settings->in_file[id] ? "override" : "default";
}

static json_t *describe(const struct settings *settings, enum setting_id id)
{
	static const char *const type_names[] = {
		[SETTING_BOOL] = "bool",  [SETTING_NUMBER] = "int", [SETTING_STRING] = "string",
		[SETTING_WORDS] = "list", [SETTING_LINES] = "list",
	};
	const struct setting *setting = &setting_table[id];
	cleanup_strlist struct strlist initial = { 0 };
	struct error impossible;

	setting_parse(id, setting->initial, &initial, &impossible);
	return json_pack("{s:s, s:s, s:o, s:o, s:s, s:s}", "key", setting->key, "type",
			 type_names[setting->type], "default", value_to_json(id, &initial), "value",
			 value_to_json(id, &settings->values[id]), "source",
			 source_of(settings, id), "description", setting->description);
}

static int run_ls(const struct args *args, struct error *err)
{
	cleanup_settings struct settings settings = { 0 };
	json_auto_t *list = json_array();
	struct table table = { 0 };
	enum format format;
	int result;

	if ((result = output_format(args, &format, err)) < 0 ||
	    (result = settings_load(&settings, err)) < 0)
		return result;
	if (format == FORMAT_TABLE)
		table_add(&table, "KEY", "VALUE", "SOURCE", "DESCRIPTION", NULL);
	for (enum setting_id id = 0; id < SETTING_COUNT; id++) {
		cleanup_free char *value = strlist_join(&settings.values[id], ",");

		if (format == FORMAT_JSON)
			json_array_append_new(list, describe(&settings, id));
		else
			table_add(&table, setting_table[id].key, value, source_of(&settings, id),
				  setting_table[id].description, NULL);
	}
	if (format == FORMAT_JSON)
		output_json(json_incref(list));
	table_print(&table);
	return 0;
}

static int run_get(const struct args *args, struct error *err)
{
	cleanup_settings struct settings settings = { 0 };
	cleanup_free char *value = NULL;
	enum setting_id id;
	enum format format;
	int result;

	if ((result = output_format(args, &format, err)) < 0 ||
	    (result = setting_find(args->operands.items[0], &id, err)) < 0 ||
	    (result = settings_load(&settings, err)) < 0)
		return result;
	value = strlist_join(&settings.values[id],
			     setting_table[id].type == SETTING_LINES ? "\n" : " ");
	if (format == FORMAT_JSON)
		output_json(describe(&settings, id));
	else
		puts(value);
	return 0;
}

static int write_setting(enum setting_id id, const struct strlist *items, struct error *err)
{
	cleanup_free char *path = config_path(SETTINGS_FILE);
	int result = file_make_dirs(dirs_config(), err);
	cleanup_close int lock = result < 0 ? -1 : lock_take(dirs_config(), LOCK_TIMEOUT_MS);

	if (lock < 0)
		return result < 0 ? result : error_errno(err, "cannot lock %s", dirs_config());
	return ini_file_set(path, setting_table[id].key, items, err);
}

/* The daemon would notice by itself, but only this way can we report a port that is taken. */
static int apply_listener(const struct settings *settings, struct error *err)
{
	cleanup_control struct control control = CONTROL_CLOSED;
	struct message reload = { .type = CONTROL_RELOAD };
	int result = settings_number(settings, SETTING_PORT) != 0
			     ? control_call(&control, reload, err)
			     : control_call_running(&control, reload, err);

	return result == -ESRCH ? 0 : result;
}

static int store(enum setting_id id, const struct strlist *items, struct error *err)
{
	cleanup_settings struct settings settings = { 0 };
	int result;

	if ((result = dirs_prepare_state(err)) < 0 || (result = write_setting(id, items, err)) < 0)
		return result;
	manage_refresh_ssh();
	if ((result = settings_load(&settings, err)) < 0)
		return result;
	return id == SETTING_PORT || id == SETTING_LISTEN_ADDRESS ? apply_listener(&settings, err)
								  : 0;
}

static int run_set(const struct args *args, struct error *err)
{
	cleanup_strlist struct strlist items = { 0 };
	cleanup_free char *joined = NULL;
	enum setting_id id;

	if (setting_find(args->operands.items[0], &id, err) < 0 ||
	    setting_parse(id, args->operands.items[1], &items, err) < 0)
		return -EINVAL;
	strlist_foreach(item, &items)
		if (id == SETTING_ACCEPT_ENV && env_decide(&items, *item) == ENV_PROTECTED)
			output_note("warning: %s will be dropped: %s", *item,
				    env_explain(ENV_PROTECTED));
	joined = strlist_join(&items, " ");
	if (streq(joined, setting_table[id].initial))
		strlist_free(&items);
	return store(id, &items, err);
}

static int run_unset(const struct args *args, struct error *err)
{
	enum setting_id id;

	if (setting_find(args->operands.items[0], &id, err) < 0)
		return -EINVAL;
	return store(id, &(struct strlist){ 0 }, err);
}

const struct command cmd_settings_ls = {
	.name = "settings ls",
	.aliases = "list",
	.usage = "[--json]",
	.summary = "List the settings and their values",
	.example = "sbx settings ls",
	.flags =
		(const struct flag[]){
			FLAGS_FORMAT,
			{ "no-trunc", .help = "Values are never shortened; accepted for scripts" },
			{ 0 } },
	.run = run_ls,
};

const struct command cmd_settings_get = {
	.name = "settings get",
	.usage = "[--json] KEY",
	.summary = "Print a setting's value",
	.example = "sbx settings get ssh.acceptEnv",
	.flags = (const struct flag[]){ FLAGS_FORMAT, { 0 } },
	.min_operands = 1,
	.max_operands = 1,
	.run = run_get,
};

const struct command cmd_settings_set = {
	.name = "settings set",
	.usage = "KEY VALUE",
	.summary = "Change a setting, with effect at once",
	.details = "A list is separated by spaces or commas, or written as a JSON array.",
	.example = "sbx settings set ssh.acceptEnv 'LANG APP_*'",
	.min_operands = 2,
	.max_operands = 2,
	.run = run_set,
};

const struct command cmd_settings_unset = {
	.name = "settings unset",
	.usage = "KEY",
	.summary = "Return a setting to its default",
	.example = "sbx settings unset ssh.acceptEnv",
	.min_operands = 1,
	.max_operands = 1,
	.run = run_unset,
};
