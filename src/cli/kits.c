#include "cli/kits.h"

#include <unistd.h>

#include "base/document.h"
#include "base/text.h"
#include "cli/manage.h"
#include "cli/output.h"
#include "cli/variables.h"
#include "config/dirs.h"
#include "sandbox/host_path.h"
#include "sandbox/rules.h"
#include "sandbox/scoped.h"
#include "sandbox/secrets.h"
#include "spec/arguments.h"

int kits_add(const char *source, struct kits *kits, struct error *err)
{
	cleanup_free char *dir = NULL;
	int result = 0;

	if (kits->count == KITS_MAX - 1)
		return error_set(err, E2BIG, "a sandbox has at most %d kits", KITS_MAX - 1);
	if (text_after(source, "git+") == NULL &&
	    (result = host_path_resolve(source, true, &dir, err)) < 0)
		return result;
	return kit_open(dir != NULL ? dir : source, &kits->items[kits->count++], err);
}

static int explain_unknown(const char *agent, struct error *err)
{
	cleanup_strlist struct strlist built_in = { 0 };
	cleanup_free char *names = NULL;
	bool is_sandbox = manage_check_exists(agent, err) == 0;

	kit_list_built_in(&built_in);
	names = strlist_join(&built_in, ", ");
	error_set(err, ENOENT, "unknown agent '%s'", agent);
	if (is_sandbox)
		return error_remedy(err, -ENOENT, "to use that sandbox, run: sbx run --name %s",
				    agent);
	return error_remedy(err, -ENOENT, "name one of %s before any path, as in: sbx run shell .",
			    names);
}

static int put_agent_first(const char *agent, struct kits *kits, struct error *err)
{
	size_t at = 0;
	struct kit its;
	int result = 0;

	while (at < kits->count &&
	       !(kit_is_agent(&kits->items[at]) && streq(kit_name(&kits->items[at]), agent)))
		at++;
	if (at == kits->count)
		result = kit_open_built_in(agent, &kits->items[kits->count++], err);
	its = kits->items[at];
	memmove(&kits->items[1], &kits->items[0], at * sizeof(its));
	kits->items[0] = its;
	return result == -ENOENT ? explain_unknown(agent, err) : result;
}

static int check_kit(const struct kit *kit, const char *agent, struct error *err)
{
	const char *required =
		kit_is_agent(kit) ? kit_name(kit) : spec_text(kit->spec, "requires.agent");
	json_auto_t *bindings = json_object();

	if (required != NULL && !streq(required, agent))
		return error_set(err, EINVAL, "it is for the agent %s, not %s", required, agent);
	return kit_add_bindings(kit, bindings, err);
}

static int fill_in(const struct kit *kit, struct arguments *arguments, struct error *err)
{
	json_auto_t *values = json_object();
	int result = arguments_choose(arguments, document_get(kit->spec, "args"), kit_name(kit),
				      values, err);

	json_object_del(kit->spec, "args");
	return result < 0 ? result : arguments_expand(arguments, kit->spec, values, err);
}

int kits_complete(const char *agent, const struct strlist *given, struct kits *kits,
		  struct error *err)
{
	cleanup_arguments struct arguments arguments = { 0 };
	int result;

	if ((result = arguments_open(&arguments, "kit", given, err)) < 0 ||
	    (result = put_agent_first(agent, kits, err)) < 0)
		return result;
	for (struct kit *kit = kits->items; kit < kits->items + kits->count; kit++)
		if ((result = fill_in(kit, &arguments, err)) < 0 ||
		    (result = check_kit(kit, agent, err)) < 0)
			return error_prefix(err, result, "cannot use the kit '%s'", kit_name(kit));
	return arguments_check_used(&arguments, err);
}

static void flatten(const char *place, json_t *value, json_t *flat)
{
	const char *key;
	json_t *inner;
	size_t i;

	if (json_is_string(value))
		json_object_set(flat, place, value);
	json_array_foreach(value, i, inner) {
		cleanup_free char *deeper = xprintf("%s[%zu]", place, i);

		flatten(deeper, inner, flat);
	}
	json_object_foreach(value, key, inner) {
		cleanup_free char *deeper =
			xprintf("%s%s%s", place, place[0] != '\0' ? "." : "", key);

		flatten(deeper, inner, flat);
	}
}

json_t *kits_describe(const struct kit *kit)
{
	cleanup_free char *home = kit_files(kit, "home"), *workspace = kit_files(kit, "workspace");
	json_t *flat = json_object();

	flatten("", kit->spec, flat);
	if (home != NULL)
		json_object_set_new(flat, "files/home", json_string("added to the sandbox's home"));
	if (workspace != NULL)
		json_object_set_new(flat, "files/workspace",
				    json_string("added to your workspace"));
	return flat;
}

