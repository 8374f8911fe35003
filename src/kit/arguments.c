#include "kit/arguments.h"

#include <regex.h>

#include "base/buffer.h"
#include "base/document.h"
#include "base/text.h"
#include "kit/spec.h"

#define MAX_EXPANDED_SIZE MIB

static bool matches_whole(const char *pattern, const char *text)
{
	cleanup_free char *anchored = xprintf("^(%s)$", pattern);
	regex_t compiled;
	bool matches;

	if (regcomp(&compiled, anchored, REG_EXTENDED | REG_NOSUB) != 0)
		return false;
	matches = regexec(&compiled, text, 0, NULL, 0) == 0;
	regfree(&compiled);
	return matches;
}

static int choose(const char *kit, const char *name, json_t *declared, const struct strlist *given,
		  struct strlist *used, struct error *err)
{
	cleanup_free char *qualified = xprintf("%s.%s=", kit, name);
	const char *value = spec_text(declared, "default"),
		   *pattern = spec_text(declared, "pattern");
	cleanup_strlist struct strlist choices = { 0 };

	strlist_foreach(item, given) {
		const char *own = text_after(*item, qualified),
			   *plain = text_after(*item, qualified + strlen(kit) + 1);

		if (own != NULL || plain != NULL) {
			value = own != NULL ? own : plain;
			strlist_add(used, *item);
		}
	}
	if (value == NULL)
		return error_remedy(err, error_set(err, EINVAL, "it needs the argument %s", name),
				    "add --kit-arg %s=VALUE", name);
	document_to_strings(spec_get(declared, "enum"), &choices);
	if ((choices.count > 0 && !strlist_contains(&choices, value)) ||
	    (pattern != NULL && !matches_whole(pattern, value)) ||
	    json_object_set_new(declared, "value", json_string(value)) < 0)
		return error_set(err, EINVAL,
				 "the argument %s cannot be '%s': see its enum or pattern", name,
				 value);
	return 0;
}

/* Other ${{ }} are left, since a file that the kit writes may have its own. */
static int expand_text(json_t *string, const json_t *declared, size_t *room, struct error *err)
{
	cleanup_buffer struct buffer expanded = { 0 };
	const char *rest = json_string_value(string), *open, *close;

	while ((open = strstr(rest, "${{")) != NULL && (close = strstr(open, "}}")) != NULL) {
		const char *start = text_after(open + 3 + strspn(open + 3, " "), "kit.args.");
		cleanup_free char *name =
			start != NULL ? xstrndup(start, strcspn(start, " }")) : NULL;
		const char *value =
			name != NULL ? spec_text(json_object_get(declared, name), "value") : "";

		if (value == NULL)
			return error_set(err, EINVAL, "it uses kit.args.%s, which its args lack",
					 name);
		if (strlen(value) > *room)
			return error_set(err, E2BIG, "its arguments expand to more than %zu bytes",
					 MAX_EXPANDED_SIZE);
		*room -= strlen(value);
		buffer_add(&expanded, rest, (size_t)((name != NULL ? open : close + 2) - rest));
		buffer_add_string(&expanded, value);
		rest = close + 2;
	}
	buffer_add_string(&expanded, rest);
	return json_string_set(string, buffer_string(&expanded));
}

static int expand(json_t *value, const json_t *declared, size_t *room, struct error *err)
{
	const char *key;
	json_t *inner;
	size_t i;
	int result = json_is_string(value) ? expand_text(value, declared, room, err) : 0;

	json_array_foreach(value, i, inner)
		result = result < 0 ? result : expand(inner, declared, room, err);
	json_object_foreach(value, key, inner)
		result = result < 0 ? result : expand(inner, declared, room, err);
	return result;
}

int arguments_apply(json_t *spec, const struct strlist *given, struct strlist *used,
		    struct error *err)
{
	json_auto_t *declared = json_incref(spec_get(spec, "args"));
	size_t room = MAX_EXPANDED_SIZE;
	const char *name;
	json_t *argument;

	json_object_del(spec, "args");
	json_object_foreach(declared, name, argument)
		if (choose(spec_text(spec, "name"), name, argument, given, used, err) < 0)
			return -EINVAL;
	return expand(spec, declared, &room, err);
}
