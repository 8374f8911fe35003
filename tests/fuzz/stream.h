/* An input as a stream of our messages. It is read here without the product's help. */
#pragma once

#include <uv.h>

#include "base/wire.h"

enum stream_fd {
	STREAM_FD_PIPE = 1,
	STREAM_FD_SOCKET,
	STREAM_FD_FILE,
	STREAM_FD_DIRECTORY,
	STREAM_FD_DEVICE,
};

struct sent {
	struct wire_header header;
	const char *body;
	size_t size; /* Of all of it that is there. */
	bool is_whole, is_too_large;
	/* The first three hexadecimal digits of its id choose these. */
	enum stream_fd fds[MESSAGE_MAX_FDS];
	size_t fd_count;
};

struct sent stream_read(const char *data, size_t size, size_t max_body);
/* The first field with that tag, or NULL. */
const char *stream_field(const struct sent *sent, uint32_t tag, size_t *size);
/* Sends bytes in pieces, with the message's descriptors, and turns the loop after each. */
void stream_send(int fd, const char *data, size_t size, const struct sent *sent, uv_loop_t *loop);
