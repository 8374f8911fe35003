#include "cli/variables.h"

#include "base/file.h"
#include "base/lines.h"
#include "base/text.h"
#include "cli/host_path.h"

static int add_variable(const char *text, struct strlist *env, struct error *err)
{
	size_t length = strcspn(text, "=");
	const char *ours;

	/* The message leaves the text out, since a mistyped line may hold a secret. */
	if (length == 0 || strspn(text, TEXT_LETTERS_AND_DIGITS "_.-") != length)
		return error_set(err, EINVAL,
				 "expected NAME=VALUE or NAME, with no space or quote in the name");
	if (text[length] == '=')
		strlist_add(env, text);
	else if ((ours = getenv(text)) != NULL)
		strlist_take(env, xprintf("%s=%s", text, ours));
	return 0;
}

static int add_file(const char *path, struct strlist *env, struct error *err)
{
	cleanup_buffer struct buffer text = { 0 };
	cleanup_close int fd = host_path_open(path, err);
	struct lines lines;
	const char *line;
	int result = fd < 0 ? fd : file_read_fd(fd, path, MIB, &text, err);

	if (result < 0)
		return result;
	if (!lines_begin(&lines, &text))
		return error_set(err, EILSEQ,
				 "%s: save the file as UTF-8, with LF or CRLF line endings", path);
	while ((line = lines_next(&lines)) != NULL) {
		const char *exported = text_after(line, "export ");

		if (add_variable(exported != NULL ? exported : line, env, err) < 0)
			return error_prefix(err, -EINVAL, "%s:%d", path, lines.number);
	}
	return 0;
}

int variables_from_args(const struct args *args, struct strlist *env, struct error *err)
{
	cleanup_strlist struct strlist files = { 0 };
	cleanup_strlist struct strlist assignments = { 0 };
	int result;

	args_values(args, "env-file", &files);
	args_values(args, "env", &assignments);
	strlist_foreach(file, &files)
		if ((result = add_file(*file, env, err)) < 0)
			return result;
	strlist_foreach(assignment, &assignments)
		if (add_variable(*assignment, env, err) < 0)
			return error_prefix(err, -EINVAL, "--env");
	return 0;
}
