#include "env/apply.h"

#include "base/document.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/recipe.h"
#include "cli/removal.h"
#include "config/host_env.h"
#include "config/settings.h"
#include "env/adopt.h"
#include "env/announce.h"
#include "env/credentials.h"
#include "env/guard.h"
#include "env/hooks.h"
#include "env/mounts.h"
#include "env/review.h"
#include "env/servers.h"
#include "sandbox/scoped.h"
#include "sandbox/secrets.h"

static char *forced_command(const struct args *args)
{
	struct buffer line = { 0 };

	buffer_printf(&line, "sbx %s --force", args->command->name);
	for (size_t i = 0; i < args->flag_names.count; i++) {
		const char *value = args->flag_values.items[i];
		cleanup_free char *word = text_shell_word(value);

		buffer_printf(&line, " --%s%s%s", args->flag_names.items[i], value[0] ? "=" : "",
			      value[0] ? word : "");
	}
	for (size_t i = 0; i < args->operands.count; i++) {
		cleanup_free char *word = text_shell_word(args->operands.items[i]);

		buffer_printf(&line, "%s %s", i == args->dashes_at ? " --" : "", word);
	}
	return buffer_take(&line);
}

static int approve(const struct args *args, const struct env_plan *plan,
		   const struct env_baseline *baseline, struct error *err)
{
	int result =
		env_review(plan, baseline, stderr) ? output_confirm(args, "Apply this?", err) : 0;
	cleanup_free char *command = result == -EPERM ? forced_command(args) : NULL;

	return command != NULL ? error_remedy(err, result, "to approve it, run: %s", command)
			       : result;
}

static struct env_baseline baseline_of(const struct env_state *state)
{
	cleanup_settings struct settings settings = { 0 };
	struct error ignored;

	settings_load(&settings, &ignored);
	return (struct env_baseline){
		state->approved,
		settings_bool(&settings, SETTING_REMEMBER_COMMANDS) ? state->remembered : NULL,
		state->is_complete ? state->created : NULL,
	};
}

static int make_plan(struct env_request *request, const struct env_state *state,
		     struct env_plan *plan, struct error *err)
{
	int result;

	request->creating = !state->is_complete;
	request->post_create = state->post_create;
	if (state->is_complete && request->cloud && state->sandbox.engine.kind != ENGINE_KUBERNETES)
		return error_remedy(err,
				    error_set(err, EEXIST, "sandbox '%s' exists, on this machine",
					      state->sandbox.name),
				    "remove it with sbx env rm, or choose another --name");
	request->cloud |= state->is_complete && state->sandbox.engine.kind == ENGINE_KUBERNETES;
	/* Working in the real folder, where a private copy was asked for, could lose work. */
	if (state->is_complete && request->clone && state->sandbox.strategy == STRATEGY_NONE &&
	    state->sandbox.engine.repository == NULL)
		return error_remedy(err,
				    error_set(err, EEXIST,
					      "sandbox '%s' exists, and is not on a clone",
					      state->sandbox.name),
				    "remove it with sbx env rm, or choose another --name");
	if ((result = env_plan_make(request, plan, err)) < 0)
		return result;
	if (state->is_unclaimed)
		env_adopt_plan(plan, state);
	if (!request->creating)
		env_guard_plan(plan, &state->sandbox);
	else if (state->sandbox.id != NULL)
		env_plan_add(plan, ENV_DESTROYS | ENV_FOLLOWS, "sandbox",
			     "the one that an interrupted create left");
	return 0;
}

static void note_waiting(const struct env_plan *plan, const struct env_state *state)
{
	if (state->is_complete && env_review_waits(plan, state->created))
		output_note("note: some changes wait for a new sandbox: run sbx env rm, then sbx "
			    "env run");
}

int env_apply_preview(struct env_request *request, struct error *err)
{
	cleanup_env_state struct env_state state = { 0 };
	cleanup_env_plan struct env_plan plan = { 0 };
	struct env_baseline baseline;
	int result;

	if ((result = env_state_load(request->environment, &state, err)) < 0 ||
	    (result = make_plan(request, &state, &plan, err)) < 0)
		return result;
	baseline = baseline_of(&state);
	if (!env_review(&plan, &baseline, stdout))
		printf("No changes for the sandbox '%s'.\n", request->environment->name);
	fflush(stdout);
	note_waiting(&plan, &state);
	return 0;
}

/* What a sandbox that exists can still take. */
static int update(const struct env_plan *plan, struct error *err)
{
	const struct environment *environment = plan->request->environment;
	json_auto_t *variables =
		json_pack("{s:O*}", "variables", document_get(environment->spec, "env"));
	int result = scoped_save(environment->name, SECRETS_VARIABLES_FILE, variables, err);

	return result < 0 ? result : env_servers_apply(plan, err);
}

