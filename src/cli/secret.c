#include <stdio.h>

#include "base/document.h"
#include "base/text.h"
#include "cli/manage.h"
#include "cli/output.h"
#include "cli/secret_input.h"
#include "config/dirs.h"
#include "policy/name.h"
#include "policy/service.h"
#include "sandbox/scoped.h"
#include "sandbox/secrets.h"

#define NAMED_BY_VARIABLE "a custom secret's name is its variable, as in: sbx secret rm API_KEY"
#define NO_REGISTRIES "no registry's password is stored; use registries in an sbxenv.yaml"
#define FLAGS_SCOPE                                                                                \
	FLAG_SANDBOX, { "global", 'g' },                                                           \
	{                                                                                          \
		"force", 'f'                                                                       \
	}
#define FLAGS_BY_VARIABLE                                                                          \
	{ "env", .refusal = NAMED_BY_VARIABLE },                                                   \
	{                                                                                          \
		"env-name", .refusal = NAMED_BY_VARIABLE                                           \
	}

/* A secret that is replaced keeps its placeholder, which running programs have. */
static int store(const struct args *args, const char *name, json_t *secret, struct error *err)
{
	const char *sandbox = args_value(args, "sandbox");
	json_auto_t *document = NULL;
	cleanup_close int lock = -1;
	json_t *stored, *placeholder;
	int result;

	if ((result = manage_check_scope(args, err)) < 0 ||
	    (result = secret_input_read(args, secret, err)) < 0 ||
	    (lock = result = scoped_edit(sandbox, SECRETS_FILE, &document, err)) < 0)
		return result;
	stored = scoped_member(document, "secrets");
	placeholder = json_object_get(json_object_get(stored, name), "placeholder");
	if (placeholder != NULL && !args_has(args, "placeholder"))
		json_object_set(secret, "placeholder", placeholder);
	json_object_set(stored, name, secret);
	if ((result = scoped_commit(sandbox, SECRETS_FILE, document, err)) == 0)
		printf("Secret '%s' stored\n", name);
	return result;
}

static int run_set(const struct args *args, struct error *err)
{
	cleanup_free char *name = text_lower(args->operands.items[0]);
	cleanup_free char *known = service_names();
	json_auto_t *secret = json_object();

	/* The message leaves the operand out, since it may be the secret. */
	if (name_check(name, err) < 0 || args->operands.count > 1)
		return error_remedy(err,
				    error_set(err, EINVAL,
					      "expected only the name of a service, such as %s",
					      known),
				    NOT_IN_ARGUMENTS);
	if (service_find(name) == NULL)
		output_note("warning: only a kit that asks for this service will use it; sbx "
			    "itself knows %s",
			    known);
	return store(args, name, secret, err);
}

static int run_set_custom(const struct args *args, struct error *err)
{
	const char *variable = args_value(args, "env"), *chosen = args_value(args, "placeholder");
	cleanup_strlist struct strlist hosts = { 0 };
	cleanup_free char *random = text_random_id();
	cleanup_free char *placeholder =
		chosen != NULL ? xstrdup(chosen) : xprintf("sbx-cs-%s", random);
	json_auto_t *secret = json_pack("{s:s?, s:[s?], s:[]}", "placeholder", placeholder,
					"variables", variable, "targets");

	args_items(args, "host", &hosts);
	if (hosts.count == 0 || variable == NULL || !secrets_is_variable(variable) ||
	    service_find(variable) != NULL) {
		error_set(err, EINVAL,
			  "expected --host HOST, and --env with a variable's name such as API_KEY");
		return args_misuse(args->command, err);
	}
	if (strlen(placeholder) < 8 || !text_only(placeholder, TEXT_LETTERS_AND_DIGITS "_-."))
		return error_set(err, EINVAL,
				 "a placeholder has 8 or more letters, digits, periods, dashes or "
				 "underscores");
	strlist_foreach(host, &hosts)
		if (secrets_add_target(secret, *host, args_value(args, "header"), NULL, NULL, err) <
		    0)
			return -EINVAL;
	return store(args, variable, secret, err);
}

static void add_row(json_t *rows, const char *name, const char *sandbox, const char *source,
		    const json_t *secret)
{
	cleanup_strlist struct strlist names = { 0 };
	cleanup_free char *hosts = secrets_hosts(secret, ",");
	cleanup_free char *variables = NULL;

	document_to_strings(json_object_get(secret, "variables"), &names);
	variables = strlist_join(&names, ",");
	json_array_append_new(rows, json_pack("{s:s, s:s, s:s, s:s, s:s}", "name", name, "scope",
					      sandbox != NULL ? sandbox : "global", "source",
					      source, "variables", variables, "hosts", hosts));
}

static int add_rows(const char *sandbox, json_t *rows, struct error *err)
{
	json_auto_t *document = NULL;
	json_auto_t *in_force = NULL;
	const char *name;
	json_t *stored;
	int result;

	if ((result = scoped_load(sandbox, SECRETS_FILE, &document, err)) < 0 ||
	    (result = secrets_load(sandbox, &in_force, err)) < 0)
		return result;
	json_object_foreach(json_object_get(document, "secrets"), name, stored)
		add_row(rows, name, sandbox,
			json_object_get(stored, "refresh") != NULL ? "command" : "stored",
			json_object_get(in_force, name));
	json_object_foreach(sandbox == NULL ? json_object_get(document, "bindings") : NULL, name,
			    stored) {
		json_auto_t *binding = json_pack("{s:[]}", "targets");

		secrets_add_bound_hosts(binding, stored);
		add_row(rows, name, NULL, "binding", binding);
	}
	return 0;
}

