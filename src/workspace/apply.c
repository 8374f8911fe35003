/*
 * First every new file is written, whole, to a folder in the host's workspace. Only renames follow,
 * by way of the journal.
 */
#include "workspace/apply.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "base/tree.h"
#include "workspace/journal.h"

#define NAME_SIZE 32

struct transaction {
	struct changes *changes;
	struct journal *journal;
};

/* Git knows only the execute bit, so a checkout's usual modes say nothing of the others. */
static mode_t mode_for_host(const struct changes *changes, const struct change *change, mode_t ours)
{
	mode_t host = change->host.status.st_mode;

	if (!private_is_checkout(changes->sandbox) || !S_ISREG(host) ||
	    ((ours & 0777) != 0644 && (ours & 0777) != 0755))
		return ours & 0777;
	return (host & 0666) | (ours & S_IXUSR ? (host & 0444) >> 2 : 0);
}

/* The sandbox may still be writing, so the host gets the very bytes that become the new base. */
static int prepare(struct transaction *transaction, const struct change *change, const char *name,
		   struct error *err)
{
	int stage = transaction->changes->stage.lock;
	struct stat status = change->ours.status;
	cleanup_close int file = -1;

	if (entry_copy(&change->ours, stage, name) < 0 ||
	    entry_copy_at(stage, name, &status, transaction->journal->folder, name) < 0 ||
	    file_give(transaction->journal->folder, name, &transaction->journal->top) < 0)
		return error_errno(err, "cannot copy %s", change->path);
	if (S_ISLNK(status.st_mode))
		return 0;
	/* With the time of now, so that make sees it as newer than what was built before. */
	file = tree_open(transaction->journal->folder, name, O_RDONLY | O_NONBLOCK);
	if (file < 0 ||
	    fchmod(file, mode_for_host(transaction->changes, change, status.st_mode)) < 0 ||
	    futimens(file, NULL) < 0)
		return error_errno(err, "cannot copy %s", change->path);
	return 0;
}

static int take_away(struct transaction *transaction, const char *path)
{
	cleanup_close int parent = entry_open_parent(transaction->changes->host, path, false);

	return parent < 0 ? -1 : journal_take_away(transaction->journal, parent, path);
}

static int check_unchanged(const struct change *change, struct error *err)
{
	struct entry now;
	int result = entry_find(change->host.root, change->path, &now, err);

	if (result == 0 &&
	    (now.exists != change->host.exists ||
	     (now.exists && (now.status.st_ino != change->host.status.st_ino ||
			     now.status.st_size != change->host.status.st_size ||
			     memcmp(&now.status.st_mtim, &change->host.status.st_mtim,
				    sizeof(now.status.st_mtim)) != 0))))
		return error_set(err, EBUSY, "conflict: %s has just changed on the host",
				 change->path);
	return result;
}

static bool is_directory(int root, const char *path)
{
	cleanup_close int fd = tree_open(root, path, O_PATH | O_DIRECTORY);

	return fd >= 0;
}

/* Removes the directories above a deleted file that are empty now, and gone in the sandbox. */
static void prune(struct transaction *transaction, const char *path)
{
	const struct changes *changes = transaction->changes;
	cleanup_free char *dir = path_parent(path);
	cleanup_close int parent = entry_open_parent(changes->host, dir, false);

	if (!streq(dir, ".") && !is_directory(changes->work, dir) &&
	    journal_remove_directory(transaction->journal, parent, dir) == 0)
		prune(transaction, dir);
}

/* Opens the host's directory for a path, making what is missing. */
static int make_parent(struct transaction *transaction, const char *path)
{
	int host = transaction->changes->host;
	int fd = entry_open_parent(host, path, false);
	cleanup_free char *dir = fd < 0 && errno == ENOENT ? path_parent(path) : NULL;
	cleanup_close int above =
		dir != NULL && !streq(dir, ".") ? make_parent(transaction, dir) : -1;

	if (above < 0)
		return fd;
	if (journal_make_directory(transaction->journal, above, dir) < 0)
		return -1;
	return entry_open_parent(host, path, false);
}

