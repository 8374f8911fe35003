#include "env/plan.h"

#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "env/cloud.h"
#include "env/credentials.h"
#include "env/hooks.h"
#include "env/mounts.h"
#include "env/servers.h"

void env_plan_add(struct env_plan *plan, unsigned flags, const char *key, const char *format, ...)
{
	cleanup_free char *unique = text_printable(key);
	cleanup_free char *text = NULL;
	va_list values;

	/* No effect may take another's place in the list. */
	for (unsigned count = 2; json_object_get(plan->effects, unique) != NULL; count++) {
		free(unique);
		unique = xprintf("%s (%u)", key, count);
	}
	va_start(values, format);
	text = xvprintf(format, values);
	va_end(values);
	json_object_set_new_nocheck(
		plan->effects, unique,
		json_pack("{s:o, s:i}", "text", json_string_nocheck(text), "flags", (int)flags));
}

bool env_plan_may_wait(const struct env_plan *plan)
{
	return !plan->request->initialized && env_hooks_will_run(plan->request, ENV_INITIALIZE);
}

/* Whether an image's name starts with a registry's host, which a saved template's does not. */
static bool names_registry(const char *image)
{
	return strchr(image, '/') != NULL && strcspn(image, ".:") < strcspn(image, "/");
}

/* With the transport, what is shown as an image cannot turn out to be a path of the host's. */
static void plan_template(const json_t *options, struct env_plan *plan)
{
	const char *source = spec_text(options, "template"),
		   *pull = spec_text(options, "pullPolicy");

	if (source == NULL)
		return;
	if (source[0] == '/') {
		cleanup_free char *real = path_resolve(source);

		args_add(&plan->flags, "template", "", real);
		env_plan_add(plan, ENV_FIXED, "sandboxOptions.template",
			     "a copy of this machine's %s", real);
		return;
	}
	if (pull == NULL)
		pull = names_registry(source) ? "always" : "missing";
	args_add(&plan->flags, "template", plan->request->cloud ? "" : "docker://", source);
	args_add(&plan->flags, "pull", "", pull);
	env_plan_add(plan, ENV_FIXED, "sandboxOptions.template", "the image %s (pullPolicy: %s)",
		     source, pull);
}

static void plan_options(const json_t *options, struct env_plan *plan)
{
	static const char *const names[] = { "memory", "cpus", "skills" };

	/* It also applies to the image of an agent's kit. */
	args_add(&plan->flags, "pull", "", spec_text(options, "pullPolicy"));
	plan_template(options, plan);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const char *value = spec_text(options, names[i]);
		cleanup_free char *key = xprintf("sandboxOptions.%s", names[i]);

		args_add(&plan->flags, names[i], "", value);
		if (value != NULL)
			env_plan_add(plan, ENV_FIXED, key, "%s", value);
	}
}

static int plan_port(json_t *entry, struct env_plan *plan, struct error *err)
{
	const char *address = spec_text_or(entry, "hostIP", ""),
		   *protocol = spec_text_or(entry, "protocol", "");
	cleanup_free char *key = xprintf("ports.%s", spec_text(entry, "sandbox"));
	cleanup_free char *host = xprintf(strchr(address, ':') != NULL ? "[%s]:"
					  : address[0] != '\0'         ? "%s:"
								       : "%s",
					  address);
	cleanup_free char *text =
		xprintf("%s%s:%s%s%s", host, spec_text_or(entry, "host", ""),
			spec_text(entry, "sandbox"), protocol[0] ? "/" : "", protocol);
	struct port spec, ports[2];

	if (port_parse(text, &spec, err) < 0)
		return spec_fail(err, entry, "the protocol does not go with that hostIP");
	args_add(&plan->flags, "publish", "", text);
	for (size_t i = 0, count = port_expand(&spec, ports); i < count; i++) {
		bool is_loopback = text_after(ports[i].address, "127.") != NULL ||
				   streq(ports[i].address, "::1");

		env_plan_add(plan, ENV_FIXED, key, "published on %s, port %s%s", ports[i].address,
			     spec.host_port != 0 ? spec_text(entry, "host") : "chosen freely",
			     is_loopback ? "" : ", open to other machines");
	}
	return 0;
}

static void plan_session(const json_t *spec, struct env_plan *plan)
{
	static const char *const lists[] = { "entrypoint", "cmd" };
	const char *name;
	json_t *value;

	json_object_foreach(document_get(spec, "env"), name, value) {
		cleanup_free char *key = xprintf("env.%s", name);

		env_plan_add(plan, 0, key, "%s", json_string_value(value));
	}
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		cleanup_free char *words = env_shell_words(document_get(spec, lists[i]));

		if (words[0] != '\0')
			env_plan_add(plan, 0, lists[i], "%s", words);
	}
}

char *env_shell_words(const json_t *words)
{
	cleanup_strlist struct strlist quoted = { 0 };
	const json_t *word;
	size_t i;

	json_array_foreach(words, i, word)
		strlist_take(&quoted, text_shell_word(json_string_value(word)));
	return strlist_join(&quoted, " ");
}

/* Returns whether the kit can be read yet. */
static bool plan_kit_source(const json_t *entry, size_t index, struct env_plan *plan)
{
	const char *source = spec_text(entry, "source"), *name;
	cleanup_free char *key = xprintf("kits[%zu]", index);
	json_t *value;

	env_plan_add(plan, ENV_FIXED, key, "%s", source);
	json_object_foreach(document_get(entry, "args"), name, value) {
		cleanup_free char *inner = xprintf("%s.args.%s", key, name);

		env_plan_add(plan, ENV_FIXED, inner, "%s", json_string_value(value));
	}
	if (text_after(source, "git+") != NULL)
		return plan->request->initialized;
	return !env_plan_may_wait(plan) || access(source, F_OK) == 0;
}

