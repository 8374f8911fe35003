#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/pack.h"
#include "base/pending.h"

#define READ_SIZE (256 * KIB)
#define KEPT_MODE (ACCESSPERMS | S_ISVTX)

struct unpacker {
	int stream;
	int top; /* The top directory, where hard links start. */
	char *buffered;
	size_t start, end;
	struct pending drafts;
};

struct entry {
	struct pack_header header;
	int parent;
	const char *name;
	struct timespec times[2];
};

static int broken_stream(struct error *err)
{
	return error_set(err, EBADMSG, "the stream of files was cut short, or is malformed");
}

/* Takes up to `size` bytes, which stay valid until the next call. Returns their count, or 0. */
static size_t take(struct unpacker *unpacker, size_t size, const char **data)
{
	if (unpacker->start == unpacker->end) {
		ssize_t got = read(unpacker->stream, unpacker->buffered, READ_SIZE);

		unpacker->start = 0;
		unpacker->end = got > 0 ? (size_t)got : 0;
	}
	size = size_min(size, unpacker->end - unpacker->start);
	*data = unpacker->buffered + unpacker->start;
	unpacker->start += size;
	return size;
}

static bool take_exactly(struct unpacker *unpacker, void *into, size_t size)
{
	const char *data;

	for (size_t got; size > 0; size -= got) {
		if ((got = take(unpacker, size, &data)) == 0)
			return false;
		into = mempcpy(into, data, got);
	}
	return true;
}

static bool take_text(struct unpacker *unpacker, char *text, size_t room, uint64_t length)
{
	if (length >= room || !take_exactly(unpacker, text, length))
		return false;
	text[length] = '\0';
	return strlen(text) == length;
}

static int write_contents(struct unpacker *unpacker, const struct entry *entry, int fd,
			  struct error *err)
{
	const char *data;

	for (size_t left = entry->header.size, got; left > 0; left -= got) {
		/* The rest of a large file moves from the pipe to the page cache with one copy. */
		if (unpacker->start == unpacker->end && left >= READ_SIZE) {
			ssize_t moved = splice(unpacker->stream, NULL, fd, NULL, left, 0);

			if (moved > 0) {
				got = (size_t)moved;
				continue;
			}
		}
		if ((got = take(unpacker, left, &data)) == 0)
			return broken_stream(err);
		if (fd_write_all(fd, data, got) < 0)
			return error_errno(err, "cannot write %s", entry->name);
	}
	return futimens(fd, entry->times) < 0 ? error_errno(err, "cannot write %s", entry->name)
					      : 0;
}

