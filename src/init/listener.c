#include "init/listener.h"

#include <sys/stat.h>
#include <unistd.h>
#include <utlist.h>

#include "base/address.h"
#include "base/path.h"
#include "base/socket.h"
#include "sandbox/protocol.h"

/* One for each address family. */
#define MAX_SOCKETS 2

struct listening_socket {
	struct source source;
	struct listener *listener;
};

struct listener {
	struct resource resource;
	struct listening_socket sockets[MAX_SOCKETS];
	bool is_agent;
	struct listener *prev, *next;
};

/* Newest first. The first holds the socket, and passes it on when it goes. */
static struct listener *agents;

static void set_congested(struct resource *resource, bool congested)
{
	struct listener *listener = CONTAINER_OF(resource, struct listener, resource);

	for (size_t i = 0; i < MAX_SOCKETS; i++)
		loop_watch(&listener->sockets[i].source, congested ? 0 : EPOLLIN);
}

static void pass_socket(struct listener *from, struct listener *to)
{
	set_congested(&from->resource, true);
	to->sockets[0].source.fd = take_fd(&from->sockets[0].source.fd);
	set_congested(&to->resource, false);
}

static void release_listener(struct resource *resource)
{
	struct listener *listener = CONTAINER_OF(resource, struct listener, resource);

	if (listener == agents && listener->next != NULL)
		pass_socket(listener, listener->next);
	else if (listener == agents)
		unlink(INIT_AGENT_SOCKET);
	if (listener->is_agent)
		DL_DELETE(agents, listener); /* NOLINT(*NullDereference): it is listed. */
	for (size_t i = 0; i < MAX_SOCKETS; i++)
		loop_close(&listener->sockets[i].source);
	free(listener);
}

static const struct resource_kind listener_kind = { .release = release_listener,
						    .congested = set_congested };

static void on_connection(struct source *source)
{
	const struct listener *listener =
		CONTAINER_OF(source, struct listening_socket, source)->listener;
	struct message accepted = { .type = INIT_ACCEPTED, .id = listener->resource.id };
	int fd = socket_accept(source->fd);
	struct endpoint peer;

	if (fd < 0)
		return;
	peer = address_peer(fd);
	message_add_string(&accepted, INIT_FIELD_ADDRESS, peer.host);
	message_add_number(&accepted, INIT_FIELD_PORT, peer.port);
	message_add_fd(&accepted, fd);
	client_send(listener->resource.client, accepted);
}

static struct listener *new_listener(struct client *client, uint32_t id)
{
	struct listener *listener = xzalloc(sizeof(*listener));

	for (size_t i = 0; i < MAX_SOCKETS; i++)
		listener->sockets[i] =
			(struct listening_socket){ { .fd = -1, .ready = on_connection }, listener };
	resource_add(&listener->resource, &listener_kind, client, id);
	return listener;
}

static int listen_at_path(const char *path)
{
	cleanup_free char *dir = path_parent(path);
	int fd = socket_listen(dir, path_last(path));

	if (fd >= 0)
		chmod(path, 0600);
	return fd;
}

int listener_start(struct client *client, const struct message *request, struct error *err)
{
	struct listener *listener = new_listener(client, request->id);
	struct message listening = { .type = INIT_LISTENING, .id = request->id };
	cleanup_strlist struct strlist addresses = { 0 };
	unsigned port = message_number(request, INIT_FIELD_PORT);

	message_strings(request, INIT_FIELD_ADDRESS, &addresses);
	for (size_t i = 0; i < size_min(addresses.count, MAX_SOCKETS); i++) {
		const char *address = addresses.items[i];
		int fd =
			address[0] == '/' ? listen_at_path(address) : address_listen(address, port);

		/* Only the first address must work: a kernel may lack IPv6. */
		if (fd < 0 && i == 0) {
			int result = error_errno(err, "cannot listen on port %u", port);

			resource_release(&listener->resource);
			return result;
		}
		listener->sockets[i].source.fd = fd;
		port = address_local(listener->sockets[0].source.fd).port;
	}
	set_congested(&listener->resource, false);
	message_add_number(&listening, INIT_FIELD_PORT, port);
	client_send(client, listening);
	return 0;
}

int listener_start_agent(struct client *client, const struct message *request, struct error *err)
{
	int fd = agents == NULL ? listen_at_path(INIT_AGENT_SOCKET) : -1;
	struct listener *listener;

	if (agents == NULL && fd < 0)
		return error_errno(err, "cannot listen on " INIT_AGENT_SOCKET);
	listener = new_listener(client, request->id);
	listener->is_agent = true;
	listener->sockets[0].source.fd = fd;
	if (agents != NULL)
		pass_socket(agents, listener);
	DL_PREPEND(agents, listener);
	set_congested(&listener->resource, false);
	return 0;
}
