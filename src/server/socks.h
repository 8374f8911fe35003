/* The server's side of SOCKS 4, 4a and 5, for -D on the fast lane. Like ssh, it agrees at once. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

/* No request that is taken is longer. */
#define SOCKS_MAX_REQUEST (2 * KIB)

/* Zero-initialise it. */
struct socks {
	bool greeted;
	bool done; /* The destination is known. */
	char host[256];
	unsigned port;
};

/*
 * Reads one message, and appends the answer. Returns its length, 0 if it is not all there, or -1
 * if it is malformed or asks for anything but a connection without a password.
 */
ssize_t socks_parse(struct socks *socks, const unsigned char *data, size_t size,
		    struct buffer *answer);
