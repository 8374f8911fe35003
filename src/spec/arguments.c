#include "spec/arguments.h"

#include <ctype.h>

#include "base/buffer.h"
#include "base/document.h"
#include "base/text.h"
#include "spec/pattern.h"

#define MAX_EXPANDED_SIZE MIB

static bool is_name(const char *text)
{
	return (isalpha((unsigned char)text[0]) || text[0] == '_') &&
	       text_only(text, TEXT_LETTERS_AND_DIGITS "_-");
}

const struct spec_type arguments_name = { is_name, "a name of letters, digits, _ and -" };

int arguments_open(struct arguments *arguments, const char *scope, const struct strlist *items,
		   struct error *err)
{
	*arguments = (struct arguments){ scope, json_object(), json_object() };
	strlist_foreach(item, items) {
		const char *equals = strchr(*item, '=');
		cleanup_free char *name = xstrndup(*item, strcspn(*item, "="));

		/* The message leaves the text out, since it may be a secret. */
		if (equals == NULL ||
		    json_object_set_new(arguments->given, name, json_string(equals + 1)) < 0)
			return error_set(err, EINVAL,
					 "each of the %s's arguments must be NAME=VALUE, in UTF-8",
					 scope);
	}
	return json_object_update(arguments->unused, arguments->given);
}

void arguments_close(struct arguments *arguments)
{
	json_decref(arguments->given);
	json_decref(arguments->unused);
}

static int check_value(const char *name, json_t *declared, const char *value, struct error *err)
{
	json_t *pattern = document_get(declared, "pattern");
	int matches = pattern != NULL ? pattern_matches(json_string_value(pattern), value, err) : 1;
	cleanup_strlist struct strlist choices = { 0 };
	cleanup_free char *listed = NULL;

	if (matches < 0)
		return spec_locate(err, matches, pattern);
	if (matches == 0)
		return error_remedy(
			err,
			spec_fail(err, pattern, "the argument %s must match the pattern %s", name,
				  json_string_value(pattern)),
			"all that follows NAME= is the value, spaces, quotes and # included");
	document_to_strings(document_get(declared, "enum"), &choices);
	if (choices.count == 0 || strlist_contains(&choices, value))
		return 0;
	listed = strlist_join(&choices, ", ");
	return spec_fail(err, document_get(declared, "enum"),
			 "the argument %s must be one of %s, not '%s'", name, listed, value);
}

static json_t *take(struct arguments *arguments, const char *name, json_t *otherwise)
{
	json_t *value = json_object_get(arguments->given, name);

	json_object_del(arguments->unused, name);
	return value != NULL ? value : otherwise;
}

int arguments_choose(struct arguments *arguments, json_t *declared, const char *owner,
		     json_t *values, struct error *err)
{
	const char *name;
	json_t *argument;

	json_object_foreach(declared, name, argument) {
		cleanup_free char *key = xprintf("args.%s", name);
		cleanup_free char *qualified = owner != NULL ? xprintf("%s.%s", owner, name) : NULL;
		json_t *value = take(arguments, name, document_get(argument, "default"));

		if (qualified != NULL)
			value = take(arguments, qualified, value);
		if (value == NULL)
			return error_remedy(
				err,
				spec_fail_key(err, argument, "the argument %s is needed", name),
				"add --%s-arg %s=VALUE", arguments->scope, name);
		if (check_value(name, argument, json_string_value(value), err) < 0)
			return -EINVAL;
		json_object_set(values, key, value);
	}
	return 0;
}

int arguments_check_used(const struct arguments *arguments, struct error *err)
{
	const char *name = json_object_iter_key(json_object_iter(arguments->unused));

	return name == NULL ? 0
			    : error_set(err, EINVAL, "no %s file declares the argument '%s'",
					arguments->scope, name);
}

struct expansion {
	char *prefix;
	const json_t *values;
	size_t room;
	struct error *err;
};

/* Other ${{ }} are left, since they may be meant for another program. */
static int expand_text(struct expansion *expansion, json_t *string)
{
	cleanup_buffer struct buffer expanded = { 0 };
	const char *rest = json_string_value(string), *open;

	while ((open = strstr(rest, "${{")) != NULL) {
		bool escaped = open > rest && open[-1] == '$';
		const char *start = text_after(open + 3 + strspn(open + 3, " "), expansion->prefix);
		cleanup_free char *key = NULL;
		const char *value;

		buffer_add(&expanded, rest, (size_t)(open - rest) - escaped);
		if (escaped || start == NULL) {
			buffer_add_string(&expanded, "${{");
			rest = open + 3;
			continue;
		}
		key = xstrndup(start, strcspn(start, " }"));
		start += strlen(key);
		rest = text_after(start + strspn(start, " "), "}}");
		value = json_string_value(json_object_get(expansion->values, key));
		if (rest == NULL || value == NULL)
			return spec_fail(expansion->err, string, "${{ %s%s %s", expansion->prefix,
					 key, rest == NULL ? "lacks its }}" : "}} is not declared");
		if (strlen(value) > expansion->room)
			return spec_fail(expansion->err, string,
					 "the arguments expand to more than %zu KiB",
					 MAX_EXPANDED_SIZE / KIB);
		expansion->room -= strlen(value);
		buffer_add_string(&expanded, value);
	}
	buffer_add_string(&expanded, rest);
	return json_string_set(string, buffer_string(&expanded));
}

static int expand(struct expansion *expansion, json_t *node)
{
	int result = json_is_string(node) ? expand_text(expansion, node) : 0;
	const char *key;
	json_t *inner;
	size_t i;

	json_array_foreach(node, i, inner)
		result = result < 0 ? result : expand(expansion, inner);
	json_object_foreach(node, key, inner)
		result = result < 0 ? result : expand(expansion, inner);
	return result;
}

int arguments_expand(const struct arguments *arguments, json_t *spec, const json_t *values,
		     struct error *err)
{
	cleanup_free char *prefix = xprintf("%s.", arguments->scope);

	return expand(&(struct expansion){ prefix, values, MAX_EXPANDED_SIZE, err }, spec);
}
