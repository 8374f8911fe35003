#include "cli/manage.h"

#include <stdio.h>
#include <unistd.h>

#include "base/document.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/pod_clone.h"
#include "cli/work.h"
#include "config/dirs.h"
#include "config/host_env.h"
#include "config/ssh_setup.h"
#include "control/client.h"
#include "policy/name.h"
#include "sandbox/lifecycle.h"
#include "sandbox/template.h"
#include "workspace/private.h"

void manage_refresh_ssh(void)
{
	struct error err;

	if (ssh_setup_refresh(&err) < 0)
		error_print("warning", &err);
}

int manage_check_scope(const struct args *args, struct error *err)
{
	host_env_note(NULL);
	return args_has(args, "sandbox") ? manage_check_exists(args_value(args, "sandbox"), err)
					 : 0;
}

int manage_begin(struct pending *note, struct error *err)
{
	int result = dirs_prepare_state(err);

	return result < 0 ? result : pending_begin(note, PENDING_SWEEP, err);
}

int manage_start(const char *name, struct error *err)
{
	cleanup_wire struct wire init = WIRE_CLOSED;
	cleanup_close int lease = -1;

	return control_attach(name, &init, &lease, err);
}

/* A record that does not load is removed all the same, but any private workspace stays. */
static int remove_files(const char *name, bool disconnect, bool force, bool pod_is_saved,
			struct pending *note, bool *may_free_template, struct error *err)
{
	cleanup_close int lock = sandbox_lock_stopped(name, "remove", disconnect, err);
	cleanup_sandbox struct sandbox sandbox = { 0 };
	cleanup_free char *dir = sandbox_path(name, "");
	bool is_loaded = lock >= 0 && sandbox_load(name, &sandbox, err) == 0;
	bool has_copy =
		is_loaded && sandbox.copy_dir != NULL && access(sandbox.copy_dir, F_OK) == 0;
	int must_stay = has_copy ? work_release(&sandbox, force, err) : 1, result;

	if (lock < 0 || must_stay < 0)
		return lock < 0 ? lock : must_stay;
	*may_free_template =
		!is_loaded || sandbox.template_id != NULL || sandbox.agent_files != NULL;
	work_show_reports(name);
	if ((result = sandbox_leave_engine(name, err)) < 0)
		return result;
	sandbox_doom(name, note);
	if (pod_is_saved || has_copy)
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

/* This comes before the stop. Returns 1 if it has saved the commits of a pod's clone. */
static int save_pod(const char *name, bool disconnect, bool force, struct error *err)
{
	cleanup_sandbox struct sandbox sandbox = { 0 };
	int result;

	if (sandbox_load(name, &sandbox, err) < 0 || sandbox.engine.repository == NULL)
		return 0;
	if (!disconnect && (result = sandbox_check_idle(name, "remove", err)) < 0)
		return result;
	if ((result = work_release_pod(&sandbox, force, err)) < 0 && force && sandbox.temporary)
		make_lasting(name);
	return result < 0 ? result : result == 0;
}

static int remove_sandbox(const char *name, bool disconnect, bool force, bool pod_is_saved,
			  struct error *err)
{
	cleanup_pending struct pending note = { 0 };
	cleanup_close int lock = -1;
	bool may_free_template = false;
	int result;

