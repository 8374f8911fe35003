/*
 * Unix stream sockets. They are named by directory and file, so that the path may be of any length.
 * Nothing here blocks. Failures return -1 and set errno.
 */
#pragma once

#include <sys/socket.h>
#include <sys/types.h>

#include "base/util.h"

/* Replaces whatever has that name. The caller holds the lock that makes this safe. */
int socket_listen(const char *dir, const char *name);
int socket_connect(const char *dir, const char *name);
/* Whether this errno from socket_connect() means that no one listens. */
bool socket_is_absent(int code);
int socket_peer(int fd, struct ucred *peer);
/* Lets a bulk transfer run ahead of its reader. Memory is used only while data waits. */
#define SOCKET_BULK_BUFFER_SIZE (2 * MIB)
/* How much that was sent may wait for the peer. */
void socket_set_buffer(int fd, size_t size);

ssize_t socket_send(int fd, const void *data, size_t size, const int *fds, size_t fd_count);
/* Appends received descriptors to `fds`. Fails with EMFILE if any was lost. */
ssize_t socket_receive(int fd, void *data, size_t size, int *fds, size_t *fd_count, size_t max_fds);
/*
 * Accepts one connection, or returns -1. With no descriptor left it drops the connection instead,
 * which would otherwise keep the listener ready and its loop spinning.
 */
int socket_accept(int listener);
