#include "cli/manage.h"
#include "cli/output.h"
#include "config/dirs.h"
#include "sandbox/lifecycle.h"

/* What would be refused anyway is refused before the question is asked. */
static int confirm(const struct args *args, const struct strlist *names, struct error *err)
{
	cleanup_free char *list = strlist_join(names, ", ");
	cleanup_free char *question = xprintf("Remove %s, with everything in %s but the workspace?",
					      list, names->count == 1 ? "it" : "them");
	int result;

	if (args_has(args, "force") || names->count == 0)
		return 0;
	strlist_foreach(name, names)
		if ((result = manage_check_exists(*name, err)) < 0 ||
		    (result = sandbox_check_idle(*name, "remove", err)) < 0)
			return result;
	return output_confirm(args, question, err);
}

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
	if ((all && (result = dirs_list_sandboxes(&names, err)) < 0) ||
	    (result = confirm(args, &names, err)) < 0)
		return result;
	return manage_each(args, &names, manage_remove, "removed", err);
}

const struct command cmd_rm = {
	.name = "rm",
	.aliases = "remove delete",
	.usage = "[--force] (NAME... | --all)",
	.summary = "Remove sandboxes",
	.details = "A sandbox's home goes with it. Its workspace on the host stays.",
	.example = "sbx rm --force demo",
	.flags =
		(const struct flag[]){
			FLAG_FORCE("Do not ask, and end open connections"),
			{ "all", .help = "Remove every sandbox" },
			FLAGS_FORMAT,
			{ 0 },
		},
	.max_operands = ANY_NUMBER,
	.takes_sandbox = true,
	.run = run,
};
