#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/pack.h"
#include "base/path.h"
#include "base/progress.h"
#include "base/tree.h"
#include "cli/manage.h"
#include "cli/output.h"
#include "cli/template_source.h"
#include "config/dirs.h"
#include "engine/container.h"
#include "engine/vet.h"
#include "sandbox/host_path.h"
#include "sandbox/lifecycle.h"
#include "sandbox/scratch.h"

#define DRAFT "archive.tar"

static int import_from(const char *path, const char *name, const char *done, struct error *err)
{
	cleanup_free char *id = NULL;
	cleanup_close int lock = template_source_import(path, name, &id, err);

	if (lock < 0)
		return lock;
	printf("Template '%s' %s\n", name, done);
	return 0;
}

/* A running sandbox could swap a link in under us as we read its layers. */
static int export_to(const struct args *args, const char *file, struct error *err)
{
	const char *name = args->operands.items[0];
	cleanup_close int lock = sandbox_lock_stopped(name, "save", args_has(args, "force"), err);

	return lock < 0 ? lock : template_source_run("export", name, file, NULL, err);
}

/* A container's templates are the engine's images. */
static int save_in_engine(const struct args *args, struct sandbox *sandbox, struct error *err)
{
	const char *engine = engine_names[sandbox->engine.kind], *name = args->operands.items[1];
	cleanup_close int lock = -1;
	int result;

	if (sandbox->engine.kind == ENGINE_KUBERNETES)
		return error_set(err, ENOTSUP, "a cluster cannot save the root of a pod");
	if (args_has(args, "output"))
		return error_remedy(
			err, error_set(err, ENOTSUP, "--output does not work with %s", engine),
			"leave it out, and then run: %s save -o FILE %s", engine, name);
	if ((result = template_check_name(name, err)) < 0 ||
	    (result = vet_engine(sandbox, err)) < 0 ||
	    (result = lock =
		     sandbox_lock_stopped(sandbox->name, "save", args_has(args, "force"), err)) < 0)
		return result;
	result = container_save(sandbox, name, err);
	progress_end();
	if (result == 0)
		printf("Template '%s' saved, as an image in %s\n", name, engine);
	return result;
}

/* Returns the directory that is to hold the archive, opened through no link. */
static int open_output(const char *path, char **resolved, struct error *err)
{
	cleanup_free char *parent = NULL;
	cleanup_close int dir = -1;
	struct stat status;
	int result = host_path_resolve(path, true, resolved, err);

	if (result < 0)
		return result;
	if (lstat(*resolved, &status) == 0 && !S_ISREG(status.st_mode))
		return error_set(err, EINVAL, "cannot replace %s, which is not a file", path);
	parent = path_parent(*resolved);
	dir = tree_open_host(parent, O_PATH | O_DIRECTORY);
	if (dir < 0 || faccessat(dir, ".", W_OK, 0) < 0)
		return error_errno(err, "cannot write %s", path);
	return take_fd(&dir);
}

static int move_archive(int from, int to, const char *path, struct error *err)
{
	if (renameat(from, DRAFT, to, path_last(path)) == 0)
		return 0;
	return errno == EXDEV ? pack_copy(from, DRAFT, NULL, NULL, to, path_last(path), err)
			      : error_errno(err, "cannot write %s", path);
}

/* The archive is made in our own state, since a sandbox could swap one that lay in a workspace. */
static int run_save(const struct args *args, struct error *err)
{
	const char *output = args_value(args, "output"), *name = args->operands.items[1];
	cleanup_scratch struct scratch scratch = SCRATCH_NONE;
	cleanup_free char *wanted = NULL;
	cleanup_free char *scratch_path = NULL;
	cleanup_free char *draft = NULL;
	cleanup_sandbox struct sandbox sandbox = { 0 };
	cleanup_close int dir = -1;
	int result;

	if (sandbox_load(args->operands.items[0], &sandbox, err) == 0 &&
	    sandbox.engine.kind != ENGINE_NONE)
		return save_in_engine(args, &sandbox, err);
	if ((result = manage_check_exists(args->operands.items[0], err)) < 0 ||
	    (result = template_check_name(name, err)) < 0 ||
	    (output != NULL && (dir = result = open_output(output, &wanted, err)) < 0) ||
	    (result = scratch_make(&scratch, err)) < 0)
		return result;
	scratch_path = path_resolve(scratch.path);
	draft = xprintf("%s/" DRAFT, scratch_path);
	if (mknod(draft, S_IFREG | 0600, 0) < 0)
		return error_errno(err, "cannot write %s", draft);
	if ((result = export_to(args, draft, err)) < 0 ||
	    (result = import_from(draft, name, "saved", err)) < 0)
		return result;
	return output != NULL ? move_archive(scratch.lock, dir, wanted, err) : 0;
}

