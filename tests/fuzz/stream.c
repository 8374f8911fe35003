#include "stream.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/socket.h"
#include "fuzz.h"

struct sent stream_read(const char *data, size_t size, size_t max_body)
{
	struct sent sent = { .size = size };

	if (size < sizeof(sent.header))
		return sent;
	memcpy(&sent.header, data, sizeof(sent.header));
	sent.body = data + sizeof(sent.header);
	sent.is_too_large = sent.header.size > max_body || sent.header.type > UINT16_MAX;
	sent.is_whole = !sent.is_too_large && sent.header.size <= size - sizeof(sent.header);
	if (sent.is_whole)
		sent.size = sizeof(sent.header) + sent.header.size;
	for (int i = 0; i < MESSAGE_MAX_FDS; i++) {
		uint32_t digit = sent.header.id >> (28 - 4 * i) & 0xf;

		if (digit >= STREAM_FD_PIPE && digit <= STREAM_FD_DEVICE)
			sent.fds[sent.fd_count++] = digit;
	}
	return sent;
}

const char *stream_field(const struct sent *sent, uint32_t tag, size_t *size)
{
	uint32_t head[2];

	for (size_t at = 0; at + sizeof(head) <= sent->header.size; at += sizeof(head) + head[1]) {
		memcpy(head, sent->body + at, sizeof(head));
		*size = head[1];
		if (head[0] == tag && at + sizeof(head) + head[1] <= sent->header.size)
			return sent->body + at + sizeof(head);
	}
	return NULL;
}

static int open_fd(enum stream_fd kind)
{
	int ends[2];

	if (kind == STREAM_FD_SOCKET)
		return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (kind == STREAM_FD_FILE)
		return memfd_create("file", MFD_CLOEXEC);
	if (kind != STREAM_FD_PIPE)
		return open(kind == STREAM_FD_DEVICE ? "/dev/null" : "/", O_RDONLY | O_CLOEXEC);
	REQUIRE(pipe2(ends, O_CLOEXEC) == 0);
	close(ends[1]);
	return ends[0];
}

void stream_send(int fd, const char *data, size_t size, const struct sent *sent, uv_loop_t *loop)
{
	cleanup_message struct message carried = { 0 };
	struct cutter cutter = fuzz_cut(data, size);

	for (size_t i = 0; i < sent->fd_count; i++)
		message_add_fd(&carried, open_fd(sent->fds[i]));
	while (fuzz_next_piece(&cutter) &&
	       socket_send(fd, cutter.piece, cutter.size, carried.fds, carried.fd_count) > 0) {
		message_free(&carried);
		uv_run(loop, UV_RUN_NOWAIT);
	}
}
