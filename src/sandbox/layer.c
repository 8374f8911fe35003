#include "sandbox/layer.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/path.h"
#include "sandbox/owner.h"
#include "sandbox/record.h"
#include "sandbox/scratch.h"

/* In a layer's file name % stands for /, so a real % is written ^p, and a real ^ is ^^. */
static char *file_from_target(const char *target)
{
	struct buffer file = { 0 };

	for (const char *at = target; *at != '\0'; at++)
		if (*at == '%' || *at == '^')
			buffer_add_string(&file, *at == '%' ? "^p" : "^^");
		else
			buffer_add(&file, *at == '/' ? "%" : at, 1);
	return buffer_take(&file);
}

static char *target_from_file(const char *file)
{
	struct buffer target = { 0 };

	for (const char *at = file; *at != '\0'; at++)
		if (*at == '^' && (at[1] == 'p' || at[1] == '^'))
			buffer_add_string(&target, *++at == 'p' ? "%" : "^");
		else
			buffer_add(&target, *at == '%' ? "/" : at, 1);
	return buffer_take(&target);
}

char *layer_path(const char *name, const char *target)
{
	cleanup_free char *file = file_from_target(target);
	cleanup_free char *within = xprintf(SANDBOX_LAYERS "/%s", file);

	return sandbox_path(name, within);
}

int layer_fill(const char *path, struct error *err)
{
	cleanup_close int dir = open(path, O_PATH | O_CLOEXEC);

	if (mkdirat(dir, "upper", 0755) < 0 || mkdirat(dir, "work", 0700) < 0)
		return error_errno(err, "cannot make a layer in %s", path);
	return owner_give(path, err);
}

int layer_prepare(const char *name, const char *target, struct error *err)
{
	cleanup_free char *path = layer_path(name, target);
	cleanup_free char *parent = path_parent(path);
	cleanup_scratch struct scratch draft = SCRATCH_NONE;
	int result;

	if (access(path, F_OK) == 0)
		return 0;
	if ((result = file_make_dirs(parent, err)) < 0 || (result = scratch_make(&draft, err)) < 0)
		return result;
	result = layer_fill(draft.path, err);
	return result < 0 ? result : scratch_commit(&draft, path, err);
}

int layer_list(const char *name, struct strlist *targets, struct error *err)
{
	cleanup_free char *dir = sandbox_path(name, SANDBOX_LAYERS);
	cleanup_strlist struct strlist files = { 0 };
	int result = file_list(dir, &files, err);

	strlist_foreach(file, &files)
		strlist_take(targets, target_from_file(*file));
	return result;
}

bool layer_is_opaque(int dir)
{
	char mark;

	return fgetxattr(dir, LAYER_OPAQUE_ATTRIBUTE, &mark, 1) == 1 && mark == 'y';
}
