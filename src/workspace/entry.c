#include "workspace/entry.h"

#include <limits.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/path.h"
#include "base/tree.h"

#define READ_FLAGS (O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)
#define BLOCK_SIZE (32 * KIB)

int entry_open_parent(int root, const char *path, bool make)
{
	cleanup_free char *parent = path_parent(path);
	int fd = tree_open(root, parent, O_PATH | O_DIRECTORY);

	return fd < 0 && errno == ENOENT && make ? tree_make(root, parent, true) : fd;
}

int entry_find(int root, const char *path, struct entry *entry, struct error *err)
{
	cleanup_close int fd = tree_open(root, path, O_PATH | O_NOFOLLOW);

	*entry = (struct entry){ root, path };
	if (fd < 0 && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP))
		return 0;
	if (fd < 0 || fstat(fd, &entry->status) < 0)
		return error_errno(err, "cannot read %s", path);
	entry->exists = S_ISREG(entry->status.st_mode) || S_ISLNK(entry->status.st_mode);
	return 0;
}

static int open_contents(const struct entry *entry)
{
	return tree_open(entry->root, entry->path,
			 S_ISLNK(entry->status.st_mode) ? O_PATH | O_NOFOLLOW : READ_FLAGS);
}

int entry_equal(const struct entry *a, const struct entry *b, mode_t mode_bits, struct error *err)
{
	cleanup_close int first = -1;
	cleanup_close int second = -1;
	char blocks[2][BLOCK_SIZE];
	bool is_link = S_ISLNK(a->status.st_mode);
	ssize_t counts[2];

	if (!a->exists || !b->exists)
		return a->exists == b->exists;
	if (((a->status.st_mode ^ b->status.st_mode) & (S_IFMT | mode_bits)) != 0 ||
	    a->status.st_size != b->status.st_size)
		return 0;
	if ((first = open_contents(a)) < 0 || (second = open_contents(b)) < 0)
		return error_errno(err, "cannot read %s", a->path);
	do {
		for (int i = 0; i < 2; i++) {
			int fd = i == 0 ? first : second;

			counts[i] = is_link ? readlinkat(fd, "", blocks[i], BLOCK_SIZE)
					    : read(fd, blocks[i], BLOCK_SIZE);
			if (counts[i] < 0)
				return error_errno(err, "cannot read %s", a->path);
		}
		if (counts[0] != counts[1] || memcmp(blocks[0], blocks[1], (size_t)counts[0]) != 0)
			return 0;
	} while (!is_link && counts[0] > 0);
	return 1;
}

/* copy_file_range() makes reflinks, but works only within one file system. */
static int copy_contents(int from, int to, off_t size)
{
	while (size > 0) {
		ssize_t count = copy_file_range(from, NULL, to, NULL, (size_t)size, 0);

		if (count < 0)
			count = sendfile(to, from, NULL, (size_t)size);
		if (count <= 0)
			return (int)count;
		size -= count;
	}
	return 0;
}

int entry_copy_at(int from_dir, const char *from, struct stat *status, int to_dir, const char *to)
{
	cleanup_close int source = -1;
	cleanup_close int copy = -1;
	char target[PATH_MAX];
	ssize_t length;

	if (S_ISLNK(status->st_mode)) {
		if (fstatat(from_dir, from, status, AT_SYMLINK_NOFOLLOW) < 0 ||
		    (length = readlinkat(from_dir, from, target, sizeof(target) - 1)) < 0)
			return -1;
		target[length] = '\0';
		return symlinkat(target, to_dir, to);
	}
	if ((source = openat(from_dir, from, READ_FLAGS)) < 0 || fstat(source, status) < 0)
		return -1;
	errno = EINVAL;
	if (!S_ISREG(status->st_mode) ||
	    (copy = openat(to_dir, to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) < 0 ||
	    copy_contents(source, copy, status->st_size) < 0 ||
	    fchmod(copy, status->st_mode & 0777) < 0)
		return -1;
	return futimens(copy, (struct timespec[]){ status->st_atim, status->st_mtim });
}

int entry_copy(const struct entry *entry, int to_root, const char *to)
{
	cleanup_close int from_dir = entry_open_parent(entry->root, entry->path, false);
	cleanup_close int to_dir = from_dir < 0 ? -1 : entry_open_parent(to_root, to, true);
	struct stat status = entry->status;

	return to_dir < 0 ? -1
			  : entry_copy_at(from_dir, path_last(entry->path), &status, to_dir,
					  path_last(to));
}
