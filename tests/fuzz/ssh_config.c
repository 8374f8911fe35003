/* The two files of the user's that we edit: an ssh config, and the settings. */
#include <strings.h>

#include "base/file.h"
#include "base/text.h"
#include "config/ini_file.h"
#include "config/ssh_block.h"
#include "config/ssh_user_config.h"
#include "fuzz.h"
#include "policy/name.h"

#define KEY "ssh.acceptEnv"

static struct ssh_setup unset = SSH_SETUP_CLOSED, included = SSH_SETUP_CLOSED,
			inlined = SSH_SETUP_CLOSED;

void fuzz_prepare(void)
{
	cleanup_free char *path = fuzz_file("edited", "", 0);
	struct error err;

	REQUIRE_OK(ssh_setup_add_alias(&inlined, NAME_DEFAULT_ALIAS, NULL, NULL, &err), &err);
	strlist_add(&included.configs, path);
	strlist_add(&inlined.configs, path);
	strlist_add(&inlined.inlined, path);
}

/* Leaves in `text` what the file then holds. */
static bool set_up(const struct ssh_setup *setup, const char *path, struct buffer *text)
{
	struct ssh_user_config config = { 0 };
	struct error err;
	bool done = ssh_user_config_read(setup, path, &config, &err) == 0;

	if (done)
		REQUIRE_OK(ssh_user_config_write(path, &config, &err), &err);
	ssh_user_config_free(&config);
	REQUIRE_OK(file_read(path, MIB, text, &err), &err);
	return done;
}

/* Whether all of `text` before any mark of ours is in `rest`, and all after the last. */
static bool keeps_both_ends(const char *text, const char *rest)
{
	const char *first = strstr(text, SSH_BLOCK_BEGIN), *after = text;

	if (first == NULL)
		return streq(text, rest);
	while (first > text && first[-1] != '\n')
		first--;
	for (const char *mark; (mark = strstr(after, SSH_BLOCK_END)) != NULL;)
		after = strchrnul(mark, '\n');
	return strncmp(text, rest, (size_t)(first - text)) == 0 &&
	       text_ends_with(rest, after + (*after == '\n'));
}

/* Setting up twice is setting up once, and undoing it leaves the user's own bytes. */
static void check_ssh_config(const struct ssh_setup *setup, const struct buffer *original)
{
	cleanup_buffer struct buffer once = { 0 }, twice = { 0 }, undone = { 0 };
	cleanup_free char *path = fuzz_file("edited", original->data, original->size);

	if (!set_up(setup, path, &once)) {
		REQUIRE(fuzz_same(&once, original));
		return;
	}
	REQUIRE(set_up(setup, path, &twice) && fuzz_same(&once, &twice));
	REQUIRE(set_up(&unset, path, &undone));
	REQUIRE(text_ends_with(buffer_string(&once), buffer_string(&undone)));
	REQUIRE(keeps_both_ends(buffer_string(original), buffer_string(&undone)));
	REQUIRE(setup != &inlined || text_after(buffer_string(&once), SSH_BLOCK_BEGIN) != NULL);
}

struct entries {
	struct buffer ours, others;
};

static void free_entries(struct entries *entries)
{
	buffer_clear(&entries->ours);
	buffer_clear(&entries->others);
}

static int note_entry(const char *key, const char *value, void *context, struct error *err)
{
	struct entries *entries = context;

	(void)err;
	if (strcasecmp(key, KEY) == 0)
		buffer_printf(&entries->ours, "%s;", value);
	else
		buffer_printf(&entries->others, "%s=%s\n", key, value);
	return 0;
}

/* A setting reads back as it was set, and no other changes. */
static void check_settings(const struct buffer *original)
{
	__attribute__((cleanup(free_entries))) struct entries before = { 0 }, after = { 0 };
	cleanup_free char *path = fuzz_file("edited", original->data, original->size);
	cleanup_strlist struct strlist values = { 0 };
	struct error err;

	if (ini_file_read(path, note_entry, &before, &err) < 0)
		return;
	strlist_split(&values, original->size % 2 == 0 ? "A B" : "", " ");
	REQUIRE_OK(ini_file_set(path, KEY, &values, &err), &err);
	REQUIRE_OK(ini_file_read(path, note_entry, &after, &err), &err);
	REQUIRE(streq(buffer_string(&after.ours), values.count > 0 ? "A;B;" : ""));
	REQUIRE(fuzz_same(&before.others, &after.others));
}

void fuzz_one(const char *data, size_t size)
{
	cleanup_buffer struct buffer original = { 0 };

	buffer_add(&original, data, size);
	check_ssh_config(size % 2 == 0 ? &included : &inlined, &original);
	check_settings(&original);
}
