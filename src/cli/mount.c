#include "cli/mount.h"

#include <limits.h>
#include <mntent.h>
#include <stdio.h>

#include "base/path.h"
#include "base/text.h"
#include "cli/manage.h"
#include "cli/recipe.h"
#include "config/invocation.h"
#include "engine/container.h"
#include "policy/mount.h"
#include "sandbox/lifecycle.h"
#include "workspace/private.h"

/* The texts of a note. */
enum {
	NOTED_NAME,
	NOTED_INIT,
	NOTED_OTHERS, /* How many mounts the target has without this one. */
	NOTED_SOURCE,
	NOTED_TARGET,
	NOTED_HOW,
	NOTED_COUNT,
};

static int count_mounts(pid_t init, const char *target, struct error *err)
{
	cleanup_free char *path = xprintf("/proc/%d/mounts", init);
	FILE *table = setmntent(path, "re");
	char strings[4 * PATH_MAX];
	struct mntent mount;
	int count = 0;

	if (table == NULL)
		return error_errno(err, "cannot read %s", path);
	while (getmntent_r(table, &mount, strings, sizeof(strings)) != NULL)
		count += streq(mount.mnt_dir, target);
	endmntent(table);
	return count;
}

/* A running sandbox and its record change one after the other. */
static int note_change(struct pending *note, const char *name, const struct workspace *mount,
		       bool is_mounted, struct error *err)
{
	pid_t init = sandbox_init_pid(name);
	cleanup_free char *pid = xprintf("%d", init);
	cleanup_free char *others = NULL;
	int result = init != 0 ? count_mounts(init, mount->target, err) : 0;

	if (result < 0 || init == 0)
		return result;
	others = xprintf("%d", result - is_mounted);
	if ((result = pending_begin(note, PENDING_MOUNT, err)) < 0)
		return result;
	return pending_add(note, err, name, pid, others, mount->source, mount->target,
			   mount->read_only ? "ro" : "rw", NULL);
}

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
	cleanup_pending struct pending note = { 0 };
	const struct workspace *added;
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
	if ((result = note_change(&note, sandbox->name, added, false, err)) < 0)
		return result;
	if ((result = change_running(sandbox, added->read_only ? "ro" : "rw", added->source,
				     added->target, err)) < 0 ||
	    (result = sandbox_save(sandbox, NULL, err)) < 0) {
		pending_leave(&note);
		return result;
	}
	pending_end(&note);
	report("Mounted", added->target);
	return 0;
}

static int take_out(struct sandbox *sandbox, size_t index, struct error *err)
{
	cleanup_pending struct pending note = { 0 };
	cleanup_free char *target = xstrdup(sandbox->workspaces[index].target);
	int result = note_change(&note, sandbox->name, &sandbox->workspaces[index], true, err);

	if (result < 0 || (result = change_running(sandbox, "umount", NULL, target, err)) == -EBUSY)
		return result;
	sandbox_remove_workspace(sandbox, index);
	if (result < 0 || (result = sandbox_save(sandbox, NULL, err)) < 0)
		pending_leave(&note);
	else
		report("Unmounted", target);
	return result;
}

/* Whichever way it was going, the mount goes. One that is in use by now stays, and is recorded. */
int mount_recover(const struct strlist *texts, struct error *err)
{
	cleanup_sandbox struct sandbox sandbox = { 0 };
	char *const *noted = texts->items;
	cleanup_close int lock = -1;
	size_t index = 0;
	pid_t init;
	int result;

	if (texts->count < NOTED_COUNT ||
	    (init = sandbox_init_pid(noted[NOTED_NAME])) != strtol(noted[NOTED_INIT], NULL, 10))
		return 0;
	if ((lock = manage_edit(noted[NOTED_NAME], &sandbox, err)) < 0)
		return lock;
	while (index < sandbox.workspace_count &&
	       !streq(sandbox.workspaces[index].target, noted[NOTED_TARGET]))
		index++;
	if (index == sandbox.workspace_count)
		sandbox_add_workspace(&sandbox, noted[NOTED_SOURCE], noted[NOTED_TARGET],
				      streq(noted[NOTED_HOW], "ro"));
	if ((result = count_mounts(init, noted[NOTED_TARGET], err)) < 0)
		return result;
	if (result > strtol(noted[NOTED_OTHERS], NULL, 10) &&
	    ((result = sandbox_save(&sandbox, NULL, err)) < 0 ||
	     (result = change_running(&sandbox, "umount", NULL, noted[NOTED_TARGET], err)) < 0))
		return result == -EBUSY ? 0 : result;
	sandbox_remove_workspace(&sandbox, index);
	return sandbox_save(&sandbox, NULL, err);
}

static int unmount_one(struct sandbox *sandbox, const char *text, struct error *err)
{
	struct mount_spec spec = mount_parse(text);
	cleanup_free char *typed = spec.source;
	cleanup_free char *target = spec.target != NULL ? spec.target : path_normalise(typed);
	cleanup_free char *source = path_resolve(typed);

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
		return take_out(sandbox, i, err);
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
