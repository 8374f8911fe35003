#include "config/ssh_setup.h"

#include <unistd.h>
#include <utlist.h>

#include "base/document.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/text.h"
#include "config/dirs.h"
#include "config/ssh_render.h"
#include "policy/name.h"

#define SETUP_FILE "ssh/setup.json"
#define SETUP_VERSION 1
#define LOCK_TIMEOUT_MS 10000

char *ssh_setup_config_path(void)
{
	return state_path("ssh/config");
}

int ssh_setup_check_via(const char *via, struct error *err)
{
	if (via[0] != '\0' && via[0] != '-' && strlen(via) <= 200 &&
	    text_only(via, TEXT_LETTERS_AND_DIGITS "._@:-"))
		return 0;
	return error_remedy(err, error_set(err, EINVAL, "invalid host '%.80s'", via),
			    "give [USER@]HOST, and put any other option in your ssh config");
}

bool ssh_setup_remove_alias(struct ssh_setup *setup, const char *pattern)
{
	struct ssh_alias *alias, *next;
	bool found = false;

	DL_FOREACH_SAFE(setup->aliases, alias, next) {
		if (pattern != NULL && !streq(alias->pattern, pattern))
			continue;
		DL_DELETE(setup->aliases, alias);
		free(alias->pattern);
		free(alias->via);
		free(alias->remote_sbx);
		free(alias);
		found = true;
	}
	return found;
}

/* Longer patterns come first, so that *.lab.sbx is not taken for *.sbx. */
static int compare_aliases(const struct ssh_alias *a, const struct ssh_alias *b)
{
	int longer = (int)strlen(b->pattern) - (int)strlen(a->pattern);

	return longer != 0 ? longer : strcmp(a->pattern, b->pattern);
}

int ssh_setup_add_alias(struct ssh_setup *setup, const char *pattern, const char *via,
			const char *remote_sbx, struct error *err)
{
	struct ssh_alias *alias;

	if (name_check_alias(pattern, err) < 0 ||
	    (via != NULL && ssh_setup_check_via(via, err) < 0))
		return -EINVAL;
	ssh_setup_remove_alias(setup, pattern);
	alias = xzalloc(sizeof(*alias));
	alias->pattern = xstrdup(pattern);
	alias->via = xstrdup_or_null(via);
	alias->remote_sbx = xstrdup_or_null(remote_sbx);
	DL_INSERT_INORDER(setup->aliases, alias, compare_aliases);
	return 0;
}

const char *ssh_setup_local_alias(const struct ssh_setup *setup)
{
	const struct ssh_alias *alias;
	const char *found = NULL;

	DL_FOREACH(setup->aliases, alias)
		if (alias->via == NULL &&
		    (found == NULL || streq(alias->pattern, NAME_DEFAULT_ALIAS)))
			found = alias->pattern;
	return found;
}

static bool read_record(json_t *record, struct ssh_setup *setup)
{
	json_t *alias;
	struct error ignored;
	size_t i;

	json_array_foreach(json_object_get(record, "aliases"), i, alias) {
		const char *pattern, *via = NULL, *remote_sbx = NULL;

		if (json_unpack(alias, "{s:s, s?s, s?s}", "pattern", &pattern, "via", &via,
				"remote_sbx", &remote_sbx) < 0 ||
		    ssh_setup_add_alias(setup, pattern, via, remote_sbx, &ignored) < 0)
			return false;
	}
	return document_to_strings(json_object_get(record, "configs"), &setup->configs) &&
	       document_to_strings(json_object_get(record, "inlined"), &setup->inlined) &&
	       document_to_strings(json_object_get(record, "created"), &setup->created);
}

int ssh_setup_open(struct ssh_setup *setup, struct error *err)
{
	cleanup_free char *dir = state_path("ssh");
	cleanup_free char *path = state_path(SETUP_FILE);
	json_auto_t *record = NULL;
	int result = file_make_dirs(dir, err);

	if (result < 0)
		return result;
	setup->lock = lock_take(dir, LOCK_TIMEOUT_MS);
	if (setup->lock < 0)
		return error_errno(err, "cannot lock %s", dir);
	result = document_load(path, SETUP_VERSION, &record, err);
	if (result < 0)
		return result == -ENOENT ? 0 : result;
	return read_record(record, setup) ? 0 : document_damaged(path, err);
}

void ssh_setup_close(struct ssh_setup *setup)
{
	ssh_setup_remove_alias(setup, NULL);
	strlist_free(&setup->configs);
	strlist_free(&setup->inlined);
	strlist_free(&setup->created);
	close_fd(&setup->lock);
}

static int write_config(const struct ssh_setup *setup, struct error *err)
{
	cleanup_free char *path = ssh_setup_config_path();
	cleanup_buffer struct buffer text = { 0 };
	int result = ssh_render_config(setup, &text, err);

	return result < 0 ? result : file_replace(path, text.data, text.size, err);
}

int ssh_setup_save(const struct ssh_setup *setup, struct error *err)
{
	cleanup_free char *path = state_path(SETUP_FILE);
	cleanup_free char *config = ssh_setup_config_path();
	json_auto_t *aliases = json_array();
	json_auto_t *record = NULL;
	const struct ssh_alias *alias;
	int result;

	if (setup->aliases == NULL) {
		if ((unlink(config) < 0 && errno != ENOENT) ||
		    (unlink(path) < 0 && errno != ENOENT))
			return error_errno(err, "cannot remove %s", config);
		return 0;
	}
	DL_FOREACH(setup->aliases, alias)
		json_array_append_new(aliases, json_pack("{s:s, s:s*, s:s*}", "pattern",
							 alias->pattern, "via", alias->via,
							 "remote_sbx", alias->remote_sbx));
	record = json_pack("{s:O, s:o, s:o, s:o}", "aliases", aliases, "configs",
			   document_from_strings(&setup->configs), "inlined",
			   document_from_strings(&setup->inlined), "created",
			   document_from_strings(&setup->created));
	result = write_config(setup, err);
	return result < 0 ? result : document_write(path, SETUP_VERSION, record, err);
}

int ssh_setup_refresh(struct error *err)
{
	cleanup_ssh_setup struct ssh_setup setup = SSH_SETUP_CLOSED;
	int result = ssh_setup_open(&setup, err);

	return result < 0 || setup.aliases == NULL ? result : write_config(&setup, err);
}
