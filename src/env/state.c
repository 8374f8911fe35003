#include "env/state.h"

#include "base/file.h"
#include "base/lock.h"
#include "base/text.h"
#include "cli/output.h"
#include "config/dirs.h"
#include "sandbox/scoped.h"

#define OWNER_MARK "environment="
#define LOCK_TIMEOUT_MS (30 * 60 * 1000)

void env_state_claim(const struct environment *environment, struct sandbox *sandbox)
{
	strlist_take(&sandbox->made_with, xprintf(OWNER_MARK "%s", environment->dir));
}

static int check_owner(const struct environment *environment, struct env_state *state,
		       struct error *err)
{
	const char *name = state->sandbox.name, *owner = NULL;

	strlist_foreach(entry, &state->sandbox.made_with)
		owner = owner != NULL ? owner : text_after(*entry, OWNER_MARK);
	state->is_unclaimed = owner == NULL;
	if (owner == NULL) {
		error_set(err, EEXIST, "sandbox '%s' exists, and was not made from an environment",
			  name);
		return error_remedy(
			err, -EEXIST,
			"if it has this agent and workspace, sbx env run offers to adopt it, at a "
			"terminal and without --force; or choose another --name, or run: sbx rm %s",
			name);
	}
	if (streq(owner, environment->dir))
		return 0;
	error_set(err, EEXIST, "sandbox '%s' exists, and is that of the project in %s", name,
		  owner);
	return error_remedy(err, -EEXIST, "choose another --name, or run: sbx rm %s", name);
}

int env_state_load(const struct environment *environment, struct env_state *state,
		   struct error *err)
{
	json_auto_t *stored = NULL;
	int result = sandbox_load(environment->name, &state->sandbox, err);

	if (result == -ENOENT)
		result = 0;
	else if (result == 0 && (result = check_owner(environment, state, err)) == 0)
		result = scoped_load(environment->name, ENVIRONMENT_STATE_FILE, &stored, err);
	if (stored == NULL)
		stored = json_object();
	state->is_complete = json_object_size(stored) > 0;
	state->post_create = !json_is_false(json_object_get(stored, "postCreate"));
	state->approved = json_incref(scoped_member(stored, "approved"));
	state->created = json_incref(scoped_member(stored, "created"));
	state->remembered = json_incref(scoped_member(stored, "remembered"));
	state->announced = json_incref(scoped_member(stored, "announced"));
	return result;
}

int env_state_save(const char *name, const struct env_state *state, struct error *err)
{
	json_auto_t *stored =
		json_pack("{s:b, s:O, s:O, s:O, s:O}", "postCreate", state->post_create, "approved",
			  state->approved, "created", state->created, "remembered",
			  state->remembered, "announced", state->announced);

	return scoped_save(name, ENVIRONMENT_STATE_FILE, stored, err);
}

void env_state_free(struct env_state *state)
{
	sandbox_free(&state->sandbox);
	json_decref(state->approved);
	json_decref(state->created);
	json_decref(state->remembered);
	json_decref(state->announced);
}

int env_state_lock(const char *name, struct error *err)
{
	cleanup_free char *dir = state_path("environments");
	cleanup_free char *lower = text_lower(name);
	cleanup_free char *path = xprintf("%s/%s.lock", dir, lower);
	int lock;

	if ((lock = dirs_prepare_state(err)) < 0 || (lock = file_make_dirs(dir, err)) < 0)
		return lock;
	if ((lock = lock_take(path, 0)) < 0 && errno == EAGAIN) {
		output_note("Waiting for another sbx env command to finish with '%s'", name);
		lock = lock_take(path, LOCK_TIMEOUT_MS);
	}
	return lock < 0 ? error_errno(err, "cannot lock %s", path) : lock;
}
