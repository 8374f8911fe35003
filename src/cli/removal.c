#include "cli/removal.h"

#include <unistd.h>

#include "cli/manage.h"
#include "cli/output.h"
#include "cli/pod_clone.h"
#include "cli/work.h"
#include "sandbox/lifecycle.h"
#include "sandbox/template.h"
#include "workspace/private.h"

struct removal {
	const char *name;
	const char *id; /* Unless NULL, any other sandbox of that name stays. */
	bool only_abandoned;
	bool disconnect, force;
	bool skips_pod; /* A pod is not asked for its work. */
	bool pod_is_saved;
};

/* The sandbox that was meant may have gone since, and another have taken its name. */
static int check_meant(const struct removal *removal, struct error *err)
{
	cleanup_sandbox struct sandbox sandbox = { 0 };
	bool is_another = removal->id != NULL && sandbox_load(removal->name, &sandbox, err) == 0 &&
			  !streq(sandbox.id, removal->id);

	return is_another || (removal->only_abandoned && !sandbox_is_abandoned(removal->name))
		       ? sandbox_not_found(removal->name, err)
		       : 0;
}

/* Returns its lock. */
static int stop(const struct removal *removal, struct error *err)
{
	cleanup_close int lock = sandbox_lock(removal->name, err);
	int result = lock < 0 ? lock : check_meant(removal, err);

	if (result == 0)
		result = sandbox_stop_locked(removal->name, "remove", removal->disconnect, err);
	return result < 0 ? result : take_fd(&lock);
}

/* Where a sandbox whose record does not load has a private workspace, or NULL. Allocated. */
static char *find_copy(const char *name)
{
	cleanup_strlist struct strlist dirs = { 0 };

	private_find_by_name(name, &dirs);
	return dirs.count > 0 ? strlist_join(&dirs, " or ") : NULL;
}

/* A record that does not load is removed all the same, but any private workspace stays. */
static int remove_files(const struct removal *removal, struct pending *note,
			bool *may_free_template, struct error *err)
{
	const char *name = removal->name;
	cleanup_close int lock = stop(removal, err);
	cleanup_sandbox struct sandbox sandbox = { 0 };
	cleanup_free char *dir = sandbox_path(name, "");
	bool is_loaded = lock >= 0 && sandbox_load(name, &sandbox, err) == 0;
	bool has_copy =
		is_loaded && sandbox.copy_dir != NULL && access(sandbox.copy_dir, F_OK) == 0;
	cleanup_free char *stranded = lock >= 0 && !is_loaded ? find_copy(name) : NULL;
	int must_stay = has_copy ? work_release(&sandbox, removal->force, err) : 1, result;

	if (lock < 0 || must_stay < 0)
		return lock < 0 ? lock : must_stay;
	*may_free_template =
		!is_loaded || sandbox.template_id != NULL || sandbox.agent_files != NULL;
	work_show_reports(name);
	if (stranded != NULL)
		output_note(
			"warning: the workspace of '%s' stays in %s, since it may hold work: %s. "
			"A clone also leaves its git remote, sandbox-%s",
			name, stranded, err->message, name);
	if ((result = sandbox_leave_engine(name, err)) < 0)
		return result;
	sandbox_doom(name, note);
	if (removal->pod_is_saved || has_copy)
		work_remove_remote(&sandbox);
	else
		pod_clone_forget(&sandbox);
	result = must_stay ? 0 : private_discard(sandbox.copy_dir, err);
	if (result < 0 || (result = scratch_discard(dir, err)) < 0)
		pending_leave(note);
	return result;
}

/* Otherwise the next sweep would try again, and --force could never remove it. */
static void make_lasting(const char *name)
{
	cleanup_sandbox struct sandbox sandbox = { 0 };
	struct error ignored;
	cleanup_close int lock = manage_edit(name, &sandbox, &ignored);

	if (lock < 0)
		return;
	sandbox.temporary = false;
	free(sandbox.runner);
	sandbox.runner = NULL;
	sandbox_save(&sandbox, NULL, &ignored);
}

/* This comes before the stop. */
static int save_pod(struct removal *removal, struct error *err)
{
	cleanup_sandbox struct sandbox sandbox = { 0 };
	const char *name = removal->name;
	int result;

	if (sandbox_load(name, &sandbox, err) < 0 || sandbox.engine.repository == NULL)
		return 0;
	if ((result = check_meant(removal, err)) < 0 ||
	    (!removal->disconnect && (result = sandbox_check_idle(name, "remove", err)) < 0))
		return result;
	result = work_release_pod(&sandbox, removal->force, err);
	if (result < 0 && removal->force && sandbox.temporary)
		make_lasting(name);
	removal->pod_is_saved = result == 0;
	return result;
}

static int carry_out(struct removal removal, struct error *err)
{
	cleanup_pending struct pending note = { 0 };
	cleanup_close int lock = -1;
	bool may_free_template = false;
	int result = removal.skips_pod ? 0 : save_pod(&removal, err);

	if (result < 0)
		return result;
	/* Removing goes on without a note, since it is the cure for a full disk. */
	manage_begin(&note, err);
	result = remove_files(&removal, &note, &may_free_template, err);
	if (result == 0 && may_free_template && (lock = template_lock(err)) >= 0)
		template_collect();
	manage_refresh_ssh();
	return result;
}

int removal_run(const char *name, bool force, struct error *err)
{
	return carry_out((struct removal){ name, .disconnect = force, .force = force }, err);
}

int removal_run_idle(const char *name, bool force, struct error *err)
{
	return carry_out((struct removal){ name, .force = force }, err);
}

int removal_run_own(const struct sandbox *sandbox, struct error *err)
{
	struct removal removal = { sandbox->name, sandbox->id, .disconnect = true, .force = true };

	return carry_out(removal, err);
}

void removal_run_unfinished(const struct sandbox *sandbox, struct pending *note)
{
	struct removal removal = { sandbox->name, sandbox->id, .disconnect = true, .force = true,
				   .skips_pod = true };
	struct error ignored;

	if (carry_out(removal, &ignored) < 0)
		pending_leave(note);
}

int removal_run_abandoned(const char *name, bool force, struct error *err)
{
	struct removal removal = { name, .only_abandoned = true, .disconnect = true,
				   .force = true };

	(void)force;
	removal.skips_pod = sandbox_is_remnant(name);
	return carry_out(removal, err);
}

int removal_check(const char *name, struct error *err)
{
	cleanup_sandbox struct sandbox sandbox = { 0 };
	cleanup_free char *copy = NULL;
	int result;

	if ((result = manage_check_exists(name, err)) < 0 ||
	    (result = sandbox_check_idle(name, "remove", err)) < 0)
		return result;
	if ((result = sandbox_load(name, &sandbox, err)) == -ENOTSUP)
		return error_remedy(err, result, "upgrade sbx; --force removes it all the same");
	if (result < 0 && (copy = find_copy(name)) != NULL)
		return error_remedy(err, result,
				    "repair it; --force removes '%s' without saving its work, "
				    "which stays in %s",
				    name, copy);
	return result == 0 ? work_check(&sandbox, err) : 0;
}

int removal_confirm(const struct args *args, const struct strlist *names, struct error *err)
{
	cleanup_free char *list = strlist_join(names, ", ");
	cleanup_free char *question =
		xprintf("Remove %s, with everything in %s but the host's folders?", list,
			names->count == 1 ? "it" : "them");
	int result;

	if (args_has(args, "force") || names->count == 0)
		return 0;
	strlist_foreach(name, names)
		if ((result = removal_check(*name, err)) < 0)
			return result;
	return output_confirm(args, question, err);
}
