#include "base/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"

static void interrupt_wait(int signal_number)
{
	(void)signal_number;
}

/* The alarm is this thread's alone. It repeats, in case it rings just before the wait begins. */
static int start_alarm(int timeout_ms, timer_t *alarm)
{
	struct sigaction action = { .sa_handler = interrupt_wait };
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGALRM };
	struct itimerspec schedule = {
		.it_value = { timeout_ms / 1000, timeout_ms % 1000 * 1000000L },
		.it_interval = { 0, 10000000 },
	};
	sigset_t alarm_only;

	event._sigev_un._tid = gettid();
	sigemptyset(&alarm_only);
	sigaddset(&alarm_only, SIGALRM);
	pthread_sigmask(SIG_UNBLOCK, &alarm_only, NULL);
	sigaction(SIGALRM, &action, NULL);
	return timer_create(CLOCK_MONOTONIC, &event, alarm) < 0
		       ? -1
		       : timer_settime(*alarm, 0, &schedule, NULL);
}

static int lock_whole(int fd, bool wait)
{
	return flock(fd, LOCK_EX | (wait ? 0 : LOCK_NB));
}

static int lock_every_byte(int fd, bool wait)
{
	struct flock range = { .l_type = F_WRLCK };

	return fcntl(fd, wait ? F_OFD_SETLKW : F_OFD_SETLK, &range);
}

static int acquire(int opened, int (*attempt)(int fd, bool wait), int timeout_ms)
{
	cleanup_close int fd = opened;
	timer_t alarm;
	int result;

	if (fd < 0 || attempt(fd, false) == 0)
		return take_fd(&fd);
	if (errno != EAGAIN || timeout_ms == 0)
		return -1;
	if (start_alarm(timeout_ms, &alarm) < 0)
		return -1;
	result = attempt(fd, true);
	timer_delete(alarm);
	errno = EAGAIN;
	return result < 0 ? -1 : take_fd(&fd);
}

static int open_lock_file(const char *path)
{
	return open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
}

int lock_take(const char *path, int timeout_ms)
{
	int fd = open_lock_file(path);

	if (fd < 0 && errno == EISDIR)
		fd = open(path, O_RDONLY | O_CLOEXEC);
	return acquire(fd, lock_whole, timeout_ms);
}

int lock_share(const char *path)
{
	cleanup_close int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd < 0 || flock(fd, LOCK_SH | LOCK_NB) < 0 ? -1 : take_fd(&fd);
}

int lease_take(const char *path, int64_t label)
{
	cleanup_close int fd = open_lock_file(path);
	struct flock range = { .l_type = F_RDLCK, .l_start = label, .l_len = 1 };

	return fd < 0 || fcntl(fd, F_OFD_SETLK, &range) < 0 ? -1 : take_fd(&fd);
}

int lease_exclude_all(const char *path, int timeout_ms)
{
	return acquire(open_lock_file(path), lock_every_byte, timeout_ms);
}

int lease_exclude_existing(const char *path)
{
	return acquire(open(path, O_RDWR | O_CLOEXEC), lock_every_byte, 0);
}

/* The kernel names any one lock in a range, so the parts on both sides of it are asked in turn. */
static size_t list_range(int fd, int64_t start, int64_t end,
			 void (*visit)(int64_t label, void *context), void *context)
{
	size_t count = 0;

	while (start < end) {
		struct flock found = { .l_type = F_WRLCK, .l_start = start, .l_len = end - start };

		if (fcntl(fd, F_OFD_GETLK, &found) < 0 || found.l_type != F_RDLCK)
			break;
		count += list_range(fd, start, found.l_start, visit, context) + 1;
		if (visit != NULL)
			visit(found.l_start, context);
		start = found.l_start + 1;
	}
	return count;
}

size_t lease_list(const char *path, void (*visit)(int64_t label, void *context), void *context)
{
	cleanup_close int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct error unless_fatal;

	if (fd >= 0)
		return list_range(fd, 0, LEASE_MAX_LABEL + 1, visit, context);
	error_errno(&unless_fatal, "cannot read %s", path);
	return 0;
}