static int provision(const struct sandbox *sandbox, void *context, struct error *err)
{
	const struct env_plan *plan = context;
	int result = env_credentials_provision(plan->request->environment, err);

	(void)sandbox;
	return result < 0 ? result : update(plan, err);
}

static int create(struct env_plan *plan, const struct env_state *state, struct error *err)
{
	const struct environment *environment = plan->request->environment;
	__attribute__((cleanup(env_credentials_log_out))) int log_ins = -1;
	cleanup_strlist struct strlist writable = { 0 };
	int result;

	if (state->sandbox.id != NULL && (result = removal_run(environment->name, false, err)) < 0)
		return result;
	/* This is the PATH that the registries' commands get. */
	env_mounts_writable(plan, &writable);
	host_env_note(&writable);
	if ((result = env_credentials_log_in(environment, &log_ins, err)) < 0)
		return result;
	env_state_claim(environment, &plan->sandbox);
	return recipe_create_with(&plan->flags, &plan->kits, &plan->sandbox, provision, plan, err);
}

static int bring_up_to_date(const struct env_plan *plan, struct env_state *state, struct error *err)
{
	json_auto_t *applied = env_review_texts(plan, 0, ENV_FIXED, NULL);
	int result = env_guard_apply(plan, &state->sandbox, err);
	const char *key;
	json_t *text;

	/* A file that was created writable is so no longer. */
	json_object_foreach(applied, key, text)
		json_object_del(state->created, key);
	return result < 0 ? result : update(plan, err);
}

static void replace(json_t **member, json_t *value)
{
	json_decref(*member);
	*member = value;
}

/* The agent's settings are the sandbox's to break, which must not keep the user out of it. */
static void announce(const struct env_plan *plan, struct env_state *state)
{
	const struct sandbox *sandbox = state->is_complete ? &state->sandbox : &plan->sandbox;
	struct error err;

	if (json_equal(state->announced, plan->servers))
		return;
	if (env_announce(sandbox->name, sandbox->agent, state->announced, plan->servers, &err) == 0)
		replace(&state->announced, json_incref(plan->servers));
	else
		output_note("warning: the agent was not told of its MCP servers: %s", err.message);
}

/* A command is remembered only along with all else that the user saw, such as where it runs. */
static void record_approval(const struct args *args, const struct env_plan *plan,
			    struct env_state *state)
{
	json_t *approved = env_review_texts(plan, 0, ENV_FOLLOWS, state->approved);

	if (args_has(args, "force") && !json_equal(approved, state->approved))
		json_object_clear(state->remembered);
	else if (!args_has(args, "force") && !plan->request->skip_commands)
		replace(&state->remembered, env_review_texts(plan, ENV_RUNS, ENV_FIXED, NULL));
	replace(&state->approved, approved);
}

static int carry_out(const struct args *args, struct env_plan *plan, struct env_state *state,
		     struct error *err)
{
	const struct env_request *request = plan->request;
	const char *name = request->environment->name;
	int result =
		request->creating ? create(plan, state, err) : bring_up_to_date(plan, state, err);

	if (result < 0)
		return result;
	if (request->creating)
		replace(&state->created, env_review_texts(plan, ENV_FIXED, 0, NULL));
	record_approval(args, plan, state);
	announce(plan, state);
	note_waiting(plan, state);
	if ((result = env_state_save(name, state, err)) < 0 ||
	    (state->is_unclaimed && (result = env_adopt(request->environment, err)) < 0) ||
	    !state->post_create)
		return result;
	if ((result = env_hooks_run(request, ENV_POST_CREATE, err)) < 0)
		return error_remedy(err, result,
				    "the sandbox stays: sbx env run tries again, and sbx env rm "
				    "removes it");
	state->post_create = false;
	return env_state_save(name, state, err);
}

/* Asks only about what the first plan did not show. */
static int approve_rest(const struct args *args, const struct env_plan *first,
			const struct env_plan *second, struct error *err)
{
	json_auto_t *shown = env_review_texts(first, 0, 0, NULL);

	return approve(args, second, &(struct env_baseline){ shown, shown }, err);
}

/* `initialize`, or a kit's repository, may bring something that the first plan could not show. */
static int plan_again(const struct args *args, const struct env_plan *first,
		      const struct env_state *state, struct env_plan *second, struct error *err)
{
	int result;

	first->request->initialized = true;
	result = make_plan(first->request, state, second, err);
	return result < 0 ? result : approve_rest(args, first, second, err);
}

static int load_or_adopt(const struct env_request *request, struct env_state *state,
			 struct error *err)
{
	int result = env_state_load(request->environment, state, err);

