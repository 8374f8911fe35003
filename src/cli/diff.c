/* `diff` and `apply`. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/work.h"
#include "workspace/apply.h"

/* A PATH is relative to where we are, if that is in the workspace, or else to its top. */
static int read_paths(const struct args *args, const struct sandbox *sandbox, struct strlist *only,
		      struct error *err)
{
	cleanup_free char *here = getcwd(NULL, 0);
	bool all = false;

	for (size_t i = 1; i < args->operands.count && sandbox->workspace_count > 0; i++) {
		const char *top = sandbox->workspaces[0].source, *typed = args->operands.items[i];
		const char *alias = sandbox->workspaces[0].alias;
		const char *from = here != NULL && path_contains(top, here) ? here : top;
		cleanup_free char *joined = xprintf("%s/%s", typed[0] == '/' ? "" : from, typed);
		cleanup_free char *path = path_normalise(joined);

		if (!path_contains(top, path) && alias != NULL)
			top = alias;
		if (typed[0] == '\0' || !path_contains(top, path))
			return error_set(err, EINVAL, "'%s' is not in the workspace, %s", typed,
					 top);
		if (streq(top, path))
			all = true;
		else
			strlist_add(only, path + strlen(top) + 1);
	}
	if (all)
		strlist_free(only);
	return 0;
}

static void warn(const char *heading, const struct strlist *paths)
{
	if (paths->count > 0)
		output_note("%s", heading);
	work_list(paths);
}

typedef int change_action(const struct args *args, struct changes *changes,
			  const struct strlist *conflicts, struct error *err);

static int with_changes(const struct args *args, change_action *action, struct error *err)
{
	cleanup_sandbox struct sandbox sandbox = { 0 };
	cleanup_strlist struct strlist only = { 0 };
	cleanup_strlist struct strlist conflicts = { 0 };
	cleanup_changes struct changes changes = CHANGES_NONE;
	int result;

	if ((result = sandbox_load(args->operands.items[0], &sandbox, err)) < 0 ||
	    (result = read_paths(args, &sandbox, &only, err)) < 0 ||
	    (result = changes_find(&sandbox, &only, &changes, err)) < 0)
		return result;
	changes_foreach(change, &changes)
		if (change->conflicts)
			strlist_add(&conflicts, change->path);
	warn("Left out, since nothing is written into a .git:", &changes.repositories);
	warn("Left out as build folders, unless you name them:", &changes.built);
	warn("In conflict, since the host has changed them too:", &conflicts);
	return action(args, &changes, &conflicts, err);
}

static int list(const struct args *args, const struct changes *changes, struct error *err)
{
	json_auto_t *rows = json_array();
	enum format format;

	if (output_format(args, &format, err) < 0)
		return -EINVAL;
	changes_foreach(change, changes) {
		cleanup_free char *path = text_printable(change->path);

		if (format == FORMAT_JSON)
			json_array_append_new(rows, json_pack("{s:s, s:s, s:b}", "path", path,
							      "change", changes_kind(change),
							      "conflict", change->conflicts));
		else if (args_has(args, "name-only"))
			puts(path);
		else
			printf("%-8s  %s\n", changes_kind(change), path);
	}
	if (format == FORMAT_JSON)
		output_json(json_incref(rows));
	return 0;
}

/* On a terminal, control characters could hide lines from the reader. */
static void print_line(char *line, size_t length)
{
	bool ends = line[length - 1] == '\n';

	if (!isatty(STDOUT_FILENO)) {
		fwrite(line, 1, length, stdout);
		return;
	}
	line[length - ends] = '\0';
	for (char *at = line; (at = memchr(at, '\0', length - ends - (size_t)(at - line))) != NULL;)
		*at = '?';
	for (char *rest = line; rest != NULL;) {
		cleanup_free char *part = text_printable(strsep(&rest, "\t"));

		printf("%s%c", part, rest != NULL ? '\t' : '\n');
	}
}

static int show(const struct args *args, struct changes *changes, const struct strlist *conflicts,
		struct error *err)
{
	cleanup_close int patch = -1;
	cleanup_free char *line = NULL;
	size_t capacity = 0;
	ssize_t length;
	FILE *stream;
	int result;

	(void)conflicts;
	if (args_has(args, "name-only") || args_has(args, "json") || args_has(args, "format"))
		return list(args, changes, err);
	if ((patch = openat(changes->stage.lock, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600)) < 0)
		return error_errno(err, "cannot write in %s", changes->stage.path);
	result = changes_print(changes, args_has(args, "stat") ? "--stat" : "--binary", patch, err);
	if (result < 0)
		return result;
	/* A pager may keep us waiting, or end us. */
	changes_free(changes);
	if (lseek(patch, 0, SEEK_SET) < 0 || (stream = fdopen(patch, "r")) == NULL)
		return error_errno(err, "cannot read the patch");
	patch = -1;
	while ((length = getline(&line, &capacity, stream)) > 0)
		print_line(line, (size_t)length);
	fclose(stream);
	return 0;
}

static bool has_change_in(const struct changes *changes, const char *path)
{
	changes_foreach(change, changes)
		if (path_contains(path, change->path))
			return true;
	return false;
}

static int apply(const struct args *args, struct changes *changes, const struct strlist *conflicts,
		 struct error *err)
{
	const char *name = changes->sandbox->name;
	enum format format;
	int result = output_format(args, &format, err);

	if (result < 0)
		return result;
	strlist_foreach(path, changes->only)
		if (!has_change_in(changes, *path))
			return error_remedy(
				err,
				error_set(err, ENOENT, "'%s' has no change to apply at %s", name,
					  *path),
				"nothing was applied; see: sbx diff --name-only %s", name);
	if (conflicts->count > 0)
		return error_remedy(err,
				    error_set(err, EEXIST,
					      "nothing was applied: %s has a conflict%s",
					      conflicts->items[0],
					      conflicts->count > 1 ? ", as have others" : ""),
				    "name the other paths to apply them, and take the sandbox's "
				    "version with sbx cp");
	if ((result = apply_changes(changes, err)) < 0)
		return result;
	if (changes->all == NULL)
		output_note("Nothing to apply");
	return list(args, changes, err);
}

static int run_diff(const struct args *args, struct error *err)
{
	return with_changes(args, show, err);
}

static int run_apply(const struct args *args, struct error *err)
{
	return with_changes(args, apply, err);
}

const struct command cmd_diff = {
	.name = "diff",
	.usage = "[--stat | --name-only | --json] NAME [PATH...]",
	.summary = "Show what a sandbox has changed in its private workspace",
	.details = "The patch has what is committed too, and leaves out what has been applied.",
	.example = "sbx diff demo src",
	.flags = (const struct flag[]){ { "stat", .help = "Count the lines of each file" },
					{ "name-only", .help = "List the paths" },
					FLAGS_FORMAT,
					{ 0 } },
	.min_operands = 1,
	.max_operands = ANY_NUMBER,
	.takes_sandbox = true,
	.run = run_diff,
};

const struct command cmd_apply = {
	.name = "apply",
	.usage = "[--json] NAME [PATH...]",
	.summary = "Bring a sandbox's changes from its private workspace to the host",
	.details = "It applies all or nothing, and stops at a file that the host has changed too.",
	.example = "sbx apply demo",
	.flags = (const struct flag[]){ FLAGS_FORMAT, { 0 } },
	.min_operands = 1,
	.max_operands = ANY_NUMBER,
	.takes_sandbox = true,
	.run = run_apply,
};
