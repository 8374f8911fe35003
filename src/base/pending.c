#include "base/pending.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/lock.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"

#define PENDING_DIR "pending"

static const char *state_dir;

void pending_init(const char *state)
{
	state_dir = state;
}

static bool is_state_ours(void)
{
	struct stat status;

	return state_dir != NULL && stat(state_dir, &status) == 0 && status.st_uid == geteuid();
}

static bool is_linked(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && status.st_nlink > 0;
}

int pending_begin(struct pending *note, const char *kind, struct error *err)
{
	cleanup_free char *dir = NULL;

	if (!is_state_ours())
		return error_set(err, ENOENT, "the state directory is missing, or another user's");
	dir = xprintf("%s/" PENDING_DIR, state_dir);
	if (mkdir(dir, 0700) < 0 && errno != EEXIST)
		return error_errno(err, "cannot make the directory %s", dir);
	/* Another command may take the file for an abandoned one before we have its lease. */
	for (;;) {
		cleanup_free char *id = text_random_id();
		cleanup_free char *path = xprintf("%s/%s.%s", dir, kind, id);
		cleanup_close int fd = lease_take(path, 0);

		if (fd < 0 && errno != EAGAIN)
			return error_errno(err, "cannot write in %s", dir);
		if (fd >= 0 && is_linked(fd)) {
			*note = (struct pending){ xstrdup(path), take_fd(&fd) };
			return 0;
		}
	}
}

int pending_add(const struct pending *note, struct error *err, ...)
{
	cleanup_buffer struct buffer stored = { 0 };
	va_list texts;

	va_start(texts, err);
	for (const char *text; (text = va_arg(texts, const char *)) != NULL;)
		buffer_add(&stored, text, strlen(text) + 1);
	va_end(texts);
	return fd_write_all(note->fd, stored.data, stored.size) < 0
		       ? error_errno(err, "cannot write %s", note->path)
		       : 0;
}

/* A text that was cut short does not count. */
int pending_read(const struct pending *note, struct strlist *texts, struct error *err)
{
	cleanup_buffer struct buffer stored = { 0 };
	int result;

	lseek(note->fd, 0, SEEK_SET);
	result = file_read_fd(note->fd, note->path, SIZE_MAX / 2, &stored, err);
	for (size_t at = 0; at < stored.size && at + strlen(stored.data + at) < stored.size;
	     at += strlen(stored.data + at) + 1)
		strlist_add(texts, stored.data + at);
	return result;
}

void pending_leave(struct pending *note)
{
	if (note->path != NULL)
		close_fd(&note->fd);
	free(note->path);
	note->path = NULL;
}

void pending_end(struct pending *note)
{
	if (note->path != NULL)
		unlink(note->path);
	pending_leave(note);
}

bool pending_list(struct strlist *names)
{
	cleanup_free char *dir = xprintf("%s/" PENDING_DIR, state_dir);
	struct error ignored;

	return is_state_ours() && file_list(dir, names, &ignored) == 0;
}

int pending_settle(const char *name, const char *kind, pending_handler *handler, struct error *err)
{
	const char *rest = text_after(name, kind);
	cleanup_free char *path = xprintf("%s/" PENDING_DIR "/%s", state_dir, name);
	cleanup_close int fd = rest != NULL && rest[0] == '.' ? lease_exclude_existing(path) : -1;
	cleanup_strlist struct strlist texts = { 0 };
	int result;

	if (fd < 0 || !is_linked(fd))
		return 0;
	if ((result = pending_read(&(struct pending){ path, fd }, &texts, err)) == 0 &&
	    (result = handler(&texts, err)) == 0)
		unlink(path);
	return result;
}

void pending_add_draft(struct pending *note, const char *path)
{
	struct error ignored;

	if (note->path != NULL || pending_begin(note, PENDING_DRAFTS, &ignored) == 0)
		pending_add(note, &ignored, path, NULL);
}

/* A sandbox may have put a link in the place of a folder since. */
int pending_remove_drafts(const struct strlist *texts, struct error *err)
{
	(void)err;
	strlist_foreach(path, texts) {
		cleanup_free char *dir = path_parent(*path);
		cleanup_close int parent = tree_open_host(dir, O_PATH);

		unlinkat(parent, path_last(*path), 0);
	}
	return 0;
}
