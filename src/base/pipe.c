#include "base/pipe.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/stat.h>

#define BUDGET (16 * MIB)
/* It means nothing else on a pipe or a socket. */
#define UNFINISHED S_ISVTX

static atomic_size_t in_use;

bool pipe_grow(int fd, size_t size, size_t *taken)
{
	if (atomic_fetch_add(&in_use, size) + size > BUDGET ||
	    fcntl(fd, F_SETPIPE_SZ, (int)size) < 0) {
		in_use -= size;
		return false;
	}
	*taken += size;
	return true;
}

void pipe_give_back(size_t *taken)
{
	in_use -= *taken;
	*taken = 0;
}

int pipe_mark_unfinished(int fd)
{
	cleanup_free char *path = xprintf("/proc/self/fd/%d", fd);

	return fchmod(fd, UNFINISHED | 0600) < 0 ? -1 : open(path, O_PATH | O_CLOEXEC);
}

void pipe_mark_finished(int *handle)
{
	cleanup_free char *path = xprintf("/proc/self/fd/%d", *handle);

	if (*handle >= 0)
		chmod(path, 0600);
	close_fd(handle);
}

bool pipe_was_cut(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && (status.st_mode & UNFINISHED) != 0;
}
