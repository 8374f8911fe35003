/* The user's settings: what exists, and the values in force. */
#pragma once

#include "base/error.h"
#include "base/strlist.h"

#define cleanup_settings __attribute__((cleanup(settings_free)))
#define SETTINGS_FILE "settings.ini"

enum setting_id {
	SETTING_ACCEPT_ENV,
	SETTING_REMOTE_FORWARD,
	SETTING_AGENT_FORWARDING,
	SETTING_LOGIN_TIMEOUT,
	SETTING_PORT,
	SETTING_LISTEN_ADDRESS,
	SETTING_AUTHORIZED_KEYS,
	SETTING_COMMAND_ARGUMENTS,
	SETTING_REMEMBER_COMMANDS,
	SETTING_TOOLCHAINS,
	SETTING_MOUNTS,
	SETTING_SHELL,
	SETTING_DOTFILES,
	SETTING_COPIES,
	SETTING_PROXY,
	SETTING_CLOUD_CONTEXT,
	SETTING_CLOUD_NAMESPACE,
	SETTING_CLOUD_IMAGE,
	SETTING_CLOUD_STORAGE_CLASS,
	SETTING_CLOUD_STORAGE_SIZE,
	SETTING_CLOUD_START_TIMEOUT,
	SETTING_COUNT,
};

enum setting_type {
	SETTING_BOOL,
	SETTING_NUMBER,
	SETTING_STRING,
	SETTING_WORDS, /* A list, split at spaces and commas. */
	SETTING_LINES, /* A list whose items may hold spaces. */
};

struct setting {
	const char *key;
	enum setting_type type;
	const char *initial;
	const char *closed; /* In force while the file has a bad line. NULL: the initial value. */
	bool (*is_valid)(const char *item);
	const char *expected;
	const char *description;
};

/* A value that is not a list has one item. */
struct settings {
	struct strlist values[SETTING_COUNT];
	bool in_file[SETTING_COUNT];
};

extern const struct setting setting_table[SETTING_COUNT];

/* Keys match in any letter case. */
int setting_find(const char *key, enum setting_id *id, struct error *err);
bool setting_is_list(enum setting_id id);
/* Checks a value as typed, and adds its items. A list may also be a JSON array. */
int setting_parse(enum setting_id id, const char *text, struct strlist *items, struct error *err);

/* Reads the file afresh. On failure every setting has its closed value, so no rule is widened. */
int settings_load(struct settings *settings, struct error *err);
bool settings_bool(const struct settings *settings, enum setting_id id);
unsigned settings_number(const struct settings *settings, enum setting_id id);
const char *settings_string(const struct settings *settings, enum setting_id id);
void settings_free(struct settings *settings);
