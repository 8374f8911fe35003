#include "cli/manage.h"

#include <stdio.h>
#include <unistd.h>

#include "base/document.h"
#include "base/text.h"
#include "cli/output.h"
#include "config/dirs.h"
#include "config/ssh_setup.h"
#include "control/client.h"
#include "policy/name.h"
#include "sandbox/guard.h"
#include "sandbox/lifecycle.h"

void manage_refresh_ssh(void)
{
	struct error err;

	if (ssh_setup_refresh(&err) < 0)
		error_print("warning", &err);
}

int manage_create(struct sandbox *sandbox, struct error *err)
{
	cleanup_wire struct wire init = WIRE_CLOSED;
	cleanup_close int lease = -1;
	struct error ignored;
	int result;

	if ((result = name_check(sandbox->name, err)) < 0 ||
	    (result = guard_workspaces(sandbox, err)) < 0 ||
	    (result = dirs_prepare_state(err)) < 0 || (result = sandbox_create(sandbox, err)) < 0)
		return result;
	result = control_attach(sandbox->name, &init, &lease, err);
	if (result < 0)
		sandbox_remove(sandbox->name, true, &ignored);
	manage_refresh_ssh();
	return result;
}

int manage_remove(const char *name, bool force, struct error *err)
{
	int result = sandbox_remove(name, force, err);

	manage_refresh_ssh();
	return result;
}

int manage_check_exists(const char *name, struct error *err)
{
	cleanup_free char *dir = sandbox_path(name, "");

	if (name_check(name, err) < 0)
		return -EINVAL;
	if (access(dir, F_OK) == 0)
		return 0;
	return error_remedy(err, sandbox_not_found(name, err), "sbx ls lists the sandboxes");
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
