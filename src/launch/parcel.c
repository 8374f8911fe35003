#include "launch/parcel.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/pack.h"
#include "base/path.h"
#include "base/tree.h"
#include "launch/confine.h"
#include "launch/home.h"
#include "launch/mounts.h"
#include "sandbox/furnish.h"
#include "sandbox/guest.h"

#define DELIVERED_MARK "started"

bool parcel_has(const struct step *step)
{
	return path_contains(GUEST_DIR, step->target);
}

static int copy_in(int parcel, const char *source, const char *within, struct error *err)
{
	cleanup_free char *parent_path = path_parent(within);
	cleanup_close int parent = tree_make(parcel, parent_path, true);

	if (parent < 0)
		return error_errno(err, "cannot copy %s", source);
	return pack_copy(AT_FDCWD, source, NULL, NULL, parent, path_last(within), err);
}

/* What the launcher would mount is copied. */
static int carry_out(int parcel, const struct step *step, struct error *err)
{
	struct step alone = *step;

	alone.target += strlen(GUEST_DIR);
	alone.next = NULL;
	if (step->kind == STEP_BIND || step->kind == STEP_COPY)
		return copy_in(parcel, step->source, alone.target, err);
	return mounts_apply(parcel, &alone, err);
}

static int write_environment(int parcel, const struct plan *plan, struct error *err)
{
	cleanup_buffer struct buffer text = { 0 };

	strlist_pack(&plan->env, &text);
	return furnish_file(parcel, "/" GUEST_ENVIRONMENT, text.data, text.size, err);
}

static int write_filter(int parcel, const struct sandbox *sandbox, struct error *err)
{
	cleanup_close int fd =
		openat(parcel, GUEST_FILTER, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);

	return confine_export(sandbox, geteuid() == 0 && sandbox->engine.kind != ENGINE_KUBERNETES,
			      fd, err);
}

static int add_first_home(int parcel, const struct layout *layout, struct error *err)
{
	cleanup_close int home = tree_make(parcel, "/" GUEST_FIRST_HOME, true);

	return home < 0 ? error_errno(err, "cannot make the sandbox's home")
			: home_copy_dotfiles(layout, home, err);
}

int parcel_make(const struct layout *layout, const struct plan *plan, struct error *err)
{
	const struct sandbox *sandbox = layout->sandbox;
	cleanup_free char *path = sandbox_path(sandbox->name, PARCEL_DIR);
	cleanup_close int parcel = -1;
	int result = tree_remove(AT_FDCWD, path, err);

	if (result < 0)
		return result;
	if (mkdir(path, 0755) < 0 || (parcel = open(path, O_PATH | O_CLOEXEC)) < 0)
		return error_errno(err, "cannot make %s", path);
	for (const struct step *step = plan->steps; step != NULL; step = step->next)
		if (parcel_has(step) && (result = carry_out(parcel, step, err)) < 0)
			return result;
	if ((result = write_environment(parcel, plan, err)) < 0 ||
	    (result = write_filter(parcel, sandbox, err)) < 0)
		return result;
	return parcel_is_first(sandbox->name) ? add_first_home(parcel, layout, err) : 0;
}

char *parcel_add(const char *name, const char *file, const char *text, size_t size,
		 struct error *err)
{
	cleanup_free char *path = sandbox_path(name, PARCEL_DIR);
	cleanup_close int parcel = open(path, O_PATH | O_CLOEXEC);

	return furnish_file(parcel, file, text, size, err) < 0 ? NULL : xprintf("%s%s", path, file);
}

bool parcel_is_first(const char *name)
{
	cleanup_free char *path = sandbox_path(name, DELIVERED_MARK);

	return access(path, F_OK) < 0;
}

int parcel_mark_delivered(const char *name, struct error *err)
{
	cleanup_free char *path = sandbox_path(name, DELIVERED_MARK);

	return file_replace(path, "", 0, err);
}
