#include "init/chmod.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text.h"

/* Each call of the family, in the terms of fchmodat2(). */
struct request {
	int dir;
	uint64_t path; /* An address in the caller, or 0 for `dir` itself. */
	mode_t mode;
	int flags;
};

static struct request read_request(const struct seccomp_data *call)
{
	const __u64 *args = call->args;

#ifdef SYS_chmod
	if (call->nr == SYS_chmod)
		return (struct request){ AT_FDCWD, args[0], (mode_t)args[1] };
#endif
	if (call->nr == SYS_fchmod)
		return (struct request){ (int)args[0], 0, (mode_t)args[1], AT_EMPTY_PATH };
	return (struct request){ (int)args[0], args[1], (mode_t)args[2],
				 call->nr == SYS_fchmodat ? 0 : (int)args[3] };
}

/* `caller` is its directory in /proc, here and below. Failures are -1 and errno. */
static int read_path(int caller, uint64_t address, char path[PATH_MAX])
{
	cleanup_close int memory = openat(caller, "mem", O_RDONLY | O_CLOEXEC);
	ssize_t size = memory >= 0 ? pread(memory, path, PATH_MAX, (off_t)address) : -1;

	if (size > 0 && memchr(path, '\0', (size_t)size) != NULL)
		return 0;
	errno = memory < 0 ? EPERM : size == PATH_MAX ? ENAMETOOLONG : EFAULT;
	return -1;
}

/* Whether its root, or one of its namespaces, is also ours. */
static bool shares(int caller, const char *link)
{
	cleanup_free char *our_link = xprintf("/proc/self/%s", link);
	struct stat theirs, ours;

	return fstatat(caller, link, &theirs, 0) == 0 && stat(our_link, &ours) == 0 &&
	       theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino;
}

static int open_start(int caller, int dir, const char *path)
{
	cleanup_free char *link = dir == AT_FDCWD ? xstrdup("cwd") : xprintf("fd/%d", dir);
	int fd = openat(caller, path[0] == '/' ? "root" : link, O_PATH | O_CLOEXEC);

	if (fd < 0)
		errno = errno == ENOENT ? EBADF : EPERM;
	return fd;
}

static int open_target(int caller, const struct request *request)
{
	int flags = O_PATH | O_CLOEXEC | (request->flags & AT_SYMLINK_NOFOLLOW ? O_NOFOLLOW : 0);
	struct open_how how = { .flags = (unsigned)flags, .resolve = RESOLVE_NO_MAGICLINKS };
	cleanup_close int start = -1;
	char path[PATH_MAX] = "";
	const char *own;
	int fd;

	if (request->path != 0 && read_path(caller, request->path, path) < 0)
		return -1;
	/* The C library's lchmod() goes this way. */
	if ((own = text_after(path, "/proc/self/")) != NULL ||
	    (own = text_after(path, "/proc/thread-self/")) != NULL)
		return openat(caller, own, flags);
	start = open_start(caller, request->dir, path);
	if (start < 0 || (path[0] == '\0' && (request->flags & AT_EMPTY_PATH)))
		return take_fd(&start);
	/* Under another root, a relative path that leads upwards may mean something else to us. */
	how.resolve |= path[0] == '/'           ? RESOLVE_IN_ROOT
		       : shares(caller, "root") ? 0
						: RESOLVE_BENEATH;
	do
		fd = (int)syscall(SYS_openat2, start, path, &how, sizeof(how));
	while (fd < 0 && errno == EAGAIN);
	return fd;
}

static int set_plain_mode(int fd, mode_t mode)
{
	cleanup_free char *path = xprintf("/proc/self/fd/%d", fd);

	return chmod(path, mode & ~(mode_t)(S_ISUID | S_ISGID));
}

static int change_mode(int caller, const struct request *request)
{
	cleanup_close int target = open_target(caller, request);
	int result;

	if (target < 0)
		return -errno;
	/* "." is a directory or nothing. Looking it up takes the right to search. */
	result = fchmodat(target, ".", request->mode, 0);
	if (result == 0)
		return 0;
	if (errno == EACCES && set_plain_mode(target, request->mode | S_IXUSR) == 0)
		result = fchmodat(target, ".", request->mode, 0);
	else if (errno == ENOTDIR && shares(caller, "ns/user"))
		return -EPERM;
	else if (errno == ENOTDIR)
		result = set_plain_mode(target, request->mode);
	return result < 0 ? -errno : 0;
}

static void *serve(void *argument)
{
	cleanup_free struct seccomp_notif *call = argument;
	cleanup_free char *path = xprintf("/proc/%u", call->pid);
	cleanup_close int caller = open(path, O_PATH | O_CLOEXEC);
	struct request request = read_request(&call->data);

	if (supervisor_is_waiting(call))
		supervisor_answer(call, caller < 0 ? -EPERM : change_mode(caller, &request));
	return NULL;
}

/* In a thread, since the loop has to let our own calls through the filter. */
void chmod_on_behalf(const struct seccomp_notif *call)
{
	struct seccomp_notif *copy = xzalloc(sizeof(*copy));
	pthread_t thread;
	int failure;

	*copy = *call;
	failure = pthread_create(&thread, NULL, serve, copy);
	if (failure == 0) {
		pthread_detach(thread);
		return;
	}
	free(copy);
	supervisor_answer(call, -failure);
}
