#include "cli/variables.h"

#include "base/file.h"
#include "base/lines.h"
#include "base/text.h"
#include "sandbox/host_path.h"

bool variables_is_name(const char *text)
{
	return text[0] != '\0' && text_only(text, TEXT_LETTERS_AND_DIGITS "_.-");
}

static int add_variable(const char *text, struct strlist *env, struct error *err)
{
	size_t length = strcspn(text, "=");
	cleanup_free char *name = xstrndup(text, length);
	const char *ours;

	/* The message leaves the text out, since a mistyped line may hold a secret. */
	if (!variables_is_name(name))
		return error_set(err, EINVAL,
				 "expected NAME=VALUE or NAME, with no space or quote in the name");
	if (text[length] == '=')
		strlist_add(env, text);
	else if ((ours = getenv(text)) != NULL)
		strlist_take(env, xprintf("%s=%s", text, ours));
	return 0;
}

static int add_from_line(const char *line, struct strlist *env, struct error *err)
{
	const char *exported = text_after(line, "export ");

	return add_variable(exported != NULL ? exported : line, env, err);
}

static int add_argument(const char *text, struct strlist *items, struct error *err)
{
	if (strchr(text, '=') == NULL)
		return error_set(err, EINVAL, "expected NAME=VALUE");
	strlist_add(items, text);
	return 0;
}

typedef int item_adder(const char *text, struct strlist *items, struct error *err);

static int add_file(const char *path, item_adder *add, struct strlist *items, struct error *err)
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
	while ((line = lines_next(&lines)) != NULL)
		if (add(line, items, err) < 0)
			return error_prefix(err, -EINVAL, "%s:%d", path, lines.number);
	return 0;
}

struct source {
	const char *flag;
	item_adder *add;
};

static int collect(const struct args *args, struct source files, struct source single,
		   struct strlist *items, struct error *err)
{
	cleanup_strlist struct strlist paths = { 0 };
	cleanup_strlist struct strlist values = { 0 };
	int result;

	args_values(args, files.flag, &paths);
	args_values(args, single.flag, &values);
	strlist_foreach(path, &paths)
		if ((result = add_file(*path, files.add, items, err)) < 0)
			return result;
	strlist_foreach(value, &values)
		if (single.add(*value, items, err) < 0)
			return error_prefix(err, -EINVAL, "--%s", single.flag);
	return 0;
}

int variables_from_args(const struct args *args, struct strlist *env, struct error *err)
{
	return collect(args, (struct source){ "env-file", add_from_line },
		       (struct source){ "env", add_variable }, env, err);
}

int variables_arguments(const struct args *args, const char *scope, struct strlist *items,
			struct error *err)
{
	cleanup_free char *files = xprintf("%s-args-file", scope);
	cleanup_free char *single = xprintf("%s-arg", scope);

	return collect(args, (struct source){ files, add_argument },
		       (struct source){ single, add_argument }, items, err);
}
