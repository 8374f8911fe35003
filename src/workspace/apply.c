/*
 * First every new file is written, whole, to a folder in the host's workspace. Only renames follow,
 * and each goes into a journal, from which they are undone if a later one fails.
 */
#include "workspace/apply.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>
#include <utlist.h>

#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "base/tree.h"

#define NAME_SIZE 32

enum action {
	TOOK_AWAY, /* From `path`, to `name` in the folder. */
	PUT_FILE,
	MADE_DIRECTORY,
	REMOVED_DIRECTORY,
};

struct deed {
	enum action action;
	char *path;
	char name[NAME_SIZE];
	mode_t mode;
	struct deed *next;
};

struct transaction {
	struct changes *changes;
	int folder;
	struct stat top;      /* What we make belongs to its owner, as under a direct mount. */
	struct deed *journal; /* The latest is first. */
	size_t serial;
};

static struct deed *record(struct transaction *transaction, enum action action, const char *path)
{
	struct deed *deed = xzalloc(sizeof(*deed));

	deed->action = action;
	deed->path = xstrdup(path);
	LL_PREPEND(transaction->journal, deed);
	return deed;
}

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
	    entry_copy_at(stage, name, &status, transaction->folder, name) < 0 ||
	    file_give(transaction->folder, name, &transaction->top) < 0)
		return error_errno(err, "cannot copy %s", change->path);
	if (S_ISLNK(status.st_mode))
		return 0;
	/* With the time of now, so that make sees it as newer than what was built before. */
	file = tree_open(transaction->folder, name, O_RDONLY | O_NONBLOCK);
	if (file < 0 ||
	    fchmod(file, mode_for_host(transaction->changes, change, status.st_mode)) < 0 ||
	    futimens(file, NULL) < 0)
		return error_errno(err, "cannot copy %s", change->path);
	return 0;
}

static int take_away(struct transaction *transaction, const char *path)
{
	cleanup_close int parent = entry_open_parent(transaction->changes->host, path, false);
	char name[NAME_SIZE];

	snprintf(name, sizeof(name), "old-%zu", transaction->serial++);
	if (parent < 0 || renameat(parent, path_last(path), transaction->folder, name) < 0)
		return -1;
	memcpy(record(transaction, TOOK_AWAY, path)->name, name, sizeof(name));
	return 0;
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
	struct stat status;

	if (streq(dir, ".") || is_directory(changes->work, dir) ||
	    fstatat(parent, path_last(dir), &status, AT_SYMLINK_NOFOLLOW) < 0 ||
	    unlinkat(parent, path_last(dir), AT_REMOVEDIR) < 0)
		return;
	record(transaction, REMOVED_DIRECTORY, dir)->mode = status.st_mode & 07777;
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
	if (mkdirat(above, path_last(dir), 0777) < 0)
		return -1;
	record(transaction, MADE_DIRECTORY, dir);
	if (file_give(above, path_last(dir), &transaction->top) < 0)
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
	if (renameat(transaction->folder, name, parent, last) < 0)
		return error_errno(err, "cannot write %s", change->path);
	record(transaction, PUT_FILE, change->path);
	return 0;
}

static bool undo(const struct transaction *transaction, const struct deed *deed)
{
	cleanup_close int parent = entry_open_parent(transaction->changes->host, deed->path, false);
	const char *last = path_last(deed->path);

	if (deed->action == TOOK_AWAY)
		return renameat(transaction->folder, deed->name, parent, last) == 0;
	if (deed->action == REMOVED_DIRECTORY)
		return mkdirat(parent, last, 0700) == 0 &&
		       file_give(parent, last, &transaction->top) == 0 &&
		       fchmodat(parent, last, deed->mode, AT_SYMLINK_NOFOLLOW) == 0;
	return unlinkat(parent, last, deed->action == MADE_DIRECTORY ? AT_REMOVEDIR : 0) == 0;
}

/* Returns false if something could not be undone. */
static bool close_journal(struct transaction *transaction, bool roll_back)
{
	struct deed *deed, *next;
	bool undone = true;

	LL_FOREACH_SAFE(transaction->journal, deed, next)
	{
		undone = (!roll_back || undo(transaction, deed)) && undone;
		free(deed->path);
		free(deed);
	}
	return undone;
}

enum pass {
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
		if (pass == PREPARE && exists && (result = process_check_interrupt(err)) == 0) {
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

	/* The old files go soon, so the new ones must be able to outlast a crash. */
	if (result == 0 && syncfs(transaction->folder) < 0)
		result = error_errno(err, "cannot write to the disk");
	if (result == 0 && (result = run_pass(transaction, DELETE, err)) == 0)
		result = run_pass(transaction, PUT, err);
	return result;
}

static int transact(struct changes *changes, const char *name, struct error *err)
{
	cleanup_close int folder = mkdirat(changes->host, name, 0700) < 0
					   ? -1
					   : tree_open(changes->host, name, O_RDONLY | O_DIRECTORY);
	struct transaction transaction = { changes, folder };
	struct error ignored;
	int result;

	if (folder < 0 || fstat(changes->host, &transaction.top) < 0)
		return error_errno(err, "cannot write in %s",
				   changes->sandbox->workspaces[0].source);
	result = commit(&transaction, err);
	if (!close_journal(&transaction, result < 0))
		return error_remedy(
			err, result,
			"not all could be undone; the files that were replaced are in %s", name);
	tree_remove(changes->host, name, &ignored);
	if (result < 0)
		return error_remedy(err, result, "nothing was applied");
	result = run_pass(&transaction, NOTE, err);
	return result < 0 ? result : changes_save_applied(changes, err);
}

int apply_changes(struct changes *changes, struct error *err)
{
	cleanup_free char *id = text_random_id();
	cleanup_free char *name = xprintf(".sbx-apply-%.8s", id);
	sigset_t all, before;
	int result;

	if (changes->all == NULL)
		return 0;
	if ((result = changes_prepare_apply(changes, err)) < 0)
		return result;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);
	result = transact(changes, name, err);
	sigprocmask(SIG_SETMASK, &before, NULL);
	return result;
}
