#include "base/document.h"
#include "cli/describe.h"
#include "cli/output.h"
#include "sandbox/lease.h"
#include "sandbox/template.h"

static int run(const struct args *args, struct error *err)
{
	cleanup_sandbox struct sandbox sandbox = { 0 };
	cleanup_template struct template_info info = { 0 };
	cleanup_strlist struct strlist sessions = { 0 };
	cleanup_strlist struct strlist variables = { 0 };
	json_auto_t *description = NULL;
	enum format format;
	int result;

	if ((result = output_format(args, &format, err)) < 0 ||
	    (result = sandbox_load(args->operands.items[0], &sandbox, err)) < 0 ||
	    (sandbox.template_id != NULL &&
	     (result = template_load(sandbox.template_id, &info, err)) < 0))
		return result;
	sandbox_lease_describe(sandbox.name, &sessions);
	/* Values can be secret. */
	strlist_foreach(assignment, &sandbox.env)
		strlist_take(&variables, xstrndup(*assignment, strcspn(*assignment, "=")));
	description = describe_sandbox(&sandbox);
	json_object_update_new(
		description,
		json_pack("{s:s, s:s, s:s?, s:o, s:o, s:b, s:b, s:b, s:s*, s:o*}", "state",
			  describe_status(&sandbox), "workspace", sandbox.workdir, "template",
			  sandbox.engine.image != NULL ? sandbox.engine.image
			  : info.name != NULL          ? info.name
						       : info.id,
			  "hidden", document_from_strings(&sandbox.hidden), "variables",
			  document_from_strings(&variables), "ssh_agent", sandbox.ssh_agent,
			  "strict", sandbox.strict, "writable_git", sandbox.writable_git,
			  "copy_dir", sandbox.copy_dir, "sessions",
			  document_from_strings(&sessions)));
	json_object_update_new(description,
			       json_pack("{s:s*, s:s*, s:s*}", "runtime", sandbox.engine.runtime,
					 "context", sandbox.engine.context, "namespace",
					 sandbox.engine.namespace));
	output_object(description, format);
	return 0;
}

const struct command cmd_inspect = {
	.name = "inspect",
	.usage = "[--json] NAME",
	.summary = "Show everything about a sandbox",
	.example = "sbx inspect --json demo",
	.flags = (const struct flag[]){ FLAGS_FORMAT, { 0 } },
	.min_operands = 1,
	.max_operands = 1,
	.takes_sandbox = true,
	.run = run,
};
