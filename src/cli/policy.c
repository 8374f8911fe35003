#include <stdio.h>
#include <utlist.h>

#include "base/url.h"
#include "cli/manage.h"
#include "cli/output.h"
#include "config/dirs.h"
#include "sandbox/rules.h"

#define NO_HTTP_RULES "rules are about hosts and ports, not requests"
#define ONLY_TCP "rules are about TCP; nothing else leaves a sandbox"
#define NO_FILTERS "every rule is listed in full; filter the output of --json"
#define FLAGS_RULE                                                                                 \
	FLAG_SANDBOX, { "method", .refusal = NO_HTTP_RULES },                                      \
		{ "path", .refusal = NO_HTTP_RULES }, { "query", .refusal = NO_HTTP_RULES },       \
	{                                                                                          \
		"protocol", .refusal = ONLY_TCP                                                    \
	}
#define DEFAULT_PORT 443

/* Every command but init starts with the word `network`, as Docker's do. */
static int read_resources(const struct args *args, struct strlist *resources, struct error *err)
{
	for (size_t i = 1; i < args->operands.count; i++)
		strlist_split(resources, args->operands.items[i], ", ");
	args_items(args, "resource", resources);
	if (streq(args->operands.items[0], "network") && resources->count > 0)
		return manage_check_scope(args, err);
	error_set(err, EINVAL, "expected the word network, and then a host");
	return args_misuse(args->command, err);
}

static int run_init(const struct args *args, struct error *err)
{
	int result;

	if ((result = manage_check_scope(args, err)) < 0 ||
	    (result = rules_set_preset(args->operands.items[0], err)) < 0)
		return result;
	printf("The preset is now %s\n", args->operands.items[0]);
	return 0;
}

static int run_change(const struct args *args, struct error *err)
{
	const char *verb = strchr(args->command->name, ' ') + 1,
		   *sandbox = args_value(args, "sandbox");
	cleanup_strlist struct strlist resources = { 0 };
	int result = read_resources(args, &resources, err);

	if (result == 0)
		result = streq(verb, "rm") ? rules_remove(sandbox, &resources, err)
					   : rules_add(sandbox, &resources, streq(verb, "allow"),
						       RULES_LOCAL, err);
	if (result == 0)
		printf("%zu rule%s %s\n", resources.count, resources.count == 1 ? "" : "s",
		       streq(verb, "rm") ? "removed" : "added");
	return result;
}

static int load_listed(const char *sandbox, struct net_rules *rules, struct error *err)
{
	cleanup_strlist struct strlist names = { 0 };
	int result = rules_load(sandbox, rules, err);

	if (result == 0 && sandbox == NULL)
		result = dirs_list_sandboxes(&names, err);
	strlist_foreach(name, &names)
		if (result == 0 && rules_load_scope(*name, rules, err) < 0)
			error_print("warning", err);
	return result;
}

static int run_ls(const struct args *args, struct error *err)
{
	cleanup_rules struct net_rules rules = { 0 };
	json_auto_t *rows = json_array();
	const struct net_rule *rule;
	enum format format;
	int result;

	if ((result = output_format(args, &format, err)) < 0 ||
	    (result = manage_check_scope(args, err)) < 0 ||
	    (result = load_listed(args_value(args, "sandbox"), &rules, err)) < 0)
		return result;
	DL_FOREACH(rules.all, rule)
		json_array_append_new(rows,
				      json_pack("{s:s, s:s, s:s, s:s}", "decision",
						rule->allow ? "allow" : "deny", "resource",
						rule->resource.text, "scope",
						rule->sandbox != NULL ? rule->sandbox : "global",
						"source", rule->source));
	if (format == FORMAT_JSON)
		output_json(json_pack("{s:O}", "rules", rows));
	else
		output_rows(rows, "decision resource scope source");
	return 0;
}

