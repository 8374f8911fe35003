#include "cli/engines.h"
#include "cli/manage.h"
#include "cli/output.h"
#include "cli/removal.h"

static int run(const struct args *args, struct error *err)
{
	cleanup_strlist struct strlist names = { 0 };
	bool all = args_has(args, "all");
	int result;

	if (all == (args->operands.count > 0)) {
		error_set(err, EINVAL, "name the sandboxes to remove, or pass --all");
		return args_misuse(args->command, err);
	}
	strlist_extend(&names, &args->operands);
	if ((all && (result = engines_list(args, &names, err)) < 0) ||
	    (result = removal_confirm(args, &names, err)) < 0)
		return result;
	return manage_each(args, &names, removal_run, "removed", err);
}

const struct command cmd_rm = {
	.name = "rm",
	.aliases = "remove delete",
	.usage = "[--force] (NAME... | --all)",
	.summary = "Remove sandboxes",
	.details = "A sandbox's home goes with it. Folders on the host stay.\nA private workspace "
		   "goes too, so work that is only there is listed, and keeps the sandbox.",
	.example = "sbx rm --force demo",
	.flags =
		(const struct flag[]){
			FLAG_FORCE("Do not ask; end connections, save a clone's commits, and drop "
				   "other work"),
			{ "all", .help = "Remove every sandbox" },
			FLAGS_FORMAT,
			{ 0 },
		},
	.max_operands = ANY_NUMBER,
	.takes_sandbox = true,
	.run = run,
};