static int run_load(const struct args *args, struct error *err)
{
	const char *file = args->operands.items[0];
	cleanup_free char *real = NULL;
	cleanup_free char *stem = NULL;
	int result;

	if (access(file, F_OK) < 0)
		return error_errno(err, "cannot read %s", file);
	if ((result = host_path_resolve(file, true, &real, err)) < 0 ||
	    (result = dirs_prepare_state(err)) < 0)
		return result;
	stem = xstrndup(path_last(real), strcspn(path_last(real), "."));
	return import_from(real, args->operands.count > 1 ? args->operands.items[1] : stem,
			   "loaded", err);
}

static int run_ls(const struct args *args, struct error *err)
{
	cleanup_strlist struct strlist ids = { 0 };
	json_auto_t *list = json_array();
	struct table table = { 0 };
	enum format format;
	int result;

	if ((result = output_format(args, &format, err)) < 0 ||
	    (result = template_list(&ids, err)) < 0)
		return result;
	if (format == FORMAT_TABLE)
		table_add(&table, "TEMPLATE", "BASE", "CREATED", NULL);
	strlist_foreach(id, &ids) {
		cleanup_template struct template_info info = { 0 };
		const char *base;

		if (template_load(*id, &info, err) < 0)
			error_print("warning", err);
		if (info.name == NULL)
			continue;
		base = info.over_host ? "host" : "own";
		if (format == FORMAT_JSON)
			json_array_append_new(list, json_pack("{s:s, s:s, s:s, s:s}", "name",
							      info.name, "id", info.id, "base",
							      base, "created_at", info.created_at));
		else if (format == FORMAT_NAMES)
			table_add(&table, info.name, NULL);
		else
			table_add(&table, info.name, base, info.created_at, NULL);
	}
	if (format == FORMAT_JSON)
		output_json(json_incref(list));
	table_print(&table);
	return 0;
}

static int run_rm(const struct args *args, struct error *err)
{
	cleanup_pending struct pending note = { 0 };
	cleanup_close int lock = template_lock(err);
	int result = lock < 0 ? lock : manage_begin(&note, err);

	strlist_foreach(name, &args->operands)
		if (result == 0 && (result = template_remove_name(*name, err)) == 0)
			printf("Template '%s' removed\n", *name);
	if (lock >= 0)
		template_collect();
	return result;
}

const struct command cmd_template_save = {
	.name = "template save",
	.usage = "[-o FILE] [--force] NAME TEMPLATE",
	.summary = "Stop a sandbox, and save its root as a template",
	.details = "Its home and its mounts are left out. A container's root becomes an image in "
		   "its engine.",
	.example = "sbx template save demo tools:v1",
	.flags = (const struct flag[]){ { "output", 'o', "FILE",
					  .help = "Also write it to a tar archive" },
					FLAG_FORCE("Stop it even with open connections"),
					{ 0 } },
	.min_operands = 2,
	.max_operands = 2,
	.takes_sandbox = true,
	.run = run_save,
};

const struct command cmd_template_load = {
	.name = "template load",
	.usage = "PATH [TEMPLATE]",
	.summary = "Store a directory, tar archive or saved image as a template",
	.details = "Its name is that of the file, up to the first period, unless one is given.",
	.example = "sbx template load debian.tar.gz debian",
	.min_operands = 1,
	.max_operands = 2,
	.run = run_load,
};

const struct command cmd_template_ls = {
	.name = "template ls",
	.aliases = "list",
	.usage = "[-q | --json]",
	.summary = "List templates",
	.example = "sbx template ls",
	.flags = (const struct flag[]){ { "quiet", 'q', .help = "Print only the names" },
					FLAGS_FORMAT,
					{ 0 } },
	.run = run_ls,
};

const struct command cmd_template_rm = {
	.name = "template rm",
	.aliases = "remove",
	.usage = "TEMPLATE...",
	.summary = "Remove templates; sandboxes made from one keep working",
	.example = "sbx template rm tools:v1",
	.flags = (const struct flag[]){ FLAG_FORCE("Nothing is asked; accepted for scripts"),
					{ 0 } },
	.min_operands = 1,
	.max_operands = ANY_NUMBER,
	.run = run_rm,
};
