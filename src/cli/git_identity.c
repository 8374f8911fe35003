#include "cli/git_identity.h"

#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "cli/output.h"
#include "config/dirs.h"

#define GIT_TIMEOUT_MS 5000

/* Git lists each as KEY, newline, VALUE, NUL. The last one counts. */
static const char *value_of(const struct buffer *listing, const char *key)
{
	const char *value = NULL;

	for (size_t at = 0; at < listing->size; at += strlen(listing->data + at) + 1) {
		const char *rest = text_after(listing->data + at, key);

		if (rest != NULL && (rest[0] == '\n' || rest[0] == '\0'))
			value = rest[0] == '\0' ? "true" : rest + 1;
	}
	return value != NULL && text_is_printable(value) ? value : NULL;
}

/* The sandbox has no key file, so a path becomes the public key itself. */
static char *signing_key(const char *setting)
{
	cleanup_free char *named = dirs_expand_home(setting);
	cleanup_free char *path =
		xprintf("%s%s", named, text_ends_with(named, ".pub") ? "" : ".pub");
	cleanup_buffer struct buffer key = { 0 };
	struct error ignored;

	if (text_after(setting, "key::") != NULL || text_after(setting, "ssh-") != NULL)
		return xstrdup(setting);
	if (file_read(path, 16 * KIB, &key, &ignored) < 0)
		return NULL;
	return xprintf("key::%.*s", (int)strcspn(key.data, "\r\n"), key.data);
}

static void copy_setting(const struct buffer *listing, const char *key, struct strlist *config)
{
	if (value_of(listing, key) != NULL)
		strlist_take(config, xprintf("%s=%s", key, value_of(listing, key)));
}

void git_identity_read(bool signing, struct strlist *config)
{
	/* In /, so that git reads no repository, which a sandbox might have written. */
	char *argv[] = {
		"git", "-C", "/", "config", "--null", "--get-regexp", "^(user|gpg|commit|tag)\\.",
		NULL
	};
	cleanup_buffer struct buffer listing = { 0 };
	cleanup_buffer struct buffer errors = { 0 };
	cleanup_free char *key = NULL;
	const char *format, *key_setting;
	struct error ignored;

	if (process_capture(argv, GIT_TIMEOUT_MS, &listing, &errors, &ignored) > 1) {
		cleanup_free char *said =
			xstrndup(buffer_string(&errors), strcspn(buffer_string(&errors), "\n"));

		output_note("warning: the sandbox gets no git identity, since git failed: %s",
			    said);
	}
	copy_setting(&listing, "user.name", config);
	copy_setting(&listing, "user.email", config);
	format = value_of(&listing, "gpg.format");
	key_setting = value_of(&listing, "user.signingkey");
	if (!signing || format == NULL || !streq(format, "ssh"))
		return;
	key = key_setting != NULL ? signing_key(key_setting) : NULL;
	if (key == NULL)
		return;
	strlist_add(config, "gpg.format=ssh");
	strlist_take(config, xprintf("user.signingkey=%s", key));
	copy_setting(&listing, "commit.gpgsign", config);
	copy_setting(&listing, "tag.gpgsign", config);
}
