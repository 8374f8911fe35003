#include <unistd.h>

#include "base/buffer.h"
#include "base/process.h"
#include "base/text.h"
#include "cli/manage.h"

/* In order of preference. Some distributions install Zed as zeditor. */
static const struct editor {
	const char *name, *program, *flag, *scheme;
} editors[] = {
	{ "code", "code", "--folder-uri", "vscode-remote://ssh-remote+" },
	{ "cursor", "cursor", "--folder-uri", "vscode-remote://ssh-remote+" },
	{ "zed", "zeditor", NULL, "ssh://" },
	{ "zed", "zed", NULL, "ssh://" },
};

static int start_editor(const struct editor *editor, char *program, const char *host,
			const char *path, struct error *err)
{
	cleanup_buffer struct buffer address = { 0 };

	buffer_printf(&address, "%s%s", editor->scheme, host);
	for (; *path != '\0'; path++)
		buffer_printf(&address,
			      strchr(TEXT_LETTERS_AND_DIGITS "/-._~", *path) != NULL ? "%c"
										     : "%%%02X",
			      (unsigned char)*path);
	if (editor->flag != NULL)
		execl(program, editor->program, editor->flag, address.data, NULL);
	else
		execl(program, editor->program, address.data, NULL);
	return error_errno(err, "cannot run %s", program);
}

static int run(const struct args *args, struct error *err)
{
	const char *wanted = args_value(args, "with");
	cleanup_sandbox struct sandbox sandbox = { 0 };
	cleanup_free char *host = NULL;
	bool known = false;
	int result = sandbox_load(args->operands.items[0], &sandbox, err);

	if (result < 0)
		return result;
	host = manage_host_name(sandbox.name);
	if (host == NULL)
		return error_remedy(err,
				    error_set(err, ENOENT, "editors cannot reach sandboxes yet"),
				    "run: sbx setup ssh");
	for (size_t i = 0; i < ARRAY_SIZE(editors); i++) {
		bool matches = wanted == NULL || streq(wanted, editors[i].name);
		cleanup_free char *program =
			matches ? process_find_program(editors[i].program) : NULL;

		known = known || matches;
		if (program != NULL)
			return start_editor(&editors[i], program, host, sandbox.workdir, err);
	}
	if (!known)
		return error_remedy(err, error_set(err, EINVAL, "unknown editor '%s'", wanted),
				    "--with takes code, cursor or zed");
	return error_remedy(err,
			    error_set(err, ENOENT, "%s is not on PATH",
				      wanted != NULL ? wanted : "code, cursor or zed"),
			    "install the editor's command, or connect it to %s and open %s", host,
			    sandbox.workdir);
}

const struct command cmd_open = {
	.name = "open",
	.usage = "[--with code|cursor|zed] NAME",
	.summary = "Open a sandbox's workspace in an editor",
	.example = "sbx open --with code demo",
	.flags =
		(const struct flag[]){
			{ "with", .value = "EDITOR",
			  .help = "code, cursor or zed (default: the first on PATH)" },
			{ 0 } },
	.min_operands = 1,
	.max_operands = 1,
	.takes_sandbox = true,
	.run = run,
};