static int put(struct transaction *transaction, const struct change *change, const char *name,
	       struct error *err)
{
	cleanup_close int parent = make_parent(transaction, change->path);
	const char *last = path_last(change->path);
	struct stat status;

	if (parent < 0 && (errno == ELOOP || errno == ENOTDIR))
		return error_set(err, EEXIST,
				 "conflict: on the host, a link or a file is in the way of %s",
				 change->path);
	if (parent < 0 || (change->host.exists && take_away(transaction, change->path) < 0))
		return error_errno(err, "cannot write %s", change->path);
	if (fstatat(parent, last, &status, AT_SYMLINK_NOFOLLOW) == 0)
		return error_set(err, EEXIST, "conflict: the host has something else at %s",
				 change->path);
	if (journal_put(transaction->journal, name, parent, change->path) < 0)
		return error_errno(err, "cannot write %s", change->path);
	return 0;
}

/* Without a base, only a file's times show that it is unchanged, and undoing would change those. */
static int keep_base(struct changes *changes, struct change *change, struct error *err)
{
	const char *staged = change->host.exists ? "base" : NULL;
	int result;

	if (change->applied > 0 || private_is_checkout(changes->sandbox))
		return 0;
	if (staged != NULL && entry_copy(&change->host, changes->stage.lock, staged) < 0)
		return error_errno(err, "cannot copy %s", change->path);
	result = check_unchanged(change, err);
	return result < 0 ? result : changes_note_applied(changes, change, staged, err);
}

enum pass {
	KEEP_BASE,
	PREPARE,
	DELETE, /* Before PUT, since a directory may become a file, or a file a directory. */
	PUT,
	NOTE,
};

static int run_pass(struct transaction *transaction, enum pass pass, struct error *err)
{
	size_t index = 0;
	int result = 0;

	changes_foreach(change, transaction->changes) {
		bool exists = change->ours.exists;
		char name[NAME_SIZE];

		snprintf(name, sizeof(name), "new-%zu", index++);
		if (pass == KEEP_BASE) {
			result = keep_base(transaction->changes, change, err);
		} else if (pass == PREPARE && exists &&
			   (result = process_check_interrupt(err)) == 0) {
			result = prepare(transaction, change, name, err);
		} else if (pass == DELETE && !exists &&
			   (result = check_unchanged(change, err)) == 0) {
			if (take_away(transaction, change->path) < 0)
				return error_errno(err, "cannot delete %s", change->path);
			prune(transaction, change->path);
		} else if (pass == PUT && exists && (result = check_unchanged(change, err)) == 0) {
			result = put(transaction, change, name, err);
		} else if (pass == NOTE) {
			result = changes_note_applied(transaction->changes, change,
						      exists ? name : NULL, err);
		}
		if (result < 0)
			break;
	}
	return result;
}

static int commit(struct transaction *transaction, struct error *err)
{
	int result = run_pass(transaction, PREPARE, err);

	if (result == 0 && (result = run_pass(transaction, KEEP_BASE, err)) == 0)
		result = changes_save_applied(transaction->changes, err);
	/* The old files go soon, so the new ones must be able to outlast a crash. */
	if (result == 0)
		result = journal_sync(transaction->journal, err);
	if (result == 0 && (result = run_pass(transaction, DELETE, err)) == 0)
		result = run_pass(transaction, PUT, err);
	return result;
}

static int transact(struct changes *changes, struct error *err)
{
	cleanup_journal struct journal journal = { .folder = -1 };
	struct transaction transaction = { changes, &journal };
	int result =
		journal_open(&journal, changes->host, changes->sandbox->workspaces[0].source, err);

	if (result < 0 || (result = journal_close(&journal, commit(&transaction, err), err)) < 0)
		return result;
	result = run_pass(&transaction, NOTE, err);
	return result < 0 ? result : changes_save_applied(changes, err);
}

int apply_changes(struct changes *changes, struct error *err)
{
	sigset_t all, before;
	int result;

	if (changes->all == NULL)
		return 0;
	if ((result = changes_prepare_apply(changes, err)) < 0)
		return result;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);
	result = transact(changes, err);
	sigprocmask(SIG_SETMASK, &before, NULL);
	return result;
}
