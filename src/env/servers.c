#include "env/servers.h"

#include <unistd.h>
#include <utlist.h>

#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "base/url.h"
#include "env/helpers.h"
#include "sandbox/bridge.h"
#include "sandbox/host_path.h"
#include "sandbox/lifecycle.h"
#include "sandbox/mcp.h"
#include "sandbox/rules.h"
#include "sandbox/scoped.h"

#define RULE_SOURCE "env"

/* A loopback address in the file is the host's, which has another name inside. */
static int plan_url(struct env_plan *plan, const char *key, json_t *entry, struct error *err)
{
	const char *text = spec_text(entry, "url");
	cleanup_url struct url url = { 0 };
	cleanup_free char *authority = NULL;
	cleanup_free char *inside = NULL;
	struct resource rule;
	bool is_hosts;
	int result;

	url_parse(text, &url);
	is_hosts = resource_is_loopback(url.host) || streq(url.host, RESOURCE_HOST_NAME);
	authority = url_authority(is_hosts ? "localhost" : url.host, url.port);
	inside = is_hosts ? xprintf("%s://" RESOURCE_HOST_NAME ":%d%s", url.scheme, url.port,
				    url.path)
			  : xstrdup(text);
	if ((result = resource_parse(authority, &rule, err)) == 0) {
		env_plan_add(plan, 0, key, "allows the network to reach %s%s, for %s", rule.text,
			     is_hosts ? " on this machine" : "", text);
		strlist_add(&plan->rules, rule.text);
		json_object_set_new(plan->servers, spec_text(entry, "name"),
				    json_pack("{s:s}", "url", inside));
	}
	resource_free(&rule);
	return result < 0 ? spec_locate(err, result, entry) : 0;
}

/* `found` keeps its last link, since a program may go by the name that it was called by. */
static int find_program(const char *command, char **found, char **program, struct error *err)
{
	cleanup_free char *path =
		command[0] == '/' ? xstrdup(command) : process_find_program(command);
	int result;

	if (path == NULL || access(path, X_OK) < 0)
		return error_set(err, ENOENT, "there is no program %s on this machine", command);
	if ((result = host_path_resolve(path, false, found, err)) < 0)
		return result;
	*program = path_resolve(*found);
	return text_is_printable(*found) && text_is_printable(*program)
		       ? 0
		       : error_set(err, EILSEQ, "the path of %s is not printable", command);
}

static void warn_of_relative_paths(struct env_plan *plan, const char *key, const json_t *args)
{
	const json_t *item;
	size_t i;

	json_array_foreach(args, i, item) {
		const char *word = json_string_value(item);

		if (streq(word, ".") || text_after(word, "./") != NULL ||
		    text_after(word, "../") != NULL)
			strlist_take(&plan->warnings,
				     xprintf("%s starts in an empty folder, so %s is not the "
					     "project's: start it with ${{ env.fileDir }}/",
					     key, word));
	}
}

static int plan_command(struct env_plan *plan, const char *key, json_t *entry, struct error *err)
{
	const char *command = spec_text(entry, "command");
	cleanup_free char *found = NULL;
	cleanup_free char *program = NULL;
	cleanup_free char *words = NULL;
	cleanup_free char *pin = xprintf("%s.program", key);
	bool skip = plan->request->skip_commands;
	int result = skip ? 0 : find_program(command, &found, &program, err);
	json_auto_t *argv = NULL;

	if (result < 0 && (result != -ENOENT || !env_plan_may_wait(plan)))
		return spec_locate(err, result, document_get(entry, "command"));
	argv = json_pack("[s]", found != NULL ? found : command);
	json_array_extend(argv, document_get(entry, "args"));
	words = env_shell_words(argv);
	env_plan_add(plan, skip ? ENV_SKIPPED : ENV_SERVES, key, "%s", words);
	env_plan_add(plan, skip ? ENV_SKIPPED : 0, pin, "%s",
		     program != NULL ? program : "not there yet; it will need a second approval");
	if (skip)
		return 0;
	warn_of_relative_paths(plan, key, document_get(entry, "args"));
	env_helpers_add_argv(plan, key, argv);
	return json_object_set_new(plan->servers, spec_text(entry, "name"),
				   json_pack("{s:O, s:s*}", "argv", argv, "program", program));
}

