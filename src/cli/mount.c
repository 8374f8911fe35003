#include "policy/mount.h"

#include <stdio.h>

#include "base/path.h"
#include "base/text.h"
#include "cli/manage.h"
#include "cli/recipe.h"
#include "config/invocation.h"
#include "engine/container.h"
#include "sandbox/lifecycle.h"
#include "workspace/private.h"

/* `source` is NULL to unmount. A stopped sandbox needs only its record changed. */
static int change_running(const struct sandbox *sandbox, const char *how, const char *source,
			  const char *target, struct error *err)
{
	cleanup_invocation struct invocation launcher = invocation_of("sbx-launch");

	if (sandbox_init_pid(sandbox->name) == 0)
		return 0;
	/* Masks, Landlock's rules and an engine's mounts are laid down only at a start. */
	if (sandbox->strict || sandbox->hidden.count > 0 ||
	    (sandbox->engine.kind != ENGINE_NONE && !container_can_enter(&sandbox->engine)))
		return error_remedy(
			err,
			error_set(err, EBUSY,
				  "with --strict, --hide, or a container that sbx cannot enter, "
				  "mounts change only while the sandbox is stopped"),
			"first run: sbx stop %s", sandbox->name);
	strlist_add(&launcher.argv, sandbox->name);
	strlist_add(&launcher.argv, how);
	if (source != NULL)
		strlist_add(&launcher.argv, source);
	strlist_add(&launcher.argv, target);
	return invocation_run_detached(&launcher, NULL, err);
}

static void report(const char *done, const char *target)
{
	cleanup_free char *printable = text_printable(target);

	printf("%s %s\n", done, printable);
}

static int mount_one(struct sandbox *sandbox, const char *spec, struct error *err)
{
	const struct workspace *added;
	struct error ignored;
	int result = recipe_add_mount(sandbox, spec, err);

	if (result < 0)
		return result;
	if (sandbox->copy_dir != NULL && (result = private_check_mounts(sandbox, err)) < 0)
		return result;
	added = &sandbox->workspaces[sandbox->workspace_count - 1];
	for (const struct workspace *other = sandbox->workspaces;
	     other < added && sandbox_init_pid(sandbox->name) != 0; other++)
		if (path_contains(added->target, other->target))
			return error_remedy(err,
					    error_set(err, EBUSY,
						      "that would cover the mount at %s",
						      other->target),
					    "first run: sbx stop %s", sandbox->name);
	if ((result = change_running(sandbox, added->read_only ? "ro" : "rw", added->source,
				     added->target, err)) < 0)
		return result;
	if ((result = sandbox_save(sandbox, NULL, err)) < 0)
		change_running(sandbox, "umount", NULL, added->target, &ignored);
	else
		report("Mounted", added->target);
	return result;
}

static int unmount_one(struct sandbox *sandbox, const char *text, struct error *err)
{
	struct mount_spec spec = mount_parse(text);
	cleanup_free char *typed = spec.source;
	cleanup_free char *target = spec.target != NULL ? spec.target : path_normalise(typed);
	cleanup_free char *source = path_resolve(typed);
	int result;

	for (size_t i = 0; i < sandbox->workspace_count; i++) {
		const struct workspace *mount = &sandbox->workspaces[i];

		if (!streq(mount->target, target) &&
		    (spec.target != NULL || !streq(mount->source, source)))
			continue;
		if (streq(mount->target, sandbox->workdir) || (i == 0 && sandbox->copy_dir != NULL))
			return error_remedy(err,
					    error_set(err, EBUSY,
						      "%s is the sandbox's first workspace",
						      mount->target),
					    "create another sandbox instead");
		if ((result = change_running(sandbox, "umount", NULL, mount->target, err)) < 0)
			return result;
		report("Unmounted", mount->target);
		sandbox_remove_workspace(sandbox, i);
		return sandbox_save(sandbox, NULL, err);
	}
	return error_remedy(err, error_set(err, ENOENT, "%s is not mounted", text),
			    "see: sbx inspect %s", sandbox->name);
}

static int for_each(const struct args *args,
		    int (*action)(struct sandbox *, const char *, struct error *),
		    struct error *err)
{
	cleanup_sandbox struct sandbox sandbox = { 0 };
	cleanup_close int lock = manage_edit(args->operands.items[0], &sandbox, err);
	int result = lock < 0 ? lock : 0;

	for (size_t i = 1; i < args->operands.count && result == 0; i++)
		result = action(&sandbox, args->operands.items[i], err);
	return result;
}

static int run_mount(const struct args *args, struct error *err)
{
	return for_each(args, mount_one, err);
}

static int run_umount(const struct args *args, struct error *err)
{
	return for_each(args, unmount_one, err);
}

const struct command cmd_mount = {
	.name = "mount",
	.usage = "NAME PATH[:TARGET][:ro]...",
	.summary = "Add a host folder to a sandbox, at once and for later starts",
	.example = "sbx mount demo ~/data:/data:ro",
	.min_operands = 2,
	.max_operands = ANY_NUMBER,
	.takes_sandbox = true,
	.run = run_mount,
};

const struct command cmd_umount = {
	.name = "umount",
	.aliases = "unmount",
	.usage = "NAME (PATH | TARGET)...",
	.summary = "Take a host folder out of a sandbox",
	.details = "A program that is running can have kept its own copy of a mount. Stop the "
		   "sandbox to be sure.",
	.example = "sbx umount demo /data",
	.min_operands = 2,
	.max_operands = ANY_NUMBER,
	.takes_sandbox = true,
	.run = run_umount,
};
