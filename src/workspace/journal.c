#include "workspace/journal.h"

#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "workspace/entry.h"

/* The note has three texts for each deed: its action, a path and a detail. */
#define DEED_SIZE 3
#define OPENED "open"   /* The host's directory, and the folder's name. */
#define TOOK_AWAY "old" /* With its name in the folder, which starts in this way. */
#define PUT_FILE "put"  /* With its fingerprint. */
#define MADE_DIRECTORY "mkdir"
#define REMOVED_DIRECTORY "rmdir" /* With its mode. */
#define COMMITTED "commit"

static int note(const struct journal *journal, const char *action, const char *path,
		const char *detail)
{
	struct error ignored;
	int result = pending_add(&journal->note, &ignored, action, path, detail, NULL);

	errno = -result;
	return result < 0 ? -1 : 0;
}

/* Outlasts a rename, but not an edit. Allocated. */
static char *fingerprint(int dir, const char *name)
{
	struct stat status = { 0 };

	fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW);
	return xprintf("%ju %jd %ld.%ld", (uintmax_t)status.st_ino, (intmax_t)status.st_size,
		       status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

int journal_open(struct journal *journal, int host, const char *path, struct error *err)
{
	cleanup_free char *id = text_random_id();
	cleanup_free char *name = xprintf(".sbx-apply-%.8s", id);
	int result;

	*journal = (struct journal){ .host = host, .folder = -1 };
	if ((result = pending_begin(&journal->note, PENDING_APPLY, err)) < 0 ||
	    (result = pending_add(&journal->note, err, OPENED, path, name, NULL)) < 0)
		return result;
	if (fstat(host, &journal->top) < 0 || mkdirat(host, name, 0700) < 0 ||
	    (journal->folder = tree_open(host, name, O_RDONLY | O_DIRECTORY)) < 0)
		return error_errno(err, "cannot write in %s", path);
	return 0;
}

int journal_take_away(struct journal *journal, int parent, const char *path)
{
	cleanup_free char *name = xprintf(TOOK_AWAY "-%zu", journal->serial++);

	return note(journal, TOOK_AWAY, path, name) < 0
		       ? -1
		       : renameat(parent, path_last(path), journal->folder, name);
}

int journal_put(struct journal *journal, const char *name, int parent, const char *path)
{
	cleanup_free char *ours = fingerprint(journal->folder, name);

	return note(journal, PUT_FILE, path, ours) < 0
		       ? -1
		       : renameat(journal->folder, name, parent, path_last(path));
}

int journal_make_directory(struct journal *journal, int parent, const char *path)
{
	return note(journal, MADE_DIRECTORY, path, "") < 0 ||
			       mkdirat(parent, path_last(path), 0777) < 0
		       ? -1
		       : file_give(parent, path_last(path), &journal->top);
}

int journal_remove_directory(struct journal *journal, int parent, const char *path)
{
	struct stat status;
	char mode[16];

	if (fstatat(parent, path_last(path), &status, AT_SYMLINK_NOFOLLOW) < 0)
		return -1;
	snprintf(mode, sizeof(mode), "%o", status.st_mode & 07777);
	return note(journal, REMOVED_DIRECTORY, path, mode) < 0
		       ? -1
		       : unlinkat(parent, path_last(path), AT_REMOVEDIR);
}

/* The deed may not have been done, or have been undone already. The user's later work stays. */
static void undo(const struct journal *journal, const char *action, const char *path,
		 const char *detail)
{
	cleanup_close int parent = entry_open_parent(journal->host, path, false);
	const char *last = path_last(path);
	cleanup_free char *now = fingerprint(parent, last);

	if (streq(action, TOOK_AWAY) && faccessat(parent, last, F_OK, AT_SYMLINK_NOFOLLOW) < 0)
		renameat(journal->folder, detail, parent, last);
	else if (streq(action, PUT_FILE) && streq(now, detail))
		unlinkat(parent, last, 0);
	else if (streq(action, MADE_DIRECTORY))
		unlinkat(parent, last, AT_REMOVEDIR);
	else if (streq(action, REMOVED_DIRECTORY) && mkdirat(parent, last, 0700) == 0 &&
		 file_give(parent, last, &journal->top) == 0)
		(void)!fchmodat(parent, last, (mode_t)strtoul(detail, NULL, 8),
				AT_SYMLINK_NOFOLLOW);
}

/* Asks the folder, since a power cut can take the end of the note. */
static bool has_old_files(const struct journal *journal)
{
	cleanup_closedir DIR *dir =
		fdopendir(tree_open(journal->folder, ".", O_RDONLY | O_DIRECTORY));
	const struct dirent *entry;

	while (dir != NULL && (entry = file_next_entry(dir)) != NULL)
		if (text_after(entry->d_name, TOOK_AWAY) != NULL)
			return true;
	return dir == NULL;
}

/* Returns false if the folder stays, with files that could not be put back. */
static bool wind_up(const struct journal *journal, const struct strlist *texts, bool is_committed)
{
	struct error ignored;

	for (size_t i = texts->count / DEED_SIZE - 1; i > 0 && !is_committed; i--) {
		char *const *deed = texts->items + i * DEED_SIZE;

		undo(journal, deed[0], deed[1], deed[2]);
	}
	if (!is_committed && has_old_files(journal))
		return false;
	tree_remove(journal->host, texts->items[2], &ignored);
	return true;
}

int journal_sync(const struct journal *journal, struct error *err)
{
	return syncfs(journal->folder) < 0 || syncfs(journal->note.fd) < 0
		       ? error_errno(err, "cannot write to the disk")
		       : 0;
}

/* The renames reach the disk first, since the old files go next. */
static int commit(const struct journal *journal, struct error *err)
{
	off_t end = lseek(journal->note.fd, 0, SEEK_END);
	int result;

	if (syncfs(journal->folder) < 0)
		return error_errno(err, "cannot write to the disk");
	if (note(journal, COMMITTED, "", "") == 0 && fdatasync(journal->note.fd) == 0)
		return 0;
	result = error_errno(err, "cannot write %s", journal->note.path);
	(void)!ftruncate(journal->note.fd, end);
	return result;
}

int journal_close(struct journal *journal, int result, struct error *err)
{
	cleanup_strlist struct strlist texts = { 0 };
	struct error unread;

	if (result == 0)
		result = commit(journal, err);
	if (pending_read(&journal->note, &texts, &unread) < 0 || texts.count < DEED_SIZE ||
	    !wind_up(journal, &texts, result == 0)) {
		pending_leave(&journal->note);
		return result == 0 ? 0
				   : error_remedy(err, result,
						  "not all could be undone; the next sbx command "
						  "tries again");
	}
	return result < 0 ? error_remedy(err, result, "nothing was applied") : 0;
}

void journal_free(struct journal *journal)
{
	pending_end(&journal->note);
	close_fd(&journal->folder);
}

static int warn_of_old_files(const struct strlist *texts, struct error *err)
{
	error_remedy(err,
		     error_set(err, EEXIST,
			       "an apply was interrupted, and not all could be undone in %s",
			       texts->items[1]),
		     "the files that it replaced are in %s there", texts->items[2]);
	error_print("warning", err);
	return 0;
}

int journal_recover(const struct strlist *texts, struct error *err)
{
	cleanup_journal struct journal journal = { .folder = -1 };
	cleanup_close int host = -1;
	size_t count = texts->count / DEED_SIZE;

	if (count == 0)
		return 0;
	/* The host's directory may only be away, as on a drive that is not mounted. */
	if ((journal.host = host = tree_open_host(texts->items[1], O_PATH)) < 0 && errno == ENOENT)
		return warn_of_old_files(texts, err);
	if (host < 0 || fstat(host, &journal.top) < 0 ||
	    (journal.folder = tree_open(host, texts->items[2], O_RDONLY | O_DIRECTORY)) < 0)
		return errno == ENOENT ? 0 : error_errno(err, "cannot open %s", texts->items[1]);
	return wind_up(&journal, texts, streq(texts->items[(count - 1) * DEED_SIZE], COMMITTED))
		       ? 0
		       : warn_of_old_files(texts, err);
}
