#include "env/adopt.h"

#include "base/path.h"
#include "cli/manage.h"

bool env_adopt_matches(const struct env_request *request, const struct sandbox *sandbox)
{
	const json_t *spec = request->environment->spec;
	const char *path = spec_text(spec, "workspace.path");
	cleanup_free char *real = path != NULL ? path_resolve(path) : NULL;

	if (sandbox->temporary || !streq(sandbox->agent, spec_text(spec, "agent")) ||
	    sandbox->strategy != (request->clone ? STRATEGY_CLONE : STRATEGY_NONE))
		return false;
	if (real == NULL)
		return streq(sandbox->workdir, SANDBOX_OWN_WORKDIR);
	return sandbox->workspace_count > 0 && !sandbox->workspaces[0].read_only &&
	       streq(sandbox->workspaces[0].source, real);
}

void env_adopt_plan(struct env_plan *plan, const struct env_state *state)
{
	json_object_set(state->created, "agent", document_get(plan->effects, "agent.text"));
	json_object_set(state->created, "workspace", document_get(plan->effects, "workspace.text"));
	env_plan_add(plan, ENV_FOLLOWS, "sandbox",
		     "adopts the one that was made elsewhere, with all its mounts, rules and "
		     "secrets; sbx env rm then removes it");
}

int env_adopt(const struct environment *environment, struct error *err)
{
	cleanup_sandbox struct sandbox sandbox = { 0 };
	cleanup_close int lock = manage_edit(environment->name, &sandbox, err);

	if (lock < 0)
		return lock;
	env_state_claim(environment, &sandbox);
	return sandbox_save(&sandbox, NULL, err);
}
