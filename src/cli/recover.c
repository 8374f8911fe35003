#include "cli/recover.h"

#include "cli/manage.h"
#include "cli/mount.h"
#include "cli/output.h"
#include "cli/publish.h"
#include "cli/removal.h"
#include "config/dirs.h"
#include "sandbox/lifecycle.h"
#include "sandbox/template.h"
#include "workspace/journal.h"
#include "workspace/private.h"

static int sweep(const struct strlist *texts, struct error *err)
{
	cleanup_strlist struct strlist names = { 0 };
	cleanup_close int lock = -1;
	int result = 0;

	(void)texts;
	sandboxes_abandoned(&names);
	strlist_foreach(name, &names) {
		int removed = removal_run_abandoned(*name, true, err);

		if (removed == 0)
			output_note("Removed '%s', which an interrupted command had left", *name);
		else if (removed != -ENOENT)
			result = removed;
	}
	private_sweep();
	manage_refresh_ssh();
	if (result < 0 || (lock = template_lock(err)) < 0)
		return result < 0 ? result : lock;
	template_collect();
	return 0;
}

static const struct {
	const char *kind;
	pending_handler *handler;
} handlers[] = {
	{ PENDING_APPLY, journal_recover }, { PENDING_DRAFTS, pending_remove_drafts },
	{ PENDING_MOUNT, mount_recover },   { PENDING_PORTS, publish_recover },
	{ PENDING_SWEEP, sweep },
};

void recover(void)
{
	cleanup_strlist struct strlist notes = { 0 };
	struct error err;

	if (!pending_list(&notes))
		return;
	strlist_foreach(note, &notes) {
		for (size_t i = 0; i < ARRAY_SIZE(handlers); i++) {
			int result =
				pending_settle(*note, handlers[i].kind, handlers[i].handler, &err);

			if (result < 0) {
				error_prefix(&err, result,
					     "cannot tidy up after an earlier command");
				error_print("warning", &err);
			}
		}
	}
	scratch_sweep(dirs_state());
}