/* A step at a time, since a strict sandbox may have no openat2(). */
static int link_to(int top, const char *path, int parent, const char *name)
{
	cleanup_strlist struct strlist parts = { 0 };
	cleanup_close int dir = fcntl(top, F_DUPFD_CLOEXEC, 0);

	strlist_split(&parts, path, "/");
	if (parts.count == 0 || strlist_contains(&parts, "..")) {
		errno = EBADMSG;
		return -1;
	}
	for (size_t i = 0; i + 1 < parts.count; i++) {
		cleanup_close int outer = dir;

		dir = openat(outer, parts.items[i], O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	}
	return linkat(dir, parts.items[parts.count - 1], parent, name, 0);
}

/* Fails with EEXIST if the name is taken. A file is left open in *fd. */
static int create(const struct unpacker *unpacker, const struct entry *entry, const char *name,
		  const char *target, int *fd)
{
	if (entry->header.kind == PACK_SYMLINK)
		return symlinkat(target, entry->parent, name);
	if (entry->header.kind == PACK_HARDLINK)
		return link_to(unpacker->top, target, entry->parent, name);
	*fd = openat(entry->parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
		     entry->header.mode & KEPT_MODE);
	return *fd;
}

static bool is_special(const struct entry *entry)
{
	struct stat status;

	return fstatat(entry->parent, entry->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	       !S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode) && !S_ISDIR(status.st_mode);
}

static void note_draft(struct unpacker *unpacker, int parent, const char *name)
{
	cleanup_free char *link = xprintf("/proc/self/fd/%d", parent);
	cleanup_free char *path = NULL;
	char dir[PATH_MAX] = "";

	if (readlink(link, dir, sizeof(dir) - 1) > 0)
		pending_add_draft(&unpacker->drafts, path = xprintf("%s/%s", dir, name));
}

static int unpack_leaf(struct unpacker *unpacker, const struct entry *entry, struct error *err)
{
	char target[PATH_MAX] = "", draft[32];
	const char *made = entry->name;
	cleanup_close int fd = -1;
	int result;

	if (entry->header.kind != PACK_FILE &&
	    !take_text(unpacker, target, sizeof(target), entry->header.size))
		return broken_stream(err);
	while (create(unpacker, entry, made, target, &fd) < 0) {
		if (errno != EEXIST)
			return error_errno(err, "cannot create %s", entry->name);
		if (is_special(entry))
			return error_set(
				err, EINVAL,
				"cannot replace %s, which is not a file, link or directory",
				entry->name);
		snprintf(draft, sizeof(draft), ".sbx-%08x", arc4random());
		note_draft(unpacker, entry->parent, made = draft);
	}
	result = fd >= 0 ? write_contents(unpacker, entry, fd, err) : 0;
	if (result == 0 && made == draft &&
	    renameat(entry->parent, draft, entry->parent, entry->name) < 0)
		result = error_errno(err, "cannot replace %s", entry->name);
	/* Renaming one link onto another of the same file leaves both. */
	if (result < 0 || made == draft)
		unlinkat(entry->parent, made, 0);
	return result;
}

static int unpack_entry(struct unpacker *unpacker, int parent, const char *top_name, int depth,
			struct error *err);

static int unpack_directory(struct unpacker *unpacker, const struct entry *entry, int depth,
			    struct error *err)
{
	mode_t mode = entry->header.mode & KEPT_MODE;
	bool is_new = mkdirat(entry->parent, entry->name, mode | S_IRWXU) == 0;
	cleanup_close int dir = -1;
	int result;

	if (!is_new && errno != EEXIST)
		return error_errno(err, "cannot create %s", entry->name);
	dir = openat(entry->parent, entry->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (dir < 0 && errno == ENOTDIR)
		return error_set(
			err, ENOTDIR,
			"cannot copy a directory onto %s, which is a file or a symbolic link",
			entry->name);
	if (dir < 0)
		return error_errno(err, "cannot open %s", entry->name);
	if (depth == 0)
		unpacker->top = dir;
	while ((result = unpack_entry(unpacker, dir, NULL, depth + 1, err)) == 0)
		continue;
	if (result < 0 || !is_new)
		return result < 0 ? result : 0;
	if (futimens(dir, entry->times) < 0 ||
	    ((mode & S_IRWXU) != S_IRWXU && fchmod(dir, mode) < 0))
		return error_errno(err, "cannot write %s", entry->name);
	return 0;
}

/* Returns 1 at the end of a directory. */
static int unpack_entry(struct unpacker *unpacker, int parent, const char *top_name, int depth,
			struct error *err)
{
	char name[NAME_MAX + 1];
	struct entry entry = { .parent = parent, .name = top_name != NULL ? top_name : name };
	const struct pack_header *header = &entry.header;

	if (!take_exactly(unpacker, &entry.header, sizeof(entry.header)) ||
	    !take_text(unpacker, name, sizeof(name), header->name_length))
		return broken_stream(err);
	if (header->kind == PACK_LEAVE && depth > 0)
		return 1;
	if (header->kind < PACK_FILE || header->kind > PACK_DIRECTORY || depth > WALK_MAX_DEPTH ||
	    (depth > 0 && (strchr(name, '/') != NULL || streq(name, ".") || streq(name, ".."))))
		return broken_stream(err);
	entry.times[0] = entry.times[1] = (struct timespec){ header->seconds, header->nanoseconds };
	return header->kind == PACK_DIRECTORY ? unpack_directory(unpacker, &entry, depth, err)
					      : unpack_leaf(unpacker, &entry, err);
}

int unpack(int stream, int parent, const char *name, struct error *err)
{
	cleanup_free char *buffered = xrealloc(NULL, READ_SIZE);
	struct unpacker unpacker = { .stream = stream, .top = -1, .buffered = buffered };
	int result = unpack_entry(&unpacker, parent, name, 0, err);

	pending_end(&unpacker.drafts);
	return result;
}
