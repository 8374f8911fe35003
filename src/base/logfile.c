#include "base/logfile.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"

static bool is_current(int fd, const char *path)
{
	struct stat opened, named;

	return fstat(fd, &opened) == 0 && stat(path, &named) == 0 && opened.st_ino == named.st_ino;
}

void logfile_append(const char *path, const char *line)
{
	cleanup_close int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
	cleanup_free char *text = xprintf("%s\n", line);

	if (fd < 0 || fd_write_all(fd, text, strlen(text)) < 0)
		return;
	if (lseek(fd, 0, SEEK_CUR) >= (off_t)LOGFILE_MAX_SIZE &&
	    flock(fd, LOCK_EX | LOCK_NB) == 0 && is_current(fd, path)) {
		cleanup_free char *older = xprintf("%s.1", path);

		rename(path, older);
	}
}

/* Adds the whole lines from the file's position on, and leaves the position after them. */
static void read_lines(int fd, struct strlist *lines)
{
	cleanup_buffer struct buffer text = { 0 };
	char *end;
	ssize_t got;

	while ((got = read(fd, buffer_reserve(&text, 64 * KIB), 64 * KIB)) > 0)
		buffer_commit(&text, (size_t)got);
	end = memrchr(text.data, '\n', text.size);
	end = end != NULL ? end + 1 : text.data;
	lseek(fd, end - (text.data + text.size), SEEK_CUR);
	*end = '\0';
	strlist_split(lines, text.data, "\n");
}

/* Reads what is new in *fd, and moves on to the file that has replaced it. */
static void catch_up(const char *path, int *fd, struct strlist *lines)
{
	bool replaced = !is_current(*fd, path);

	read_lines(*fd, lines);
	if (replaced) {
		close_fd(fd);
		*fd = open(path, O_RDONLY | O_CLOEXEC);
		read_lines(*fd, lines);
	}
}

int logfile_read(const char *path, size_t count, bool follow, logfile_reader *reader, void *context,
		 struct error *err)
{
	cleanup_free char *older = xprintf("%s.1", path);
	cleanup_free char *dir = path_parent(path);
	cleanup_close int changes = follow ? inotify_init1(IN_CLOEXEC) : -1;
	cleanup_close int fd = open(older, O_RDONLY | O_CLOEXEC);
	char notices[4 * KIB];

	if (follow && (changes < 0 || inotify_add_watch(changes, dir, IN_MODIFY) < 0))
		return error_errno(err, "cannot watch %s", dir);
	do {
		cleanup_strlist struct strlist lines = { 0 };

		catch_up(path, &fd, &lines);
		for (size_t i = lines.count - size_min(count, lines.count); i < lines.count; i++)
			reader(lines.items[i], context);
		count = SIZE_MAX;
	} while (follow && fflush(stdout) == 0 && read(changes, notices, sizeof(notices)) > 0);
	return 0;
}
