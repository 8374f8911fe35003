#include "cli/kit_setup.h"

#include <unistd.h>

#include "base/document.h"
#include "base/text.h"
#include "cli/attach.h"
#include "cli/cp.h"
#include "cli/manage.h"
#include "cli/output.h"
#include "cli/removal.h"
#include "sandbox/lifecycle.h"
#include "sandbox/owner.h"
#include "sandbox/protocol.h"
#include "sandbox/template.h"

#define STAGING "/tmp/sbx-kit-files"

/* Its output goes to stderr, since stdout is for the user's own command. */
static int run_script(const char *sandbox, const char *what, const char *script, struct error *err)
{
	struct spawn_request spawn = { .program = INIT_RUN_ARGV, .directory = "." };
	int status;

	strlist_split(&spawn.arguments, "/bin/sh -c", " ");
	strlist_take(&spawn.arguments, xprintf("exec >&2\n%s", script));
	status = attach_run(sandbox, &spawn, false, err);
	spawn_request_free(&spawn);
	return status > 0 ? error_set(err, EIO, "%s failed, with status %d", what, status) : status;
}

/* The installer has no workspace, and only what it leaves in SANDBOX_AGENT_DIR is kept. */
static int install_into(const struct kit *agent, char *root, struct error *err)
{
	cleanup_sandbox struct sandbox installer = { .name = xprintf("install-%s-%u",
								     kit_name(agent), arc4random()),
						     .agent = xstrdup("shell"),
						     .workdir = xstrdup(SANDBOX_OWN_WORKDIR),
						     .temporary = true };
	cleanup_free char *installed = xprintf("%s:" SANDBOX_AGENT_DIR, installer.name);
	cleanup_pending struct pending note = { 0 };
	int result = manage_begin(&note, err);

	if (result < 0 || (result = sandbox_create(&installer, &note, err)) < 0)
		return result;
	output_note("Installing %s, once for all sandboxes", kit_name(agent));
	result = run_script(installer.name, "installing the agent",
			    spec_text(agent->spec, "sbx.sharedInstall"), err);
	if (result < 0)
		error_remedy(err, result,
			     "it needs Node.js and npm on this machine, and a policy that allows "
			     "their registry");
	else
		result = cp_copy(installed, root, err);
	removal_run_unfinished(&installer, &note);
	return result < 0 ? result : owner_give(root, err);
}

/* It is stored as a template, which gives it a name to remove it by, and a life while in use. */
static int install_shared(const struct kit *agent, const char *name, struct error *err)
{
	cleanup_template struct template_info info = { text_random_id(), xstrdup(name),
						       text_time(time(NULL)) };
	cleanup_template struct template_info quicker = { 0 };
	cleanup_scratch struct scratch draft = SCRATCH_NONE;
	cleanup_free char *dir = template_path(info.id, "");
	cleanup_free char *root = NULL;
	cleanup_close int lock = -1;
	int result = scratch_make(&draft, err);

	if (result < 0)
		return result;
	root = xprintf("%s/root", draft.path);
	if ((result = install_into(agent, root, err)) < 0 ||
	    (result = template_write(draft.path, &info, err)) < 0 ||
	    (result = scratch_sync(draft.path, "Installing", err)) < 0 ||
	    (lock = result = template_lock(err)) < 0)
		return result;
	/* Another command may have been quicker, and be about to use what it installed. */
	result = template_find(name, &quicker, err);
	return result == -ENOENT ? scratch_commit(&draft, dir, err) : result;
}

static int find_shared(const char *name, struct sandbox *sandbox, struct error *err)
{
	cleanup_template struct template_info info = { 0 };
	cleanup_close int lock = template_lock(err);
	int result = lock < 0 ? lock : template_find(name, &info, err);

	if (result == 0)
		sandbox->agent_files = xstrdup(info.id);
	return result;
}

int kit_setup_agent(const struct kit *agent, struct sandbox *sandbox, struct error *err)
{
	const json_t *command = document_get(agent->spec, "sandbox.command"),
		     *interactive = document_get(command, "interactive");
	cleanup_free char *name = xprintf("agent/%s", kit_name(agent));
	int result;

	document_to_strings(document_get(agent->spec, "sandbox.entrypoint"), &sandbox->entrypoint);
	document_to_strings(json_is_array(command) ? command
			    : interactive != NULL  ? interactive
						   : document_get(command, "default"),
			    &sandbox->entrypoint);
	if (document_get(agent->spec, "sbx.sharedInstall") == NULL ||
	    sandbox->engine.kind == ENGINE_KUBERNETES)
		return 0;
	if ((result = find_shared(name, sandbox, err)) == -ENOENT &&
	    (result = install_shared(agent, name, err)) == 0)
		result = find_shared(name, sandbox, err);
	return result;
}

static void add_word(struct buffer *script, const char *before, const char *word)
{
	cleanup_free char *quoted = text_shell_word(word != NULL ? word : "");

	buffer_printf(script, "%s%s", before, quoted);
}

/* Docker and Kubernetes forbid the namespace that makes a root of anyone else. */
static bool has_sudo(const struct sandbox *sandbox)
{
	const struct engine *engine = &sandbox->engine;

	return !sandbox->strict && engine->kind != ENGINE_KUBERNETES &&
	       (engine->kind != ENGINE_DOCKER || engine->rootless ||
		(geteuid() == 0 && !engine->maps_owner));
}

static void add_sudo(struct buffer *script, const json_t *step, const char *usual_user,
		     const struct sandbox *sandbox)
{
	const char *user = spec_text_or(step, "user", usual_user);

	buffer_add_string(script, (streq(user, "0") || streq(user, "root")) && has_sudo(sandbox)
					  ? INIT_SUDO " -E"
					  : "env");
}

