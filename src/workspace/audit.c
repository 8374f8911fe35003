#include "workspace/audit.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "base/tree.h"
#include "workspace/git.h"

#define MAX_CONFIG MIB
#define UNPARSABLE "["

/* Hooks are read-only for as long as their directory is the same one. */
static json_t *read_state(const char *git_dir)
{
	cleanup_close int dir = tree_open_host(git_dir, O_PATH);
	cleanup_close int config = tree_open(dir, "config", O_RDONLY | O_NONBLOCK | O_NOCTTY);
	cleanup_buffer struct buffer text = { 0 };
	struct stat hooks = { 0 };
	struct error ignored;

	if ((config < 0 && errno != ENOENT) ||
	    (config >= 0 && file_read_fd(config, "config", MAX_CONFIG, &text, &ignored) < 0)) {
		buffer_clear(&text);
		buffer_add_string(&text, UNPARSABLE);
	}
	fstatat(dir, "hooks", &hooks, AT_SYMLINK_NOFOLLOW);
	return json_pack("{s:o, s:I}", "config",
			 json_stringn_nocheck(buffer_string(&text), text.size), "hooks",
			 (json_int_t)hooks.st_ino);
}

void audit_accept(json_t *known, const char *git_dir)
{
	json_object_set_new_nocheck(known, git_dir, read_state(git_dir));
}

static void add_settings(const json_t *before, const json_t *now, struct strlist *news)
{
	cleanup_free char *size = xprintf("%zu", json_string_length(before));
	cleanup_buffer struct buffer both = { 0 };
	cleanup_buffer struct buffer keys = { 0 };
	cleanup_free char *own_command = git_remote_command();
	struct git git = { .input = &both, .output = &keys, .timeout_ms = GIT_QUERY_TIMEOUT_MS };
	struct error ignored;

	if (before != NULL)
		buffer_add(&both, json_string_value(before), json_string_length(before));
	buffer_add(&both, json_string_value(now), json_string_length(now));
	if (git_run(&git, &ignored, "risky_settings", size, own_command, NULL) < 0)
		strlist_add(news, "a config that cannot be read");
	git_split(&keys, news);
}

static void add_hooks(const char *git_dir, struct strlist *news)
{
	cleanup_free char *path = xprintf("%s/hooks", git_dir);
	cleanup_strlist struct strlist names = { 0 };
	struct error ignored;

	file_list(path, &names, &ignored);
	strlist_foreach(name, &names)
		if (!text_ends_with(*name, ".sample"))
			strlist_take(news, xprintf("hooks/%s", *name));
}

void audit_check(json_t *known, const char *git_dir, struct strlist *news)
{
	const json_t *before = json_object_get(known, git_dir);
	json_t *now = read_state(git_dir);

	if (!json_equal(json_object_get(before, "config"), json_object_get(now, "config")))
		add_settings(json_object_get(before, "config"), json_object_get(now, "config"),
			     news);
	if (!json_equal(json_object_get(before, "hooks"), json_object_get(now, "hooks")))
		add_hooks(git_dir, news);
	json_object_set_new_nocheck(known, git_dir, now);
}