static int open_kits(const json_t *spec, struct env_plan *plan, struct error *err)
{
	cleanup_strlist struct strlist given = { 0 };
	json_t *entry, *value;
	const char *name;
	int result;
	size_t i;

	json_array_foreach(document_get(spec, "kits"), i, entry) {
		if ((result = kits_add(spec_text(entry, "source"), &plan->kits, err)) < 0)
			return spec_locate(err, result, entry);
		json_object_foreach(document_get(entry, "args"), name, value) {
			cleanup_free char *assigned = xprintf("%s=", name);
			bool is_overridden = false;

			strlist_foreach(item, &plan->request->kit_arguments)
				is_overridden |= text_after(*item, assigned) != NULL;
			if (!is_overridden)
				strlist_take(&given,
					     xprintf("%s.%s%s", kit_name(&plan->kits.items[i]),
						     assigned, json_string_value(value)));
		}
	}
	strlist_extend(&given, &plan->request->kit_arguments);
	if ((result = kits_complete(spec_text(spec, "agent"), &given, &plan->kits, err)) != -ENOENT)
		return result;
	return error_remedy(err, spec_locate(err, result, document_get(spec, "agent")),
			    "name a built-in agent, such as shell or claude, or that of a kit");
}

/* Of a built-in kit, only what reaches beyond the sandbox is of interest. */
static void describe_kit(const struct kit *kit, struct env_plan *plan)
{
	bool lends =
		streq(spec_text_or(plan->request->environment->spec, "sandboxOptions.skills", ""),
		      "readonly");
	json_auto_t *requests = kits_describe(kit);
	const char *place;
	json_t *value;

	json_object_foreach(requests, place, value) {
		cleanup_free char *key = xprintf("kits.%s.%s", kit_name(kit), place);

		if (lends && text_after(place, "sbx.skills") != NULL)
			env_plan_add(plan, ENV_FOLLOWS, "skills", "~/%s, read-only, if it exists",
				     json_string_value(value));
		else if (!kit->is_built_in || text_after(place, "permissions.") != NULL)
			env_plan_add(plan, ENV_FOLLOWS, key, "%s", json_string_value(value));
	}
}

static int plan_kits(const json_t *spec, struct env_plan *plan, struct error *err)
{
	bool all_there = true;
	const json_t *entry;
	int result;
	size_t i;

	json_array_foreach(document_get(spec, "kits"), i, entry)
		all_there = plan_kit_source(entry, i, plan) && all_there;
	if (!plan->request->creating)
		return 0;
	if (!all_there) {
		plan->awaits_kits = true;
		strlist_add(&plan->warnings,
			    "a kit is not here yet; what the kits ask for is shown, "
			    "for a second approval, once it is");
		return 0;
	}
	if ((result = open_kits(spec, plan, err)) < 0)
		return result;
	for (i = 0; i < plan->kits.count; i++)
		describe_kit(&plan->kits.items[i], plan);
	return 0;
}

/* Host commands come last, so that they stand right above the question. */
static int plan_sandbox(const json_t *spec, struct env_plan *plan, struct error *err)
{
	json_t *entry;
	int result;
	size_t i;

	if (plan->request->cloud && (result = env_cloud_plan(plan, err)) < 0)
		return result;
	args_add(&plan->flags, "network", "", plan->request->network);
	env_plan_add(plan, ENV_FIXED, "agent", "%s", spec_text(spec, "agent"));
	plan_options(document_get(spec, "sandboxOptions"), plan);
	plan_session(spec, plan);
	if ((result = plan_kits(spec, plan, err)) < 0 || (result = env_mounts_plan(plan, err)) < 0)
		return result;
	json_array_foreach(document_get(spec, "ports"), i, entry)
		if ((result = plan_port(entry, plan, err)) < 0)
			return result;
	if ((result = env_credentials_plan(plan, err)) < 0 ||
	    (result = env_servers_plan(plan, err)) < 0)
		return result;
	env_hooks_plan(plan, ENV_PRE_REMOVE, 0);
	env_hooks_plan(plan, ENV_INITIALIZE, ENV_RUNS);
	env_hooks_plan(plan, ENV_POST_CREATE,
		       ENV_FIXED | (plan->request->post_create ? ENV_RUNS : 0));
	return 0;
}

int env_plan_make(struct env_request *request, struct env_plan *plan, struct error *err)
{
	const struct environment *environment = request->environment;

	*plan = (struct env_plan){ .request = request,
				   .effects = json_object(),
				   .helpers = json_array(),
				   .servers = json_object(),
				   .sandbox.name = xstrdup(environment->name) };
	if (!request->removing)
		return plan_sandbox(environment->spec, plan, err);
	env_hooks_plan(plan, ENV_PRE_REMOVE, ENV_RUNS);
	return 0;
}

void env_plan_free(struct env_plan *plan)
{
	json_decref(plan->effects);
	strlist_free(&plan->warnings);
	json_decref(plan->helpers);
	sandbox_free(&plan->sandbox);
	args_free(&plan->flags);
	kits_free(&plan->kits);
	json_decref(plan->servers);
	strlist_free(&plan->rules);
}