int env_servers_plan(struct env_plan *plan, struct error *err)
{
	json_t *entry;
	size_t i;

	json_array_foreach(document_get(plan->request->environment->spec, "mcp.servers"), i,
			   entry) {
		cleanup_free char *key = xprintf("mcp.%s", spec_text(entry, "name"));
		int result = document_get(entry, "url") != NULL
				     ? plan_url(plan, key, entry, err)
				     : plan_command(plan, key, entry, err);

		if (result < 0)
			return result;
	}
	return 0;
}

/* A rule that the user or a kit made stays theirs. */
static int apply_rules(const char *sandbox, const struct strlist *wanted, struct error *err)
{
	cleanup_rules struct net_rules rules = { 0 };
	cleanup_strlist struct strlist missing = { 0 };
	cleanup_strlist struct strlist stale = { 0 };
	int result = rules_load_scope(sandbox, &rules, err);
	const struct net_rule *rule;

	strlist_extend(&missing, wanted);
	DL_FOREACH(rules.all, rule) {
		strlist_remove(&missing, rule->resource.text);
		if (streq(rule->source, RULE_SOURCE) &&
		    !strlist_contains(wanted, rule->resource.text))
			strlist_add(&stale, rule->resource.text);
	}
	if (result == 0 && stale.count > 0)
		result = rules_remove(sandbox, &stale, err);
	return result < 0 || missing.count == 0
		       ? result
		       : rules_add(sandbox, &missing, true, RULE_SOURCE, err);
}

static int store(const char *sandbox, json_t *stored, json_t *servers, bool disabled,
		 struct error *err)
{
	json_auto_t *document = json_pack("{s:b, s:O}", "disabled", disabled, "servers", servers);
	int result = scoped_save(sandbox, MCP_FILE, document, err);
	const char *name;
	json_t *server;

	json_object_foreach(document_get(stored, "servers"), name, server)
		if (disabled || !json_equal(server, json_object_get(servers, name)))
			bridge_stop_mcp_server(sandbox, name);
	return result;
}

int env_servers_disable(const char *sandbox, struct error *err)
{
	json_auto_t *stored = NULL;
	int result = scoped_load(sandbox, MCP_FILE, &stored, err);

	return result < 0 || json_object_size(stored) == 0
		       ? result
		       : store(sandbox, stored, scoped_member(stored, "servers"), true, err);
}

/* Under the lock, a sandbox that is starting has either seen the servers, or not yet looked. */
static int start_bridge(const char *sandbox, struct error *err)
{
	cleanup_close int lock = sandbox_lock(sandbox, err);

	if (lock < 0)
		return lock;
	return sandbox_init_pid(sandbox) != 0 ? bridge_start_mcp(sandbox, err) : 0;
}

int env_servers_apply(const struct env_plan *plan, struct error *err)
{
	const char *sandbox = plan->request->environment->name;
	bool disabled = plan->request->skip_commands;
	json_auto_t *stored = NULL;
	int result = scoped_load(sandbox, MCP_FILE, &stored, err);

	if (result < 0 || (json_object_size(stored) == 0 &&
			   document_get(plan->request->environment->spec, "mcp.servers") == NULL))
		return result;
	if ((json_is_true(document_get(stored, "disabled")) != disabled ||
	     !json_equal(document_get(stored, "servers"), plan->servers)) &&
	    ((result = apply_rules(sandbox, &plan->rules, err)) < 0 ||
	     (result = store(sandbox, stored, plan->servers, disabled, err)) < 0))
		return result;
	return start_bridge(sandbox, err);
}
