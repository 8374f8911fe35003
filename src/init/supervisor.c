#include "init/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/loop.h"
#include "init/cgroupns.h"
#include "init/chmod.h"

static struct source listener;

bool supervisor_is_waiting(const struct seccomp_notif *call)
{
	return ioctl(listener.fd, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) == 0;
}

void supervisor_answer(const struct seccomp_notif *call, int result)
{
	ioctl(listener.fd, SECCOMP_IOCTL_NOTIF_SEND,
	      &(struct seccomp_notif_resp){ .id = call->id, .error = result });
}

/*
 * Under root, nothing may create a setuid file, and seccomp cannot read openat2()'s arguments.
 * Programs such as bubblewrap need the call, so those that create nothing go through.
 *
 * A program could change the arguments after we have read them. That gains it an empty file at
 * most: the kernel clears the bits as soon as the file is given contents or a size.
 */
static bool creates_nothing(const struct seccomp_notif *call)
{
	struct open_how how;
	struct iovec ours = { &how, sizeof(how) };
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): it is the caller's address. */
	struct iovec theirs = { (void *)call->data.args[2], sizeof(how) };

	return process_vm_readv((pid_t)call->pid, &ours, 1, &theirs, 1, 0) == sizeof(how) &&
	       !(how.flags & O_CREAT) && (how.flags & O_TMPFILE) != O_TMPFILE;
}

/* Init is under the filter too. */
static bool is_from_our_thread(const struct seccomp_notif *call)
{
	return tgkill(getpid(), (pid_t)call->pid, 0) == 0;
}

static void on_call(struct source *source)
{
	struct seccomp_notif call = { 0 };

	if (ioctl(source->fd, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
		return;
	if (is_from_our_thread(&call) || (call.data.nr == SYS_openat2 && creates_nothing(&call)))
		ioctl(source->fd, SECCOMP_IOCTL_NOTIF_SEND,
		      &(struct seccomp_notif_resp){ .id = call.id,
						    .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE });
	else if (call.data.nr == SYS_openat2)
		supervisor_answer(&call, -ENOSYS); /* Programs then turn to openat(). */
	else if (call.data.nr == SYS_clone || call.data.nr == SYS_unshare)
		cgroupns_leave_out(&call);
	else
		chmod_on_behalf(&call);
}

void supervisor_start(int fd)
{
	listener = (struct source){ .fd = fd, .ready = on_call };
	loop_watch(&listener, EPOLLIN);
}
