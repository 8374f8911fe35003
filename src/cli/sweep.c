#include "cli/manage.h"
#include "cli/removal.h"
#include "sandbox/lifecycle.h"
#include "workspace/private.h"
#include "workspace/runs.h"

static int run(const struct args *args, struct error *err)
{
	cleanup_strlist struct strlist names = { 0 };
	int status;

	sandboxes_abandoned(&names);
	status = manage_each(args, &names, removal_run_abandoned, "removed", err);
	private_sweep();
	runs_sweep();
	return status;
}

const struct command cmd_daemon_sweep = {
	.name = "daemon sweep",
	.summary = "Remove what crashed one-off runs left; the daemon does so when it starts",
	.usage = "[--json]",
	.example = "sbx daemon sweep",
	.flags = (const struct flag[]){ FLAGS_FORMAT, FLAGS_INSTANCE, { 0 } },
	.run = run,
};
