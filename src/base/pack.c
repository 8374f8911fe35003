#include "base/pack.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uthash.h>

#include "base/file.h"

/* Small files share a write. Larger ones go from the page cache to the pipe without a copy. */
#define BATCH_SIZE (128 * KIB)

struct linked_file {
	uint64_t key[2]; /* Device and inode. */
	char *path;
	UT_hash_handle hh;
};

struct packer {
	int stream;
	pack_filter *filter;
	void *context;
	struct buffer batch;
	struct linked_file *linked;
};

static int flush(struct packer *packer, struct error *err)
{
	size_t size = packer->batch.size;

	packer->batch.size = 0;
	return fd_write_all(packer->stream, packer->batch.data, size) < 0
		       ? error_errno(err, "cannot send the files")
		       : 0;
}

/* `text`, unless NULL, is what follows the name. */
static void add_header(struct packer *packer, enum pack_kind kind, const struct walk_entry *entry,
		       const struct stat *status, const char *text)
{
	const char *name = entry->path[0] != '\0' ? entry->name : "";
	struct pack_header header = {
		.kind = (uint16_t)kind,
		.name_length = (uint16_t)strlen(name),
		.mode = status->st_mode,
		.size = text != NULL        ? strlen(text)
			: kind == PACK_FILE ? (uint64_t)status->st_size
					    : 0,
		.seconds = status->st_mtim.tv_sec,
		.nanoseconds = status->st_mtim.tv_nsec,
	};

	buffer_add(&packer->batch, &header, sizeof(header));
	buffer_add_string(&packer->batch, name);
	buffer_add_string(&packer->batch, text != NULL ? text : "");
}

/* The path under which this file was already sent, or NULL. */
static const char *earlier_path(struct packer *packer, const struct stat *status, const char *path)
{
	uint64_t key[2] = { status->st_dev, status->st_ino };
	struct linked_file *file;

	if (status->st_nlink < 2)
		return NULL;
	/* NOLINTNEXTLINE(clang-analyzer-core.Undefined*): it misreads the key's bytes as unset. */
	HASH_FIND(hh, packer->linked, key, sizeof(key), file);
	if (file != NULL)
		return file->path;
	file = xzalloc(sizeof(*file));
	memcpy(file->key, key, sizeof(key));
	file->path = xstrdup(path);
	HASH_ADD(hh, packer->linked, key, sizeof(key), file);
	return NULL;
}

static int add_contents(struct packer *packer, int fd, size_t size, const char *shown,
			struct error *err)
{
	bool direct = size >= BATCH_SIZE;
	int result = direct ? flush(packer, err) : 0;

	while (result == 0 && size > 0) {
		ssize_t got = direct ? sendfile(packer->stream, fd, NULL, size)
				     : read(fd, buffer_reserve(&packer->batch, size), size);

		if (got < 0)
			return error_errno(err, "cannot copy %s", shown);
		if (got == 0)
			return error_set(err, EIO, "%s shrank while it was being read", shown);
		buffer_commit(&packer->batch, direct ? 0 : (size_t)got);
		size -= (size_t)got;
	}
	return result;
}

static int add_file(struct packer *packer, const struct walk_entry *entry, const char *shown,
		    struct error *err)
{
	cleanup_close int fd =
		openat(entry->parent, entry->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	const char *earlier;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return error_errno(err, "cannot read %s", shown);
	earlier = earlier_path(packer, &status, entry->path);
	add_header(packer, earlier != NULL ? PACK_HARDLINK : PACK_FILE, entry, &status, earlier);
	return earlier != NULL ? 0 : add_contents(packer, fd, (size_t)status.st_size, shown, err);
}

static int add_entry(const struct walk_entry *entry, void *context, struct error *err)
{
	const char *shown = entry->path[0] != '\0' ? entry->path : entry->name;
	struct packer *packer = context;
	char target[PATH_MAX] = "";
	struct stat status;
	int result;

	if (entry->path[0] != '\0' && packer->filter != NULL &&
	    !packer->filter(entry, packer->context))
		return WALK_SKIP;
	if (packer->batch.size >= BATCH_SIZE && (result = flush(packer, err)) < 0)
		return result;
	if (entry->type == DT_REG)
		return add_file(packer, entry, shown, err);
	if (entry->type != DT_DIR && entry->type != DT_LNK)
		return entry->path[0] != '\0'
			       ? 0
			       : error_set(err, EINVAL, "%s is not a file, link or directory",
					   shown);
	if (fstatat(entry->parent, entry->name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
	    (entry->type == DT_LNK &&
	     readlinkat(entry->parent, entry->name, target, sizeof(target) - 1) < 0))
		return error_errno(err, "cannot read %s", shown);
	add_header(packer, entry->type == DT_DIR ? PACK_DIRECTORY : PACK_SYMLINK, entry, &status,
		   target);
	return 0;
}

static int leave_directory(void *context, struct error *err)
{
	struct packer *packer = context;

	(void)err;
	buffer_add(&packer->batch, &(struct pack_header){ .kind = PACK_LEAVE },
		   sizeof(struct pack_header));
	return 0;
}

int pack(int parent, const char *name, pack_filter *filter, void *context, int stream,
	 struct error *err)
{
	struct packer packer = { stream, filter, context };
	struct linked_file *file;
	int result;

	fcntl(stream, F_SETPIPE_SZ, MIB);
	result = walk(parent, name, &(struct walker){ add_entry, leave_directory, &packer }, err);
	if (result == 0)
		result = flush(&packer, err);
	buffer_clear(&packer.batch);
	file = packer.linked;
	HASH_CLEAR(hh, packer.linked);
	while (file != NULL) {
		struct linked_file *next = file->hh.next;

		free(file->path);
		free(file);
		file = next;
	}
	return result;
}

struct unpacking {
	int stream, parent;
	const char *name;
	int result;
	struct error error;
};

static void *run_unpack(void *context)
{
	struct unpacking *job = context;

	job->result = unpack(job->stream, job->parent, job->name, &job->error);
	close_fd(&job->stream);
	return NULL;
}

int pack_copy(int from_parent, const char *from, pack_filter *filter, void *context, int to_parent,
	      const char *to, struct error *err)
{
	struct unpacking job = { .parent = to_parent, .name = to };
	pthread_t thread;
	int ends[2], result;

	signal(SIGPIPE, SIG_IGN);
	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_errno(err, "cannot copy %s", from);
	job.stream = ends[0];
	if ((errno = pthread_create(&thread, NULL, run_unpack, &job)) != 0) {
		close_fd(&ends[0]);
		close_fd(&ends[1]);
		return error_errno(err, "cannot copy %s", from);
	}
	result = pack(from_parent, from, filter, context, ends[1], err);
	close(ends[1]);
	pthread_join(thread, NULL);
	if (job.result == 0 || (result < 0 && result != -EPIPE))
		return result;
	*err = job.error;
	return job.result;
}