static int run_ls(const struct args *args, struct error *err)
{
	cleanup_strlist struct strlist names = { 0 };
	json_auto_t *rows = json_array();
	enum format format;
	int result;

	args_values(args, "sandbox", &names);
	if ((result = output_format(args, &format, err)) < 0 ||
	    (result = manage_check_scope(args, err)) < 0 ||
	    (result = add_rows(NULL, rows, err)) < 0 ||
	    (names.count == 0 && (result = dirs_list_sandboxes(&names, err)) < 0))
		return result;
	strlist_foreach(name, &names) {
		if ((result = add_rows(*name, rows, err)) < 0 && args_has(args, "sandbox"))
			return result;
		if (result < 0)
			error_print("warning", err);
	}
	if (format == FORMAT_JSON)
		output_json(json_pack("{s:O}", "secrets", rows));
	else
		output_rows(rows, "name scope source variables hosts");
	return 0;
}

static int run_rm(const struct args *args, struct error *err)
{
	const char *sandbox = args_value(args, "sandbox"), *name = args->operands.items[0];
	bool binding = args_has(args, "binding");
	json_auto_t *document = NULL;
	cleanup_close int lock = -1;
	int result;

	if ((result = manage_check_scope(args, err)) < 0 ||
	    (lock = result = scoped_edit(sandbox, SECRETS_FILE, &document, err)) < 0)
		return result;
	if (json_object_del(json_object_get(document, binding ? "bindings" : "secrets"), name) < 0)
		return error_remedy(err,
				    error_set(err, ENOENT, "there is no such %s in that scope",
					      binding ? "binding" : "secret"),
				    "sbx secret ls shows each one's name and scope");
	if ((result = scoped_commit(sandbox, SECRETS_FILE, document, err)) == 0)
		printf("%s '%s' removed\n", binding ? "Binding" : "Secret", name);
	return result;
}

const struct command cmd_secret_set = {
	.name = "secret set",
	.usage = "[--sandbox NAME] [--command COMMAND] SERVICE",
	.summary = "Store a service's key, which sandboxes can use but never see",
	.details = "The value comes from a prompt, stdin or --command.",
	.example = "sbx secret set github --command 'gh auth token'",
	.flags =
		(const struct flag[]){
			FLAGS_SCOPE,
			FLAGS_SECRET_INPUT,
			{ "oauth",
			  .refusal = "store the agent's long-lived token: sbx secret set claude" },
			{ "registry", .refusal = NO_REGISTRIES },
			{ "username", .refusal = NO_REGISTRIES },
			{ "password-stdin", .refusal = NO_REGISTRIES },
			{ "all-sandboxes", .refusal = NO_REGISTRIES },
			{ 0 } },
	.min_operands = 1,
	.max_operands = ANY_NUMBER,
	.run = run_set,
};

const struct command cmd_secret_set_custom = {
	.name = "secret set-custom",
	.usage = "[--sandbox NAME] --host HOST --env VARIABLE",
	.summary = "Store a key for any other HTTPS service",
	.details = "Sandboxes get a placeholder in VARIABLE. In the headers of requests to HOST, "
		   "it becomes\nthe real value. The network policy must allow HOST too.",
	.example = "sbx secret set-custom --host api.example.com --env EXAMPLE_KEY",
	.flags =
		(const struct flag[]){ { "host", .value = "HOST",
					 .help = "Where it may go: NAME[:PORT] or *.NAME" },
				       { "env", .value = "VARIABLE",
					 .help = "The variable, which is also the secret's name" },
				       { "header", .value = "NAME",
					 .help = "Its header, if not one named like a credential" },
				       { "placeholder", .value = "TEXT",
					 .help = "For clients that check a key's shape" },
				       FLAGS_SCOPE,
				       FLAGS_SECRET_INPUT,
				       { 0 } },
	.run = run_set_custom,
};

const struct command cmd_secret_ls = {
	.name = "secret ls",
	.aliases = "list",
	.usage = "[--sandbox NAME] [--json]",
	.summary = "List secrets, without their values",
	.example = "sbx secret ls",
	.flags = (const struct flag[]){ FLAG_SANDBOX, FLAGS_FORMAT, FLAGS_BY_VARIABLE, { 0 } },
	.run = run_ls,
};

const struct command cmd_secret_rm = {
	.name = "secret rm",
	.aliases = "remove",
	.usage = "[--sandbox NAME] [--binding] NAME",
	.summary = "Remove a secret",
	.example = "sbx secret rm github",
	.flags = (const struct flag[]){ FLAGS_SCOPE,
					{ "binding",
					  .help = "Remove the binding that an environment left" },
					FLAGS_BY_VARIABLE,
					{ 0 } },
	.min_operands = 1,
	.max_operands = 1,
	.run = run_rm,
};
