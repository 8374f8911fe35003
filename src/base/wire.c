#include "base/wire.h"

#include <poll.h>
#include <utlist.h>

#include "base/file.h"
#include "base/socket.h"

#define MAX_UNSENT (16 * MIB)

/* A message whose body has been replaced by its bytes on the wire. */
struct wire_packet {
	struct message message;
	size_t sent;
	struct wire_packet *prev, *next;
};

void wire_open(struct wire *wire, int fd, size_t max_body)
{
	*wire = (struct wire){ .fd = fd, .max_body = max_body };
}

static void drop_first_packet(struct wire *wire)
{
	struct wire_packet *packet = wire->outgoing;

	DL_DELETE(wire->outgoing, packet);
	wire->outgoing_size -= packet->message.body.size;
	message_free(&packet->message);
	free(packet);
}

void wire_close(struct wire *wire)
{
	while (wire->outgoing != NULL)
		drop_first_packet(wire);
	message_free(&wire->incoming);
	close_fd(&wire->fd);
}

int wire_send(struct wire *wire, struct message *message)
{
	struct wire_packet *packet = xzalloc(sizeof(*packet));
	cleanup_buffer struct buffer body = message->body;
	struct wire_header header = { (uint32_t)body.size, message->id, message->type };

	packet->message = *message;
	packet->message.body = (struct buffer){ 0 };
	*message = (struct message){ 0 };
	buffer_add(&packet->message.body, &header, sizeof(header));
	buffer_add(&packet->message.body, body.data, body.size);
	DL_APPEND(wire->outgoing, packet);
	wire->outgoing_size += packet->message.body.size;
	return wire->outgoing_size > MAX_UNSENT ? -ENOBUFS : wire_flush(wire);
}

int wire_flush(struct wire *wire)
{
	while (wire->outgoing != NULL) {
		struct wire_packet *packet = wire->outgoing;
		const struct message *message = &packet->message;
		ssize_t sent = socket_send(wire->fd, message->body.data + packet->sent,
					   message->body.size - packet->sent, message->fds,
					   packet->sent == 0 ? message->fd_count : 0);

		if (sent < 0)
			return errno == EAGAIN ? 0 : errno == EPIPE ? -ECONNRESET : -errno;
		packet->sent += (size_t)sent;
		if (packet->sent == message->body.size)
			drop_first_packet(wire);
	}
	return 0;
}

bool wire_has_unsent(const struct wire *wire)
{
	return wire->outgoing != NULL;
}

/* Returns the count of bytes received, 0 if there are none for now, or a negative errno. */
static ssize_t receive_some(struct wire *wire, void *data, size_t size)
{
	struct message *incoming = &wire->incoming;
	ssize_t got = socket_receive(wire->fd, data, size, incoming->fds, &incoming->fd_count,
				     MESSAGE_MAX_FDS);

	if (got < 0)
		return errno == EAGAIN ? 0 : -errno;
	return got == 0 ? -ECONNRESET : got;
}

int wire_receive(struct wire *wire, struct message *message)
{
	struct buffer *body = &wire->incoming.body;

	while (wire->header_received < sizeof(wire->header)) {
		ssize_t got = receive_some(wire, (char *)&wire->header + wire->header_received,
					   sizeof(wire->header) - wire->header_received);

		if (got <= 0)
			return (int)got;
		wire->header_received += (size_t)got;
	}
	if (wire->header.size > wire->max_body || wire->header.type > UINT16_MAX)
		return -EMSGSIZE;
	while (body->size < wire->header.size) {
		size_t missing = wire->header.size - body->size;
		ssize_t got = receive_some(wire, buffer_reserve(body, missing), missing);

		if (got <= 0)
			return (int)got;
		buffer_commit(body, (size_t)got);
	}
	*message = wire->incoming;
	message->type = (uint16_t)wire->header.type;
	message->id = wire->header.id;
	wire->incoming = (struct message){ 0 };
	wire->header_received = 0;
	return 1;
}

int wire_wait(struct wire *wire, struct message *message, int timeout_ms)
{
	int64_t deadline = clock_ms() + timeout_ms;
	int result = 0;

	while (result == 0) {
		int events = POLLIN | (wire_has_unsent(wire) ? POLLOUT : 0);

		if (fd_wait(wire->fd, events, timeout_ms < 0 ? -1 : clock_left(deadline)) == 0)
			return -ETIMEDOUT;
		result = wire_receive(wire, message);
		if (result == 0)
			result = wire_flush(wire);
	}
	return result < 0 ? result : 0;
}

int wire_call(struct wire *wire, struct message *request, struct message *reply, int timeout_ms)
{
	int result = wire_send(wire, request);

	return result < 0 ? result : wire_wait(wire, reply, timeout_ms);
}

int wire_post(int fd, struct message message)
{
	struct wire wire;
	int result;

	wire_open(&wire, fd, 0);
	result = wire_send(&wire, &message);
	if (result == 0 && wire_has_unsent(&wire))
		result = -ENOBUFS;
	wire.fd = -1;
	wire_close(&wire);
	return result;
}