	/* Removing goes on without a note, since it is the cure for a full disk. */
	manage_begin(&note, err);
	result =
		remove_files(name, disconnect, force, pod_is_saved, &note, &may_free_template, err);
	if (result == 0 && may_free_template && (lock = template_lock(err)) >= 0)
		template_collect();
	manage_refresh_ssh();
	return result;
}

int manage_remove(const char *name, bool force, struct error *err)
{
	int saved = save_pod(name, force, force, err);

	return saved < 0 ? saved : remove_sandbox(name, force, force, saved, err);
}

void manage_remove_unfinished(const char *name, struct pending *note)
{
	struct error ignored;

	if (remove_sandbox(name, true, true, false, &ignored) < 0)
		pending_leave(note);
}

int manage_remove_abandoned(const char *name, bool force, struct error *err)
{
	(void)force;
	return sandbox_is_remnant(name) ? remove_sandbox(name, true, true, false, err)
					: manage_remove(name, true, err);
}

int manage_remove_idle(const char *name, bool force, struct error *err)
{
	int saved = save_pod(name, false, force, err);

	return saved < 0 ? saved : remove_sandbox(name, false, force, saved, err);
}

int manage_edit(const char *name, struct sandbox *sandbox, struct error *err)
{
	int result = manage_check_exists(name, err);
	cleanup_close int lock = result < 0 ? result : sandbox_lock(name, err);

	result = lock < 0 ? lock : sandbox_load(name, sandbox, err);
	return result < 0 ? result : take_fd(&lock);
}

int manage_check_exists(const char *name, struct error *err)
{
	cleanup_free char *dir = sandbox_path(name, "");
	int result;

	if (name_check(name, err) < 0)
		return -EINVAL;
	if (access(dir, F_OK) == 0)
		return 0;
	result = sandbox_not_found(name, err);
	return text_ends_with(name, ".sbx")
		       ? result
		       : error_remedy(err, result, "sbx ls lists the sandboxes");
}

char *manage_host_name(const char *name)
{
	cleanup_ssh_setup struct ssh_setup setup = SSH_SETUP_CLOSED;
	cleanup_free char *lower = text_lower(name);
	struct error ignored;
	const char *alias =
		ssh_setup_open(&setup, &ignored) == 0 ? ssh_setup_local_alias(&setup) : NULL;

	return alias != NULL ? name_to_host(alias, lower) : NULL;
}

void manage_hint_ssh(const char *name)
{
	cleanup_free char *host = manage_host_name(name);

	if (host != NULL)
		output_note("Connect with: ssh %s", host);
	else
		output_note("Connect with: sbx setup ssh && ssh %s.sbx", name);
}

int manage_check_removal(const char *name, struct error *err)
{
	cleanup_sandbox struct sandbox sandbox = { 0 };
	int result;

	if ((result = manage_check_exists(name, err)) < 0 ||
	    (result = sandbox_check_idle(name, "remove", err)) < 0)
		return result;
	if ((result = sandbox_load(name, &sandbox, err)) == -ENOTSUP)
		return error_remedy(err, result, "upgrade sbx; --force removes it all the same");
	return result == 0 ? work_check(&sandbox, err) : 0;
}

int manage_confirm_removal(const struct args *args, const struct strlist *names, struct error *err)
{
	cleanup_free char *list = strlist_join(names, ", ");
	cleanup_free char *question =
		xprintf("Remove %s, with everything in %s but the host's folders?", list,
			names->count == 1 ? "it" : "them");
	int result;

	if (args_has(args, "force") || names->count == 0)
		return 0;
	strlist_foreach(name, names)
		if ((result = manage_check_removal(*name, err)) < 0)
			return result;
	return output_confirm(args, question, err);
}

int manage_each(const struct args *args, const struct strlist *names, manage_action *action,
		const char *done, struct error *err)
{
	json_auto_t *rows = json_array();
	enum format format;
	int status = 0;

	if (output_format(args, &format, err) < 0)
		return -EINVAL;
	strlist_foreach(name, names) {
		bool failed = manage_check_exists(*name, err) < 0 ||
			      action(*name, args_has(args, "force"), err) < 0;

		status |= failed;
		if (!failed)
			work_show_reports(*name);
		if (failed)
			error_print("error", err);
		else if (format == FORMAT_TABLE)
			printf("Sandbox '%s' %s\n", *name, done);
		json_array_append_new(
			rows, json_pack("{s:s, s:s, s:o, s:o*}", "action", failed ? "failed" : done,
					"resource", "sandbox", "name", document_printable(*name),
					"error", failed ? document_printable(err->message) : NULL));
	}
	if (format == FORMAT_JSON)
		output_json(json_incref(rows));
	return status;
}
