#include "cli/manage.h"
#include "sandbox/lifecycle.h"

static int run(const struct args *args, struct error *err)
{
	return manage_each(args, &args->operands, sandbox_stop, "stopped", err);
}

const struct command cmd_stop = {
	.name = "stop",
	.usage = "[--force] NAME...",
	.summary = "Stop sandboxes, keeping their files",
	.details = "Programs inside get SIGTERM, and SIGKILL 2 s later. Connecting starts a "
		   "sandbox again.",
	.example = "sbx stop demo",
	.flags = (const struct flag[]){ FLAG_FORCE("Stop it even with open connections"),
					FLAGS_FORMAT,
					{ 0 } },
	.min_operands = 1,
	.max_operands = ANY_NUMBER,
	.takes_sandbox = true,
	.run = run,
};
