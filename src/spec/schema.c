#include "spec/schema.h"

#include "base/strlist.h"
#include "base/text.h"

struct checker {
	const struct spec_rule *rules;
	bool values_too;
	struct error *err;
};

static bool is_boolean(const char *text)
{
	bool value;

	return spec_to_bool(text, &value);
}

const struct spec_type spec_boolean = { is_boolean, "true or false" };

/* The first rule for a place that goes on with `next`, or for "" that ends there. */
static const struct spec_rule *find(const struct checker *checker, const char *place,
				    const char *next)
{
	for (const struct spec_rule *rule = checker->rules; rule->place != NULL; rule++) {
		const char *rest = text_after(rule->place, place);

		if (rest != NULL &&
		    (next[0] == '\0' ? rest[0] == '\0' : text_after(rest, next) != NULL))
			return rule;
	}
	return NULL;
}

static void list_keys(const struct checker *checker, const char *place, struct strlist *keys)
{
	for (const struct spec_rule *rule = checker->rules; rule->place != NULL; rule++) {
		const char *rest = text_after(rule->place, place);
		cleanup_free char *key = rest != NULL && rest[0] == '.'
						 ? xstrndup(rest + 1, strcspn(rest + 1, ".["))
						 : NULL;

		if (key != NULL && !strlist_contains(keys, key))
			strlist_add(keys, key);
	}
}

static int refuse_key(const struct checker *checker, const char *place, const char *shown,
		      const char *key, json_t *member)
{
	cleanup_strlist struct strlist keys = { 0 };
	cleanup_free char *all = NULL;
	const char *nearest;

	list_keys(checker, place, &keys);
	all = strlist_join(&keys, ", ");
	nearest = strlist_nearest(&keys, key);
	return error_remedy(
		checker->err,
		nearest != NULL ? spec_fail_key(checker->err, member,
						"%s is not a key; did you mean %s?", shown, nearest)
				: spec_fail_key(checker->err, member, "%s is not a key", shown),
		"the keys there are: %s", all);
}

static bool is_null(json_t *node)
{
	const char *text = json_string_value(node);

	return spec_origin(node)->is_plain &&
	       (text[0] == '\0' || streq(text, "~") || strcasecmp(text, "null") == 0);
}

static int check_type(const struct spec_type *type, const char *shown, json_t *node,
		      struct error *err)
{
	const char *text = json_string_value(node);
	cleanup_strlist struct strlist choices = { 0 };

	if (is_null(node) && text[0] != '\0')
		return spec_fail(err, node, "%s needs a value; in YAML, %s without quotes is none",
				 shown, text);
	if (type->choices != NULL)
		strlist_split(&choices, type->choices, ", ");
	if (type->choices != NULL ? strlist_contains(&choices, text) : type->accepts(text))
		return 0;
	return spec_fail(err, node, "%s must be %s%s, not '%.80s'", shown,
			 type->choices != NULL ? "one of " : "",
			 type->choices != NULL ? type->choices : type->expected, text);
}

/* Free text keeps its spelling, even if that is `null`. */
static bool is_left_out(const struct checker *checker, const char *place, json_t *member)
{
	const struct spec_rule *rule = find(checker, place, "");

	return is_null(member) &&
	       (rule == NULL || (rule->type != NULL && find(checker, place, ".") == NULL));
}

static int check(const struct checker *checker, const char *place, const char *shown, json_t *node);

static int check_mapping(const struct checker *checker, const char *place, const char *shown,
			 json_t *mapping)
{
	const struct spec_rule *key_rule = find(checker, place, ".*:");
	bool any_key = find(checker, place, ".*") != NULL;
	const char *key;
	json_t *member;
	void *next;

	json_object_foreach_safe(mapping, next, key, member) {
		cleanup_free char *inner = xprintf("%s.%s", place, any_key ? "*" : key);
		cleanup_free char *named = xprintf("%s%s%s", shown, shown[0] ? "." : "", key);
		bool takes_scalar = find(checker, inner, "") != NULL;

		if (key_rule != NULL && !key_rule->type->accepts(key))
			return spec_fail_key(checker->err, member, "each key of %s must be %s",
					     shown, key_rule->type->expected);
		if (!any_key && (!text_only(key, TEXT_LETTERS_AND_DIGITS) ||
				 (!takes_scalar && find(checker, inner, ".") == NULL &&
				  find(checker, inner, "[]") == NULL)))
			return refuse_key(checker, place, named, key, member);
		if (!any_key && is_left_out(checker, inner, member))
			json_object_del(mapping, key);
		else if (check(checker, inner, named, member) < 0)
			return -EINVAL;
	}
	return 0;
}

static int check_list(const struct checker *checker, const char *place, const char *shown,
		      json_t *list)
{
	cleanup_free char *inner = xprintf("%s[]", place);
	json_t *item;
	size_t i;

	json_array_foreach(list, i, item) {
		cleanup_free char *named = xprintf("%s[%zu]", shown, i);

		if (check(checker, inner, named, item) < 0)
			return -EINVAL;
	}
	return 0;
}

static int check(const struct checker *checker, const char *place, const char *shown, json_t *node)
{
	const struct spec_rule *rule = find(checker, place, "");

	if (json_is_string(node) && rule != NULL)
		return checker->values_too && rule->type != NULL
			       ? check_type(rule->type, shown, node, checker->err)
			       : 0;
	if (json_is_array(node) && find(checker, place, "[]") != NULL)
		return check_list(checker, place, shown, node);
	if (json_is_object(node) && find(checker, place, ".") != NULL)
		return check_mapping(checker, place, shown, node);
	return spec_fail(checker->err, node, "%s must be %s", shown,
			 rule != NULL                         ? "a single value"
			 : find(checker, place, "[]") != NULL ? "a list"
							      : "a mapping");
}

int spec_check_shape(json_t *spec, const struct spec_rule *rules, struct error *err)
{
	return check(&(struct checker){ rules, false, err }, "", "", spec);
}

int spec_check_values(json_t *spec, const struct spec_rule *rules, struct error *err)
{
	return check(&(struct checker){ rules, true, err }, "", "", spec);
}