static int approve(const struct args *args, const struct kits *kits, struct error *err)
{
	bool any = false;

	for (const struct kit *kit = kits->items; kit < kits->items + kits->count; kit++) {
		json_auto_t *requests = NULL;
		const char *place;
		json_t *value;

		if (kit->is_built_in)
			continue;
		any = true;
		requests = kits_describe(kit);
		output_note("The kit '%s' asks for:", kit_name(kit));
		json_object_foreach(requests, place, value)
			output_note("  %s: %s", place, json_string_value(value));
	}
	return any ? output_confirm(args, "Allow this?", err) : 0;
}

int kits_choose(const struct args *args, const char *agent, struct kits *kits, struct error *err)
{
	cleanup_strlist struct strlist sources = { 0 };
	cleanup_strlist struct strlist given = { 0 };
	int result = variables_arguments(args, "kit", &given, err);

	args_values(args, "kit", &sources);
	strlist_foreach(source, &sources)
		result = result < 0 ? result : kits_add(*source, kits, err);
	if (result < 0 || (result = kits_complete(agent, &given, kits, err)) < 0)
		return result;
	return approve(args, kits, err);
}

void kits_merge_flags(const struct kits *kits, const struct args *args, struct args *merged)
{
	*merged = (struct args){ .command = args->command };
	for (const struct kit *kit = kits->items; kit < kits->items + kits->count; kit++) {
		const char *name;
		json_t *item;
		size_t i;

		/* With the transport, a kit cannot name a directory of the host's. */
		args_add(merged, "template", "docker://", spec_text(kit->spec, "sandbox.image"));
		args_add(merged, "cpus", "", spec_text(kit->spec, "sandbox.resources.cpu"));
		args_add(merged, "memory", "", spec_text(kit->spec, "sandbox.resources.memory"));
		json_array_foreach(document_get(kit->spec, "ports"), i, item)
			args_add(merged, "publish", "127.0.0.1::", spec_text(item, "container"));
		json_object_foreach(document_get(kit->spec, "environment.variables"), name, item) {
			cleanup_free char *assigned = xprintf("%s=", name);

			args_add(merged, "env", assigned, json_string_value(item));
		}
	}
	strlist_extend(&merged->flag_names, &args->flag_names);
	strlist_extend(&merged->flag_values, &args->flag_values);
}

static int add_rules(const struct kit *kit, const char *sandbox, bool allow, struct error *err)
{
	cleanup_strlist struct strlist resources = { 0 };
	cleanup_free char *source = xprintf("kit:%s", kit_name(kit));

	document_to_strings(document_get(kit->spec, allow ? "permissions.network.allow"
							  : "permissions.network.deny"),
			    &resources);
	return resources.count > 0 ? rules_add(sandbox, &resources, allow, source, err) : 0;
}

static int add_credentials(const struct kit *kit, const char *sandbox, struct error *err)
{
	const json_t *credentials = document_get(kit->spec, "credentials"), *credential;
	json_auto_t *document = NULL;
	json_auto_t *secrets = NULL;
	cleanup_close int lock = -1;
	int result;
	size_t i;

	if (credentials == NULL)
		return 0;
	if ((lock = result = scoped_edit(sandbox, SECRETS_FILE, &document, err)) < 0 ||
	    (result = kit_add_bindings(kit, scoped_member(document, "bindings"), err)) < 0 ||
	    (result = secrets_load(sandbox, &secrets, err)) < 0)
		return result;
	json_array_foreach(credentials, i, credential)
		if (spec_is_true(credential, "required") &&
		    json_object_get(secrets, spec_text(credential, "service")) == NULL)
			output_note("warning: the kit '%s' needs a secret; run: sbx secret set %s",
				    kit_name(kit), spec_text(credential, "service"));
	return scoped_commit(sandbox, SECRETS_FILE, document, err);
}

int kits_grant(const struct kits *kits, const char *sandbox, struct error *err)
{
	int result;

	for (const struct kit *kit = kits->items; kit < kits->items + kits->count; kit++)
		if ((result = add_rules(kit, sandbox, true, err)) < 0 ||
		    (result = add_rules(kit, sandbox, false, err)) < 0 ||
		    (result = add_credentials(kit, sandbox, err)) < 0)
			return error_prefix(err, result, "cannot use the kit '%s'", kit_name(kit));
	return 0;
}

void kits_free(struct kits *kits)
{
	while (kits->count > 0)
		kit_close(&kits->items[--kits->count]);
}
