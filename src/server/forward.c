#include "server/forward.h"

#include "server/channel.h"
#include "server/dial.h"

struct forward {
	struct channel channel;
	ssh_message request; /* The client's, until init has connected. */
	bool offering;       /* Ours, until the client has answered. */
	char *host, *origin;
	int port, origin_port;
};

static struct forward *forward_of(struct channel *channel)
{
	return CONTAINER_OF(channel, struct forward, channel);
}

static void on_message(struct channel *channel, struct message *message)
{
	struct forward *forward = forward_of(channel);
	struct error err;
	int result;

	if (forward->request == NULL)
		return;
	result = message->type == INIT_CONNECTED ? channel_take_streams(channel, message, &err)
						 : message_to_error(message, &err);
	channel->never_opened = result < 0;
	if (result < 0)
		ssh_message_reply_default(forward->request);
	else
		channel_bind(channel,
			     ssh_message_channel_request_open_reply_accept(forward->request));
	dial_record(&channel->connection->events, forward->host, (unsigned)forward->port,
		    result < 0 ? &err : NULL);
	ssh_message_free(forward->request);
	forward->request = NULL;
}

static bool prepare(struct channel *channel)
{
	struct forward *forward = forward_of(channel);
	int result;

	if (!forward->offering)
		return forward->request == NULL;
	result = forward->host == NULL
			 ? ssh_channel_open_auth_agent(channel->ssh)
			 : ssh_channel_open_reverse_forward(channel->ssh, forward->host,
							    forward->port, forward->origin,
							    forward->origin_port);
	forward->offering = result == SSH_AGAIN;
	/* libssh also reports an error if the client has accepted, sent its bytes and closed. */
	channel->never_opened = result == SSH_ERROR && !channel->client_closed;
	return !forward->offering && !channel->never_opened;
}

static bool may_close(const struct channel *channel)
{
	return channel->input.ended;
}

static void free_forward(struct channel *channel)
{
	struct forward *forward = forward_of(channel);

	ssh_message_free(forward->request);
	free(forward->host);
	free(forward->origin);
	free(forward);
}

static struct forward *new_forward(struct connection *connection, const char *host, int port)
{
	static const struct channel_kind kind = { NULL, on_message, prepare, may_close,
						  free_forward };
	struct forward *forward = xzalloc(sizeof(*forward));

	channel_add(&forward->channel, &kind, connection);
	forward->host = xstrdup_or_null(host);
	forward->port = port;
	return forward;
}

void forward_open(struct connection *connection, ssh_message request)
{
	const char *host = ssh_message_channel_request_open_destination(request);
	int port = ssh_message_channel_request_open_destination_port(request);
	struct forward *forward = new_forward(connection, host, port);

	if (dial_start(connection->link, &connection->events, forward->channel.id, host,
		       (unsigned)port)) {
		forward->request = request;
		return;
	}
	channel_abandon(&forward->channel);
	ssh_message_reply_default(request);
	ssh_message_free(request);
}

void forward_offer(struct connection *connection, struct message *accepted, const char *host,
		   unsigned port)
{
	const char *origin = message_string(accepted, INIT_FIELD_ADDRESS);
	struct forward *forward;
	struct error ignored;

	if (!worker_has_room(&connection->events, connection->channel_count))
		return;
	forward = new_forward(connection, host, (int)port);
	forward->offering = true;
	forward->origin = xstrndup(origin != NULL ? origin : "", INET6_ADDRSTRLEN);
	forward->origin_port = (uint16_t)message_number(accepted, INIT_FIELD_PORT);
	channel_bind(&forward->channel,
		     channel_take_streams(&forward->channel, accepted, &ignored) == 0
			     ? ssh_channel_new(connection->ssh)
			     : NULL);
}