	if (!state->is_unclaimed || !request->may_adopt ||
	    !env_adopt_matches(request, &state->sandbox))
		return result;
	state->is_complete = true;
	state->post_create = false;
	return 0;
}

int env_apply(const struct args *args, struct env_request *request, struct error *err)
{
	const char *name = request->environment->name;
	cleanup_close int lock = env_state_lock(name, err);
	cleanup_env_state struct env_state state = { 0 };
	cleanup_env_plan struct env_plan first = { 0 };
	cleanup_env_plan struct env_plan second = { 0 };
	struct env_baseline baseline;
	bool again;
	int result = lock < 0 ? lock : load_or_adopt(request, &state, err);

	/* Taking a right away needs no approval. */
	if (result == 0 && request->skip_commands && state.is_complete)
		result = env_servers_disable(name, err);
	if (result < 0 || (result = make_plan(request, &state, &first, err)) < 0)
		return result;
	baseline = baseline_of(&state);
	again = env_plan_may_wait(&first) || first.awaits_kits;
	if ((result = approve(args, &first, &baseline, err)) < 0 ||
	    (result = env_hooks_run(request, ENV_INITIALIZE, err)) < 0 ||
	    (again && (result = plan_again(args, &first, &state, &second, err)) < 0) ||
	    (result = carry_out(args, again ? &second : &first, &state, err)) < 0)
		return result;
	return request->creating;
}

static int plan_removal(struct env_request *request, const struct env_state *state,
			struct env_plan *plan, struct error *err)
{
	const struct environment *environment = request->environment;
	int result = env_plan_make(request, plan, err);
	json_auto_t *own = NULL;
	struct error ignored;
	const char *service;
	json_t *entry;

	if (state->sandbox.id != NULL)
		env_plan_add(plan, ENV_DESTROYS, "sandbox", "with everything in it but its mounts");
	scoped_load(environment->name, SECRETS_FILE, &own, &ignored);
	json_object_foreach(document_get(own, "secrets"), service, entry) {
		cleanup_free char *key = xprintf("secrets.%s", service);

		env_plan_add(plan, ENV_DESTROYS, key, "this sandbox's own");
	}
	json_object_foreach(request->prune_bindings ? document_get(environment->spec, "bindings")
						    : NULL,
			    service, entry) {
		cleanup_free char *key = xprintf("bindings.%s", service);

		env_plan_add(plan, ENV_DESTROYS, key, "all of its hosts, for every sandbox");
	}
	return result;
}

/* The commands may have added a secret, or put another sandbox in this one's place. */
static int remove_after_commands(const struct args *args, const struct env_plan *first,
				 const struct sandbox *approved, struct error *err)
{
	cleanup_env_state struct env_state now = { 0 };
	cleanup_env_plan struct env_plan second = { 0 };
	int result = env_hooks_run(first->request, ENV_PRE_REMOVE, err);

	if (result == -EINTR)
		return result;
	if (result < 0)
		error_print("warning", err);
	if ((result = env_state_load(first->request->environment, &now, err)) < 0 ||
	    now.sandbox.id == NULL)
		return result;
	if (!streq(now.sandbox.id, approved->id))
		return error_set(err, EEXIST, "sandbox '%s' has been replaced meanwhile",
				 approved->name);
	if ((result = plan_removal(first->request, &now, &second, err)) < 0 ||
	    (result = approve_rest(args, first, &second, err)) < 0)
		return result;
	return removal_run(approved->name, args_has(args, "force"), err);
}

int env_apply_removal(const struct args *args, struct env_request *request, struct error *err)
{
	const struct environment *environment = request->environment;
	cleanup_close int lock = env_state_lock(environment->name, err);
	cleanup_env_state struct env_state state = { 0 };
	cleanup_env_plan struct env_plan plan = { 0 };
	int result = lock < 0 ? lock : env_state_load(environment, &state, err);
	bool exists = state.sandbox.id != NULL;

	request->removing = true;
	request->skip_commands |= !exists;
	if (result < 0 || (result = plan_removal(request, &state, &plan, err)) < 0)
		return result;
	/* A preRemove command may be what saves the work; the removal itself checks again. */
	if (exists && !args_has(args, "force") && !env_hooks_will_run(request, ENV_PRE_REMOVE) &&
	    (result = removal_check(environment->name, err)) < 0)
		return result;
	if ((result = approve(args, &plan, &(struct env_baseline){ 0 }, err)) < 0 ||
	    (exists && (result = remove_after_commands(args, &plan, &state.sandbox, err)) < 0) ||
	    (request->prune_bindings && (result = env_credentials_prune(environment, err)) < 0))
		return result;
	return exists;
}
