#include "policy/authorized_key.h"

#include "base/text.h"
#include "policy/name.h"

static int parse_sandboxes(const char *text, size_t length, struct strlist *names,
			   struct error *err)
{
	cleanup_free char *list = xstrndup(text, length);
	cleanup_free char *lower = text_lower(list);

	strlist_split(names, lower, ", ");
	if (names->count == 0 || text[length] != '"')
		return error_set(err, EINVAL, "write the option as sandboxes=\"NAME,NAME\"");
	strlist_foreach(name, names)
		if (name_check(*name, err) < 0)
			return -EINVAL;
	return 0;
}

static bool is_key_type(const char *word)
{
	return text_only(word, TEXT_LETTERS_AND_DIGITS "-@.") && strstr(word, "-cert-") == NULL &&
	       (text_after(word, "ssh-") || text_after(word, "ecdsa-") || text_after(word, "sk-"));
}

int authorized_key_parse(const char *line, struct authorized_key *key, struct error *err)
{
	cleanup_strlist struct strlist words = { 0 };
	const char *names = text_after(line + strspn(line, " \t"), "sandboxes=\"");

	if (names != NULL) {
		size_t length = strcspn(names, "\"");

		if (parse_sandboxes(names, length, &key->sandboxes, err) < 0)
			return -EINVAL;
		line = names + length + 1;
	}
	strlist_split(&words, line, " \t\r");
	if (words.count < 2 || !is_key_type(words.items[0]) ||
	    !text_after(words.items[1], "AAAA") ||
	    !text_only(words.items[1], TEXT_LETTERS_AND_DIGITS "+/="))
		return error_set(
			err, EINVAL,
			"expected a public key, after no option but sandboxes=\"NAME,NAME\"");
	key->base64 = xstrdup(words.items[1]);
	return 0;
}

bool authorized_key_admits(const struct authorized_key *key, const char *base64,
			   const char *sandbox)
{
	return streq(key->base64, base64) &&
	       (key->sandboxes.count == 0 || strlist_contains(&key->sandboxes, sandbox));
}

void authorized_key_free(struct authorized_key *key)
{
	free(key->base64);
	strlist_free(&key->sandboxes);
}