/* Returns whether the kit has any. */
static int add_files(const struct kit *kit, const char *part, const char *target,
		     const char *sandbox, struct error *err)
{
	cleanup_free char *from = kit_files(kit, part);
	cleanup_free char *to = xprintf("%s:%s", sandbox, target);
	int result = from != NULL ? cp_copy(from, to, err) : 0;

	return result < 0 ? result : from != NULL;
}

/* A file that is there is the user's, and is never replaced. */
static int add_workspace_files(const struct kit *kit, const char *sandbox, struct error *err)
{
	int added = add_files(kit, "workspace", STAGING, sandbox, err);

	return added <= 0 ? added
			  : run_script(sandbox, "adding its files",
				       "cp -RPn " STAGING "/. . && rm -rf " STAGING, err);
}

static int write_file(const json_t *file, const struct sandbox *sandbox, struct error *err)
{
	const char *rest = spec_text_or(file, "content", "");
	cleanup_buffer struct buffer content = { 0 };
	cleanup_buffer struct buffer script = { 0 };

	for (const char *mark; (mark = strstr(rest, "${WORKDIR}")) != NULL;
	     rest = mark + strlen("${WORKDIR}"))
		buffer_printf(&content, "%.*s%s", (int)(mark - rest), rest, sandbox->workdir);
	buffer_add_string(&content, rest);
	add_word(&script, "set -e; file=", spec_text(file, "path"));
	if (spec_is_true(file, "onlyIfMissing"))
		buffer_add_string(&script, "; [ ! -e \"$file\" ] || exit 0");
	add_word(&script, "; mkdir -p \"$(dirname \"$file\")\"; >\"$file\" printf %s ",
		 buffer_string(&content));
	add_word(&script, "; chmod ", spec_text_or(file, "mode", "644"));
	buffer_add_string(&script, " \"$file\"");
	return run_script(sandbox->name, "writing a file", script.data, err);
}

static int add_instructions(const struct kit *kit, const struct kit *agent, const char *sandbox,
			    struct error *err)
{
	const char *content = spec_text(kit->spec, "agentInstructions.content"),
		   *file = spec_text(agent->spec, "agentInstructions.filename");
	cleanup_buffer struct buffer script = { 0 };

	if (content == NULL)
		return 0;
	add_word(&script, "cd; file=", file != NULL ? file : "AGENTS.md");
	add_word(&script, "; mkdir -p \"$(dirname \"$file\")\"; >>\"$file\" printf '%s\\n' ",
		 content);
	return run_script(sandbox, "writing its instructions", script.data, err);
}

static int install(const struct kit *kit, const struct kit *agent, const struct sandbox *sandbox,
		   struct error *err)
{
	int result = add_files(kit, "home", SANDBOX_HOME, sandbox->name, err);
	const json_t *step;
	size_t i;

	json_array_foreach(document_get(kit->spec, "setup.install"), i, step) {
		cleanup_buffer struct buffer script = { 0 };

		add_sudo(&script, step, "0", sandbox);
		add_word(&script, " /bin/sh -c ", spec_text(step, "command"));
		result = result < 0
				 ? result
				 : run_script(sandbox->name, "an install step", script.data, err);
	}
	json_array_foreach(document_get(kit->spec, "setup.files"), i, step)
		result = result < 0 ? result : write_file(step, sandbox, err);
	if (result >= 0)
		result = add_workspace_files(kit, sandbox->name, err);
	return result < 0 ? result : add_instructions(kit, agent, sandbox->name, err);
}

static void list_startup(const struct kit *kit, const struct sandbox *sandbox,
			 struct strlist *lines)
{
	const json_t *step, *word;
	size_t i, j;

	json_array_foreach(document_get(kit->spec, "setup.startup"), i, step) {
		struct buffer line = { 0 };

		add_sudo(&line, step, "1000", sandbox);
		json_array_foreach(document_get(step, "command"), j, word)
			add_word(&line, " ", json_string_value(word));
		buffer_add_string(&line, spec_is_true(step, "background") ? " &" : "");
		strlist_take(lines, buffer_take(&line));
	}
}

static int save_startup(const char *name, const struct strlist *lines, struct error *err)
{
	cleanup_sandbox struct sandbox stored = { 0 };
	cleanup_close int lock = sandbox_lock_stopped(name, "restart", true, err);
	int result = lock < 0 ? lock : sandbox_load(name, &stored, err);

	strlist_extend(&stored.startup, lines);
	return result < 0 ? result : sandbox_save(&stored, NULL, err);
}

int kit_setup_run(const struct kits *kits, const struct sandbox *sandbox, struct error *err)
{
	const char *shared = spec_text(kits->items[0].spec, "sbx.sharedInstall");
	cleanup_strlist struct strlist startup = { 0 };
	int result;

	/* A pod can mount nothing of ours, so it installs the agent on its own volume. */
	if (shared != NULL && sandbox->engine.kind == ENGINE_KUBERNETES &&
	    (result = run_script(sandbox->name, "installing the agent", shared, err)) < 0)
		return result;
	for (const struct kit *kit = kits->items; kit < kits->items + kits->count; kit++) {
		if ((result = install(kit, &kits->items[0], sandbox, err)) < 0)
			return error_prefix(err, result, "cannot use the kit '%s'", kit_name(kit));
		list_startup(kit, sandbox, &startup);
	}
	/* They are stored last, since they need what was installed. Every start runs them. */
	if (startup.count == 0)
		return 0;
	return (result = save_startup(sandbox->name, &startup, err)) < 0
		       ? result
		       : manage_start(sandbox->name, err);
}
