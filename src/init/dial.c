#include "init/dial.h"

#include "base/address.h"
#include "sandbox/protocol.h"

struct dial {
	struct resource resource;
	struct source source;
	struct strlist addresses;
	size_t tried;
	unsigned port;
	int first_error;
};

static void release_dial(struct resource *resource)
{
	struct dial *dial = CONTAINER_OF(resource, struct dial, resource);

	loop_close(&dial->source);
	strlist_free(&dial->addresses);
	free(dial);
}

static const struct resource_kind dial_kind = { .release = release_dial };

static void try_next(struct dial *dial, int last_error)
{
	struct error err;
	int result;

	for (;;) {
		dial->first_error = dial->first_error != 0 ? dial->first_error : last_error;
		if (dial->tried >= dial->addresses.count)
			break;
		dial->source.fd = address_connect(dial->addresses.items[dial->tried++], dial->port);
		if (dial->source.fd >= 0) {
			loop_watch(&dial->source, EPOLLOUT);
			return;
		}
		last_error = errno;
	}
	result = error_set(&err, dial->first_error, "%s", strerror(dial->first_error));
	client_send(dial->resource.client, message_from_error(dial->resource.id, result, &err));
	resource_release(&dial->resource);
}

static void on_connected(struct source *source)
{
	struct dial *dial = CONTAINER_OF(source, struct dial, source);
	struct message connected = { .type = INIT_CONNECTED, .id = dial->resource.id };
	int code = 0;
	socklen_t size = sizeof(code);

	getsockopt(source->fd, SOL_SOCKET, SO_ERROR, &code, &size);
	/* A peer that accepted and hung up at once may have left something to read. */
	if (code != 0 && code != ECONNRESET && code != EPIPE) {
		loop_close(source);
		try_next(dial, code);
		return;
	}
	loop_watch(source, 0);
	message_add_fd(&connected, take_fd(&source->fd));
	client_send(dial->resource.client, connected);
	resource_release(&dial->resource);
}

void dial_start(struct client *client, struct message *request)
{
	struct dial *dial = xzalloc(sizeof(*dial));

	dial->source = (struct source){ .fd = message_take_fd(request, 0), .ready = on_connected };
	dial->port = message_number(request, INIT_FIELD_PORT);
	message_strings(request, INIT_FIELD_ADDRESS, &dial->addresses);
	resource_add(&dial->resource, &dial_kind, client, request->id);
	dial->tried = dial->source.fd >= 0;
	if (dial->source.fd >= 0)
		loop_watch(&dial->source, EPOLLOUT);
	else
		try_next(dial, 0);
}

void dial_send_spares(struct client *client, const struct message *request)
{
	struct message spares = { .type = INIT_SPARES, .id = request->id };

	for (int fd; spares.fd_count < MESSAGE_MAX_FDS && (fd = address_socket(AF_INET)) >= 0;)
		message_add_fd(&spares, fd);
	client_send(client, spares);
}
