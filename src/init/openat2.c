#include "init/openat2.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/uio.h>

#include "init/loop.h"

static bool creates_nothing(const struct seccomp_notif *call)
{
	struct open_how how;
	struct iovec ours = { &how, sizeof(how) };
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): it is the caller's address. */
	struct iovec theirs = { (void *)call->data.args[2], sizeof(how) };

	return process_vm_readv((pid_t)call->pid, &ours, 1, &theirs, 1, 0) == sizeof(how) &&
	       !(how.flags & O_CREAT) && (how.flags & O_TMPFILE) != O_TMPFILE;
}

/* Told that the call does not exist, programs turn to openat(), which seccomp can check. */
static void on_call(struct source *source)
{
	struct seccomp_notif call = { 0 };
	struct seccomp_notif_resp verdict = { 0 };

	if (ioctl(source->fd, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
		return;
	verdict.id = call.id;
	if (creates_nothing(&call))
		verdict.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
	else
		verdict.error = -ENOSYS;
	ioctl(source->fd, SECCOMP_IOCTL_NOTIF_SEND, &verdict);
}

void openat2_supervise(int fd)
{
	static struct source listener = { .ready = on_call };

	listener.fd = fd;
	loop_watch(&listener, EPOLLIN);
}