static int run_check(const struct args *args, struct error *err)
{
	const char *sandbox = args_value(args, "sandbox");
	cleanup_strlist struct strlist targets = { 0 };
	cleanup_rules struct net_rules rules = { 0 };
	cleanup_url struct url url = { 0 };
	struct in6_addr address;
	struct net_verdict verdict;
	struct net_query query;
	int result;

	if ((result = read_resources(args, &targets, err)) < 0 ||
	    (result = rules_load(sandbox, &rules, err)) < 0)
		return result;
	if (targets.count != 1 || !url_parse(targets.items[0], &url))
		return error_set(err, EINVAL, "expected one HOST, HOST:PORT or URL, not '%s'",
				 args->operands.items[1]);
	query = ip_parse(url.host, &address) ? (struct net_query){ .address = &address }
					     : (struct net_query){ .name = url.host };
	query.port = url.port != 0 ? url.port : DEFAULT_PORT;
	verdict = net_decide(&rules, &query);
	if (verdict.reason == NET_ALLOWED) {
		printf("Allowed: by the rule %s (%s)\n", verdict.rule->resource.text,
		       verdict.rule->source);
		return 0;
	}
	rules_explain(sandbox, &query, verdict, err);
	printf("Denied: %s\n%s\n", err->message, err->remedy);
	return 1;
}

const struct command cmd_policy_init = {
	.name = "policy init",
	.usage = "balanced|allow-all|deny-all",
	.summary = "Choose the network rules that every sandbox starts from",
	.details = "The default is balanced. Your own rules stay.",
	.example = "sbx policy init deny-all",
	.flags = (const struct flag[]){ { 0 } },
	.min_operands = 1,
	.max_operands = 1,
	.run = run_init,
};

const struct command cmd_policy_allow = {
	.name = "policy allow",
	.usage = "network [--sandbox NAME] RESOURCE[,RESOURCE...]",
	.summary = "Let sandboxes reach a host",
	.details = "A RESOURCE is a name, *.NAME, **.NAME, an address or a CIDR, with an optional "
		   ":PORT.\nlocalhost:PORT opens the host's own port, as host.docker.internal.",
	.example = "sbx policy allow network example.com:443",
	.flags = (const struct flag[]){ FLAGS_RULE, { 0 } },
	.min_operands = 1,
	.max_operands = ANY_NUMBER,
	.run = run_change,
};

const struct command cmd_policy_deny = {
	.name = "policy deny",
	.usage = "network [--sandbox NAME] RESOURCE[,RESOURCE...]",
	.summary = "Keep sandboxes from a host, whatever allows it",
	.details = "Open connections to it are cut.",
	.example = "sbx policy deny network '**.example.com'",
	.flags = (const struct flag[]){ FLAGS_RULE, { 0 } },
	.min_operands = 1,
	.max_operands = ANY_NUMBER,
	.run = run_change,
};

const struct command cmd_policy_rm = {
	.name = "policy rm",
	.aliases = "remove",
	.usage = "network [--sandbox NAME] --resource RESOURCE",
	.summary = "Remove a network rule",
	.example = "sbx policy rm network --resource example.com:443",
	.flags = (const struct flag[]){ FLAGS_RULE,
					{ "resource", .value = "RESOURCE",
					  .help = "The rule's, as policy ls shows it" },
					{ "id", .refusal = "name the rule with --resource" },
					{ "force", 'f',
					  .help = "Nothing is asked; accepted for scripts" },
					{ 0 } },
	.min_operands = 1,
	.max_operands = ANY_NUMBER,
	.run = run_change,
};

const struct command cmd_policy_ls = {
	.name = "policy ls",
	.aliases = "list",
	.usage = "[--sandbox NAME] [--json]",
	.summary = "List the network rules",
	.example = "sbx policy ls",
	.flags =
		(const struct flag[]){
			FLAG_SANDBOX,
			FLAGS_FORMAT,
			{ "wide", .refusal = NO_FILTERS },
			{ "type", .refusal = NO_FILTERS },
			{ "source", .refusal = NO_FILTERS },
			{ "decision", .refusal = NO_FILTERS },
			{ "created-via", .refusal = NO_FILTERS },
			{ "quiet", 'q', .refusal = NO_FILTERS },
			{ "protocol", .refusal = ONLY_TCP },
			{ "include-inactive", .refusal = "no rule is inactive" },
			{ 0 },
		},
	.run = run_ls,
};

const struct command cmd_policy_check = {
	.name = "policy check",
	.usage = "network [--sandbox NAME] HOST[:PORT]",
	.summary = "Say whether the rules allow a host",
	.details = "The port is 443 unless given. The status is 1 if it is denied. Names are not "
		   "resolved.",
	.example = "sbx policy check network github.com",
	.flags = (const struct flag[]){ FLAGS_RULE, { 0 } },
	.min_operands = 1,
	.max_operands = 2,
	.run = run_check,
};
