#include "base/address.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>

#include "base/file.h"

static bool parse(const char *host, unsigned port, union address *address)
{
	*address = (union address){ .v6 = { .sin6_family = AF_INET6,
					    .sin6_port = htons((uint16_t)port) } };
	if (inet_pton(AF_INET6, host, &address->v6.sin6_addr) == 1)
		return true;
	address->v4.sin_family = AF_INET;
	errno = EINVAL;
	return inet_pton(AF_INET, host, &address->v4.sin_addr) == 1;
}

int address_socket(int family)
{
	int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd >= 0)
		address_no_delay(fd);
	return fd;
}

static int new_socket(const char *host, unsigned port, union address *address)
{
	return parse(host, port, address) ? address_socket(address->any.sa_family) : -1;
}

static bool begin_connecting(int fd, const union address *address)
{
	return connect(fd, &address->any, sizeof(*address)) == 0 || errno == EINPROGRESS;
}

int address_connect(const char *host, unsigned port)
{
	union address address;
	cleanup_close int fd = new_socket(host, port, &address);

	return fd >= 0 && begin_connecting(fd, &address) ? take_fd(&fd) : -1;
}

bool address_connect_socket(int fd, const char *host, unsigned port)
{
	union address address;

	return parse(host, port, &address) && begin_connecting(fd, &address);
}

int address_dial(const char *host, unsigned port, int timeout_ms)
{
	cleanup_close int fd = address_connect(host, port);
	int events, code;
	socklen_t size = sizeof(code);

	if (fd < 0)
		return -1;
	events = fd_wait(fd, POLLOUT, timeout_ms);
	code = events == 0 ? ETIMEDOUT : 0;
	if ((events & ~POLLOUT) != 0)
		getsockopt(fd, SOL_SOCKET, SO_ERROR, &code, &size);
	errno = code;
	return code == 0 ? take_fd(&fd) : -1;
}

int address_listen(const char *host, unsigned port)
{
	static const int on = 1;
	union address address;
	cleanup_close int fd = new_socket(host, port, &address);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
	    bind(fd, &address.any, sizeof(address)) < 0 || listen(fd, SOMAXCONN) < 0)
		return -1;
	return take_fd(&fd);
}

static struct endpoint describe(const union address *address)
{
	struct endpoint endpoint = { .port = 0 };
	const void *host = &address->v4.sin_addr;

	if (address->any.sa_family == AF_INET6)
		host = &address->v6.sin6_addr;
	if (inet_ntop(address->any.sa_family, host, endpoint.host, sizeof(endpoint.host)) != NULL)
		endpoint.port = ntohs(address->v4.sin_port);
	return endpoint;
}

struct endpoint address_local(int fd)
{
	union address address = { .v6 = { 0 } };
	socklen_t size = sizeof(address);

	getsockname(fd, &address.any, &size);
	return describe(&address);
}

struct endpoint address_peer(int fd)
{
	union address address = { .v6 = { 0 } };
	socklen_t size = sizeof(address);

	getpeername(fd, &address.any, &size);
	return describe(&address);
}

void address_no_delay(int fd)
{
	static const int on = 1;

	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
}
