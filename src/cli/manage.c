#include "cli/manage.h"

#include <stdio.h>
#include <unistd.h>

#include "base/document.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/work.h"
#include "config/dirs.h"
#include "config/host_env.h"
#include "config/ssh_setup.h"
#include "control/client.h"
#include "policy/name.h"
#include "sandbox/lifecycle.h"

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
