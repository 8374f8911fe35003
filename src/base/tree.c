#include "base/tree.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/walk.h"

/* A directory's mode can forbid its owner to read, empty or move it. */
static int unlock(int parent, const char *name)
{
	struct stat status;

	if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return -1;
	return (status.st_mode & S_IRWXU) == S_IRWXU
		       ? 0
		       : fchmodat(parent, name, S_IRWXU, AT_SYMLINK_NOFOLLOW);
}

/* Moves a directory up into `top`, under a name that is free there. */
static int hoist(int parent, const char *name, int top, unsigned long *serial)
{
	char free_name[32];
	int result;

	do {
		snprintf(free_name, sizeof(free_name), "%lu", (*serial)++);
		result = renameat2(parent, name, top, free_name, RENAME_NOREPLACE);
	} while (result < 0 && errno == EEXIST);
	return result;
}

/* Removes an entry. What lies too deep is hoisted, so depth costs no stack or descriptors. */
static int remove_entry(int parent, const char *name, int depth, int top, unsigned long *serial)
{
	enum {
		DEEPEST = 32
	};
	cleanup_closedir DIR *dir = NULL;
	const struct dirent *entry;

	if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
		return 0;
	if (errno != EISDIR || unlock(parent, name) < 0)
		return errno == ENOENT ? 0 : -errno;
	if (depth == DEEPEST)
		return hoist(parent, name, top, serial) < 0 ? -errno : 0;
	dir = fdopendir(openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
	if (dir == NULL)
		return -errno;
	if (depth == 0)
		top = dirfd(dir);
	for (;;) {
		unsigned long hoisted_before = *serial;

		while ((entry = file_next_entry(dir)) != NULL) {
			int result =
				remove_entry(dirfd(dir), entry->d_name, depth + 1, top, serial);

			if (result < 0)
				return result;
		}
		if (depth > 0 || *serial == hoisted_before)
			break;
		rewinddir(dir);
	}
	return unlinkat(parent, name, AT_REMOVEDIR) < 0 && errno != ENOENT ? -errno : 0;
}

int tree_remove(int parent, const char *path, struct error *err)
{
	unsigned long serial = 0;
	int result = remove_entry(parent, path, 0, -1, &serial);

	if (result < 0)
		return error_set(err, -result, "cannot remove %s: %s", path, strerror(-result));
	return 0;
}

static int open_resolving(int root, const char *path, int flags, uint64_t resolve)
{
	struct open_how how = { .flags = (unsigned)(flags | O_CLOEXEC),
				.resolve = RESOLVE_IN_ROOT | resolve };
	int fd;

	/* The kernel gives up if anything on the machine was renamed or mounted meanwhile. */
	do
		fd = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
	while (fd < 0 && errno == EAGAIN);
	return fd;
}

int tree_open(int root, const char *path, int flags)
{
	return open_resolving(root, path, flags, RESOLVE_NO_SYMLINKS);
}

int tree_open_following(int root, const char *path, int flags)
{
	return root == TREE_OWN_ROOT ? open(path, flags | O_CLOEXEC)
				     : open_resolving(root, path, flags, RESOLVE_NO_MAGICLINKS);
}

int tree_open_host(const char *path, int flags)
{
	cleanup_close int host = open("/", O_PATH | O_CLOEXEC);

	return tree_open(host, path, flags);
}

int tree_make_following(int root, const char *path)
{
	int fd = tree_open_following(root, path, O_RDONLY | O_DIRECTORY);
	cleanup_free char *parent_path = fd < 0 && errno == ENOENT ? path_parent(path) : NULL;
	cleanup_close int parent = -1;

	if (parent_path == NULL || streq(parent_path, path))
		return fd;
	parent = tree_make_following(root, parent_path);
	if (parent < 0 || mkdirat(parent, path_last(path), 0755) < 0)
		return -1;
	return tree_open_following(root, path, O_RDONLY | O_DIRECTORY);
}

int tree_make(int root, const char *path, bool is_directory)
{
	cleanup_strlist struct strlist parts = { 0 };
	cleanup_close int at = tree_open(root, "/", O_PATH);

	strlist_split(&parts, path, "/");
	for (size_t i = 0; i < parts.count && at >= 0; i++) {
		cleanup_close int parent = take_fd(&at);
		bool wants_directory = is_directory || i + 1 < parts.count;

		at = tree_open(parent, parts.items[i], O_PATH);
		if (at >= 0 || errno != ENOENT)
			continue;
		if ((wants_directory ? mkdirat(parent, parts.items[i], 0755)
				     : mknodat(parent, parts.items[i], S_IFREG | 0644, 0)) == 0)
			at = tree_open(parent, parts.items[i], O_PATH);
	}
	return take_fd(&at);
}

static int give_entry(const struct walk_entry *entry, void *context, struct error *err)
{
	const uid_t *id = context;

	if (fchownat(entry->parent, entry->name, *id, *id, AT_SYMLINK_NOFOLLOW) < 0)
		return error_errno(err, "cannot set the owner of %s", entry->name);
	return 0;
}

int tree_give(const char *path, uid_t id, struct error *err)
{
	return walk(AT_FDCWD, path, &(struct walker){ .visit = give_entry, .context = &id }, err);
}

static int measure_entry(const struct walk_entry *entry, void *context, struct error *err)
{
	uint64_t *total = context;
	struct stat status;

	(void)err;
	if (fstatat(entry->parent, entry->name, &status, AT_SYMLINK_NOFOLLOW) == 0)
		*total += (uint64_t)status.st_blocks * 512 /
			  (S_ISDIR(status.st_mode) || status.st_nlink == 0 ? 1 : status.st_nlink);
	return entry->fd < 0 ? WALK_SKIP : 0;
}

uint64_t tree_size(const char *path)
{
	uint64_t total = 0;
	struct error ignored;

	walk(AT_FDCWD, path, &(struct walker){ .visit = measure_entry, .context = &total },
	     &ignored);
	return total;
}
