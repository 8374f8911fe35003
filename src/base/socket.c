#include "base/socket.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/un.h>
#include <unistd.h>

#define MAX_FDS 4
#define PAUSE_MS 10

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(MAX_FDS * sizeof(int))];
};

/* Makes a socket, and an address that stays good while *dir_fd is open. */
static int prepare(const char *dir, const char *name, int *dir_fd, struct sockaddr_un *address)
{
	*dir_fd = open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (*dir_fd < 0)
		return -1;
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	snprintf(address->sun_path, sizeof(address->sun_path), "/proc/self/fd/%d/%s", *dir_fd,
		 name);
	return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

int socket_listen(const char *dir, const char *name)
{
	struct sockaddr_un address;
	cleanup_close int dir_fd = -1;
	cleanup_close int fd = prepare(dir, name, &dir_fd, &address);

	if (fd < 0 || (unlinkat(dir_fd, name, 0) < 0 && errno != ENOENT) ||
	    bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || listen(fd, SOMAXCONN) < 0)
		return -1;
	return take_fd(&fd);
}

int socket_connect(const char *dir, const char *name)
{
	struct sockaddr_un address;
	cleanup_close int dir_fd = -1;
	cleanup_close int fd = prepare(dir, name, &dir_fd, &address);

	if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return -1;
	return take_fd(&fd);
}

bool socket_is_absent(int code)
{
	return code == ENOENT || code == ECONNREFUSED;
}

int socket_peer(int fd, struct ucred *peer)
{
	socklen_t size = sizeof(*peer);

	return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, peer, &size);
}

void socket_set_buffer(int fd, size_t size)
{
	setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){ (int)size }, sizeof(int));
}

ssize_t socket_send(int fd, const void *data, size_t size, const int *fds, size_t fd_count)
{
	union control control = { .bytes = { 0 } };
	struct iovec part = { (void *)data, size };
	struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };

	assert(fd_count <= MAX_FDS);
	if (fd_count > 0) {
		message.msg_control = &control;
		message.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		control.header.cmsg_len = CMSG_LEN(fd_count * sizeof(int));
		memcpy(control.bytes + CMSG_LEN(0), fds, fd_count * sizeof(int));
	}
	return sendmsg(fd, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

ssize_t socket_receive(int fd, void *data, size_t size, int *fds, size_t *fd_count, size_t max_fds)
{
	union control control;
	struct iovec part = { data, size };
	struct msghdr message = {
		.msg_iov = &part,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = CMSG_LEN(size_min(max_fds - *fd_count, MAX_FDS) * sizeof(int)),
	};
	ssize_t got = recvmsg(fd, &message, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);

	if (got < 0)
		return -1;
	if (CMSG_FIRSTHDR(&message) != NULL && control.header.cmsg_type == SCM_RIGHTS) {
		size_t count = (control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);

		memcpy(fds + *fd_count, control.bytes + CMSG_LEN(0), count * sizeof(int));
		*fd_count += count;
	}
	if (message.msg_flags & MSG_CTRUNC) {
		errno = EMFILE;
		return -1;
	}
	return got;
}

int socket_accept(int listener)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	static int spare = -1;
	int fd;

	pthread_mutex_lock(&mutex);
	if (spare < 0)
		spare = open("/", O_PATH | O_CLOEXEC);
	fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	if (fd < 0 && (errno == EMFILE || errno == ENFILE)) {
		close_fd(&spare);
		fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
		/* Another thread has taken the spare's place, and the listener stays readable. */
		if (fd < 0 && (errno == EMFILE || errno == ENFILE))
			poll(NULL, 0, PAUSE_MS);
		close_fd(&fd);
		spare = open("/", O_PATH | O_CLOEXEC);
	}
	pthread_mutex_unlock(&mutex);
	return fd;
}
