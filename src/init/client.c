#include "init/client.h"

#include <sys/socket.h>
#include <utlist.h>

#include "init/dial.h"
#include "init/listener.h"
#include "init/spawn.h"
#include "sandbox/protocol.h"

struct client {
	struct source source;
	struct wire wire;
	struct resource *resources;
};

void resource_add(struct resource *resource, const struct resource_kind *kind,
		  struct client *client, uint32_t id)
{
	*resource = (struct resource){ .kind = kind, .client = client, .id = id };
	DL_APPEND(client->resources, resource);
}

void resource_release(struct resource *resource)
{
	DL_DELETE(resource->client->resources, resource);
	resource->kind->release(resource);
}

static void update_events(struct client *client)
{
	bool congested = wire_has_unsent(&client->wire);
	uint32_t events = EPOLLIN | (congested ? EPOLLOUT : 0);
	struct resource *resource;

	if (events == client->source.events)
		return;
	loop_watch(&client->source, events);
	DL_FOREACH(client->resources, resource)
		if (resource->kind->congested != NULL)
			resource->kind->congested(resource, congested);
}

void client_send(struct client *client, struct message message)
{
	if (wire_send(&client->wire, &message) < 0)
		shutdown(client->wire.fd, SHUT_RDWR);
	update_events(client);
}

static int serve(struct client *client, struct message *request, struct error *err)
{
	struct resource *resource;

	switch (request->type) {
	case INIT_SPAWN:
		return spawn_start(client, request, err);
	case INIT_CONNECT:
		dial_start(client, request);
		return 0;
	case INIT_SPARES:
		dial_send_spares(client, request);
		return 0;
	case INIT_LISTEN:
		return listener_start(client, request, err);
	case INIT_LISTEN_AGENT:
		return listener_start_agent(client, request, err);
	case INIT_RESIZE:
	case INIT_SIGNAL:
	case INIT_HANG_UP:
	case INIT_RELEASE:
		DL_SEARCH_SCALAR(client->resources, resource, id, request->id);
		if (resource != NULL && request->type == INIT_RELEASE)
			resource_release(resource);
		else if (resource != NULL && resource->kind->request != NULL)
			resource->kind->request(resource, request);
		return 0;
	default:
		return error_remedy(err,
				    error_set(err, ENOSYS, "an older sbx started this sandbox"),
				    "stop it with sbx stop, and try again");
	}
}

static void on_ready(struct source *source)
{
	struct client *client = CONTAINER_OF(source, struct client, source);
	cleanup_message struct message request = { 0 };
	int result = wire_receive(&client->wire, &request);
	struct error err;

	if (result < 0 || wire_flush(&client->wire) < 0) {
		while (client->resources != NULL)
			resource_release(client->resources);
		loop_watch(source, 0);
		wire_close(&client->wire);
		free(client);
		return;
	}
	if (result == 1 && (result = serve(client, &request, &err)) < 0)
		client_send(client, message_from_error(request.id, result, &err));
	update_events(client);
}

void client_start(int fd)
{
	struct client *client = xzalloc(sizeof(*client));
	struct message hello = { .type = INIT_HELLO };

	client->source = (struct source){ .fd = fd, .ready = on_ready };
	wire_open(&client->wire, fd, INIT_MAX_REQUEST);
	message_add_number(&hello, INIT_FIELD_VERSION, INIT_PROTOCOL_VERSION);
	client_send(client, hello);
}
