#include "base/file.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "base/pending.h"

int file_read(const char *path, size_t limit, struct buffer *contents, struct error *err)
{
	cleanup_close int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	return fd < 0 ? error_errno(err, "cannot read %s", path)
		      : file_read_fd(fd, path, limit, contents, err);
}

int file_read_fd(int fd, const char *path, size_t limit, struct buffer *contents, struct error *err)
{
	while (contents->size <= limit) {
		ssize_t got = read(fd, buffer_reserve(contents, 4 * KIB), 4 * KIB);

		if (got < 0)
			return error_errno(err, "cannot read %s", path);
		buffer_commit(contents, (size_t)got);
		if (got == 0)
			return 0;
	}
	return error_set(err, EFBIG, "%s is larger than the limit of %zu bytes", path, limit);
}

int file_read_optional(const char *path, size_t limit, struct buffer *contents, struct error *err)
{
	int result = file_read(path, limit, contents, err);

	return result == -ENOENT ? 0 : result;
}

static bool file_holds(const char *path, const void *data, size_t size)
{
	cleanup_buffer struct buffer contents = { 0 };
	struct error ignored;

	return file_read(path, size, &contents, &ignored) == 0 && contents.size == size &&
	       (size == 0 || memcmp(contents.data, data, size) == 0);
}

static int copy_owner_and_mode(const char *path, int fd)
{
	struct stat old;

	if (stat(path, &old) < 0)
		return 0;
	/* Only root may give a file away, and only root's edits would otherwise take one over. */
	if (fchown(fd, old.st_uid, old.st_gid) < 0 && geteuid() == 0)
		return -1;
	return fchmod(fd, old.st_mode & ALLPERMS);
}

int file_replace(const char *path, const void *data, size_t size, struct error *err)
{
	cleanup_free char *target = NULL;
	cleanup_free char *parent = NULL;
	cleanup_free char *draft = NULL;
	cleanup_pending struct pending note = { 0 };
	cleanup_close int fd = -1;
	cleanup_close int dir = -1;

	if (file_holds(path, data, size))
		return 0;
	target = path_resolve(path);
	parent = path_parent(target);
	draft = xprintf("%s/.sbx-%08x%08x", parent, arc4random(), arc4random());
	pending_add_draft(&note, draft);
	if ((dir = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 ||
	    (fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) < 0)
		return error_errno(err, "cannot write %s", path);
	if (copy_owner_and_mode(target, fd) < 0 || fd_write_all(fd, data, size) < 0 ||
	    fsync(fd) < 0 || rename(draft, target) < 0) {
		int result = error_errno(err, "cannot write %s", path);

		unlink(draft);
		return result;
	}
	return fsync(dir) < 0 ? error_errno(err, "cannot save %s", path) : 0;
}

int file_write(const char *path, const char *text, struct error *err)
{
	cleanup_close int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	if (fd < 0 || fd_write_all(fd, text, strlen(text)) < 0)
		return error_errno(err, "cannot write %s", path);
	return 0;
}

int file_make_dirs(const char *path, struct error *err)
{
	cleanup_free char *parent = path_parent(path);

	if (mkdir(path, 0700) == 0 || errno == EEXIST)
		return 0;
	if (errno == ENOENT && !streq(parent, path)) {
		int result = file_make_dirs(parent, err);

		if (result < 0 || mkdir(path, 0700) == 0 || errno == EEXIST)
			return result;
	}
	return error_errno(err, "cannot make the directory %s", path);
}

const struct dirent *file_next_entry(DIR *dir)
{
	const struct dirent *entry;

	do
		entry = readdir(dir);
	while (entry != NULL && (streq(entry->d_name, ".") || streq(entry->d_name, "..")));
	return entry;
}

int file_list(const char *path, struct strlist *names, struct error *err)
{
	cleanup_closedir DIR *dir = opendir(path);
	const struct dirent *entry;

	if (dir == NULL)
		return errno == ENOENT ? 0 : error_errno(err, "cannot list %s", path);
	while ((entry = file_next_entry(dir)) != NULL)
		strlist_add(names, entry->d_name);
	strlist_sort(names);
	return 0;
}

char *file_identity(int dir, const char *path)
{
	struct statx status = { 0 };

	if (statx(dir, path, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH, STATX_INO | STATX_BTIME,
		  &status) < 0)
		return NULL;
	return xprintf("%llu %lld.%u", status.stx_ino, status.stx_btime.tv_sec,
		       status.stx_btime.tv_nsec);
}

int file_give(int dir, const char *path, const struct stat *owner)
{
	if (geteuid() != 0)
		return 0;
	return fchownat(dir, path, owner->st_uid, owner->st_gid,
			AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH);
}

int fd_holding(const void *data, size_t size)
{
	cleanup_close int fd = memfd_create("input", MFD_CLOEXEC);

	if (fd < 0 || fd_write_all(fd, data, size) < 0 || lseek(fd, 0, SEEK_SET) < 0)
		return -1;
	return take_fd(&fd);
}

int fd_write_all(int fd, const void *data, size_t size)
{
	const char *next = data;

	while (size > 0) {
		ssize_t written = write(fd, next, size);

		if (written >= 0) {
			next += written;
			size -= (size_t)written;
		} else if (errno == EAGAIN) {
			/* A terminal whose other side is gone stays full for ever. */
			if ((fd_wait(fd, POLLOUT, -1) & (POLLOUT | POLLERR)) == 0)
				return -(errno = EPIPE);
		} else if (errno != EINTR) {
			return -errno;
		}
	}
	return 0;
}

int fd_wait(int fd, int events, int timeout_ms)
{
	struct pollfd watched = { .fd = fd, .events = (short)events };

	return TEMP_FAILURE_RETRY(poll(&watched, 1, timeout_ms)) > 0 ? watched.revents : 0;
}
