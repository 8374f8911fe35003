#include <stdio.h>

#include "cli/manage.h"
#include "cli/recipe.h"

static int run(const struct args *args, struct error *err)
{
	cleanup_sandbox struct sandbox sandbox = { 0 };
	const struct strlist *operands = &args->operands;
	const char *name = args_value(args, "name");
	int result = recipe_begin(operands->items[0], operands->items + 1, operands->count - 1,
				  &sandbox, err);

	if (result < 0)
		return result;
	sandbox.name = name != NULL ? xstrdup(name) : recipe_default_name(&sandbox);
	if ((result = recipe_create(args, &sandbox, err)) < 0)
		return result;
	printf("Sandbox '%s' created\n", sandbox.name);
	fflush(stdout);
	if (!args_has(args, "no-progress"))
		manage_hint_ssh(sandbox.name);
	return 0;
}

const struct command cmd_create = {
	.name = "create",
	.usage = "[FLAGS] AGENT [PATH[:TARGET][:ro]...]",
	.summary = "Create a sandbox and start it",
	.details = "AGENT is shell, claude, codex, copilot, opencode or a kit's.\n"
		   "A PATH keeps its host path inside, unless it has a TARGET. Shells start in the "
		   "first.\nWithout one, nothing is mounted.",
	.example = "sbx create --name demo shell . ../docs:ro",
	.flags = (const struct flag[]){ FLAGS_RECIPE,
					{ "quiet", 'q', .refusal = "use --no-progress" },
					{ 0 } },
	.min_operands = 1,
	.max_operands = ANY_NUMBER,
	.run = run,
};
