#include "sandbox/rules.h"

#include "base/text.h"
#include "base/url.h"
#include "config/mirrors.h"
#include "policy/preset.h"
#include "sandbox/record.h"
#include "sandbox/scoped.h"

#define MAX_RULES 20000

static int add_stored(const char *sandbox, json_t *document, struct net_rules *rules,
		      struct error *err)
{
	cleanup_free char *path = scoped_path(sandbox, RULES_FILE);
	const char *resource, *source;
	json_t *rule;
	int allow;

	json_object_foreach(json_object_get(document, "rules"), resource, rule)
		if (json_unpack(rule, "{s:b, s:s}", "allow", &allow, "source", &source) < 0 ||
		    net_rules_add(rules, resource, allow, source, sandbox, err) == NULL)
			return document_damaged(path, err);
	return 0;
}

int rules_load_scope(const char *sandbox, struct net_rules *rules, struct error *err)
{
	json_auto_t *document = NULL;
	int result = scoped_load(sandbox, RULES_FILE, &document, err);

	return result < 0 ? result : add_stored(sandbox, document, rules, err);
}

static int add_preset(const char *name, struct net_rules *rules, struct error *err)
{
	const struct preset *preset = preset_find(name != NULL ? name : PRESET_DEFAULT, err);
	cleanup_strlist struct strlist allowed = { 0 };
	cleanup_strlist struct strlist mirrors = { 0 };

	if (preset == NULL)
		return -EINVAL;
	strlist_split(&allowed, preset->allowed, " ");
	strlist_foreach(resource, &allowed)
		net_rules_add(rules, *resource, true, preset->name, NULL, err);
	if (preset->has_mirrors)
		mirrors_list(sandboxes_writable_dirs, &mirrors);
	strlist_foreach(resource, &mirrors) {
		struct net_rule *rule = net_rules_add(rules, *resource, true, "mirror", NULL, err);

		if (rule != NULL)
			rule->is_mirror = true;
	}
	return 0;
}

int rules_load(const char *sandbox, struct net_rules *rules, struct error *err)
{
	json_auto_t *global = NULL;
	int result;

	if ((result = scoped_load(NULL, RULES_FILE, &global, err)) < 0 ||
	    (result = add_preset(json_string_value(json_object_get(global, "preset")), rules,
				 err)) < 0 ||
	    (result = add_stored(NULL, global, rules, err)) < 0)
		return result;
	return sandbox != NULL ? rules_load_scope(sandbox, rules, err) : 0;
}

/* Allocated, or NULL with the error filled in. */
static char *canonical(const char *text, struct error *err)
{
	struct resource resource;
	char *spelled = resource_parse(text, &resource, err) < 0 ? NULL : xstrdup(resource.text);

	resource_free(&resource);
	return spelled;
}

static char *command(const char *verb, const char *sandbox, const char *flag, const char *resource)
{
	cleanup_free char *word = text_shell_word(resource);

	return xprintf("sbx policy %s network %s%s%s%s%s", verb,
		       sandbox != NULL ? "--sandbox " : "", sandbox != NULL ? sandbox : "",
		       sandbox != NULL ? " " : "", flag, word);
}

int rules_add(const char *sandbox, const struct strlist *resources, bool allow, const char *source,
	      struct error *err)
{
	json_auto_t *document = NULL;
	cleanup_close int lock = scoped_edit(sandbox, RULES_FILE, &document, err);
	json_t *stored = scoped_member(document, "rules");

	if (lock < 0)
		return lock;
	strlist_foreach(text, resources) {
		cleanup_free char *resource = canonical(*text, err);
		const json_t *earlier = resource != NULL ? json_object_get(stored, resource) : NULL;
		bool opposed =
			earlier != NULL && json_is_true(json_object_get(earlier, "allow")) != allow;

		if (resource == NULL)
			return -EINVAL;
		if (opposed && streq(source, RULES_LOCAL)) {
			cleanup_free char *removal =
				command("rm", sandbox, "--resource ", resource);

			return error_remedy(err,
					    error_set(err, EEXIST,
						      "%s already has the opposite rule", resource),
					    "first run: %s", removal);
		}
		if (!opposed || !allow)
			json_object_set_new(
				stored, resource,
				json_pack("{s:b, s:s}", "allow", allow, "source", source));
	}
	if (json_object_size(stored) > MAX_RULES)
		return error_set(err, E2BIG, "a scope has at most %d rules", MAX_RULES);
	return scoped_commit(sandbox, RULES_FILE, document, err);
}

int rules_remove(const char *sandbox, const struct strlist *resources, struct error *err)
{
	json_auto_t *document = NULL;
	cleanup_close int lock = scoped_edit(sandbox, RULES_FILE, &document, err);

	if (lock < 0)
		return lock;
	strlist_foreach(text, resources) {
		cleanup_free char *resource = canonical(*text, err);

		if (resource == NULL)
			return -EINVAL;
		if (json_object_del(json_object_get(document, "rules"), resource) < 0)
			return error_remedy(
				err,
				error_set(err, ENOENT, "there is no such rule for %s", resource),
				"sbx policy ls shows each rule's scope; a preset's can only be "
				"overridden, with sbx policy deny");
	}
	return scoped_commit(sandbox, RULES_FILE, document, err);
}

int rules_set_preset(const char *preset, struct error *err)
{
	json_auto_t *document = NULL;
	cleanup_close int lock = preset_find(preset, err) == NULL
					 ? -EINVAL
					 : scoped_edit(NULL, RULES_FILE, &document, err);

	if (lock < 0)
		return lock;
	json_object_set_new(document, "preset", json_string(preset));
	return scoped_commit(NULL, RULES_FILE, document, err);
}

int rules_explain(const char *sandbox, const struct net_query *query, struct net_verdict verdict,
		  struct error *err)
{
	bool is_host = query->name != NULL &&
		       (streq(query->name, RESOURCE_HOST_NAME) || streq(query->name, "localhost"));
	bool by_address = query->name == NULL || (verdict.reason == NET_INTERNAL && !is_host);
	cleanup_free char *host =
		by_address ? ip_text(query->address) : xstrdup(is_host ? "localhost" : query->name);
	cleanup_free char *resource = url_authority(host, query->port);
	cleanup_free char *cure = NULL;

	if (verdict.reason == NET_DENIED) {
		error_set(err, EACCES, "the rule %s denies it", verdict.rule->resource.text);
		cure = command("rm", verdict.rule->sandbox, "--resource ",
			       verdict.rule->resource.text);
	} else {
		error_set(err, EACCES,
			  verdict.reason == NET_INTERNAL ? "%s is internal, and no rule names it"
							 : "no rule allows %s",
			  resource);
		cure = command("allow", sandbox, "", resource);
	}
	return error_remedy(err, -EACCES, "%s", cure);
}
