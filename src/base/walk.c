#include "base/walk.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"

static int walk_entry(struct walk_entry *entry, int depth, const struct walker *walker,
		      struct error *err);

static int walk_contents(DIR *dir, const char *path, int depth, const struct walker *walker,
			 struct error *err)
{
	const struct dirent *found;

	for (errno = 0; (found = file_next_entry(dir)) != NULL; errno = 0) {
		cleanup_free char *child_path =
			xprintf("%s%s%s", path, path[0] != '\0' ? "/" : "", found->d_name);
		struct walk_entry child = { dirfd(dir), found->d_name, child_path, found->d_type,
					    found->d_ino };
		int result = walk_entry(&child, depth + 1, walker, err);

		if (result < 0)
			return result;
	}
	if (errno != 0)
		return error_errno(err, "cannot list %s", path);
	return walker->leave != NULL ? walker->leave(walker->context, err) : 0;
}

static int walk_entry(struct walk_entry *entry, int depth, const struct walker *walker,
		      struct error *err)
{
	const char *shown = depth == 0 ? entry->name : entry->path;
	cleanup_closedir DIR *dir = NULL;
	struct stat status;
	int result;

	if (entry->type == DT_UNKNOWN) {
		if (fstatat(entry->parent, entry->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
			return error_errno(err, "cannot read %s", shown);
		entry->type = (unsigned char)IFTODT(status.st_mode);
		entry->inode = status.st_ino;
	}
	entry->fd = -1;
	if (entry->type == DT_DIR) {
		errno = ENAMETOOLONG;
		if (depth < WALK_MAX_DEPTH)
			entry->fd = openat(entry->parent, entry->name,
					   O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
		entry->open_error = entry->fd < 0 ? errno : 0;
		dir = entry->fd < 0 ? NULL : fdopendir(entry->fd);
	}
	result = walker->visit(entry, walker->context, err);
	if (result != 0 || entry->type != DT_DIR)
		return result < 0 ? result : 0;
	if (depth == WALK_MAX_DEPTH)
		return error_set(err, ELOOP, "directories are nested more than %d deep at %s",
				 WALK_MAX_DEPTH, shown);
	if (dir == NULL)
		return error_set(err, entry->open_error, "cannot read %s: %s", shown,
				 strerror(entry->open_error));
	return walk_contents(dir, entry->path, depth, walker, err);
}

int walk(int parent, const char *name, const struct walker *walker, struct error *err)
{
	struct walk_entry top = { parent, name, "", DT_UNKNOWN };

	return walk_entry(&top, 0, walker, err);
}
