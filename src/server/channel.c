#include "server/channel.h"

#include <utlist.h>

#include "server/share.h"

/* More than libssh ever grants. Version 0.10 accepts data beyond the window all the same. */
#define MAX_HELD (4 * MIB)

/* Data comes by callback, while the packets before it may be requests that are still queued. */
static void keep_order(struct channel *channel)
{
	if (channel->connection->packet_traffic.in_packets == channel->packets_served + 1)
		channel->packets_served++;
	else
		channel->input.ready = false;
}

static int on_data(ssh_session ssh, ssh_channel ssh_side, void *data, uint32_t size, int is_stderr,
		   void *context)
{
	struct channel *channel = context;

	(void)ssh;
	(void)ssh_side;
	if (size > MAX_HELD)
		connection_abort(channel->connection, CHANNEL_WINDOW_EXCEEDED);
	/* libssh would widen the window for bytes that we took, and nothing may follow a CLOSE. */
	if (channel->close_sent)
		return 0;
	if (channel->has_terminal) {
		keep_order(channel);
		connection_note_typing(channel->connection);
	}
	return (int)(is_stderr ? size : inflow_offer(&channel->input, data, size));
}

static void on_eof(ssh_session ssh, ssh_channel ssh_side, void *context)
{
	struct channel *channel = context;

	(void)ssh;
	(void)ssh_side;
	channel->client_eof = true;
}

static void on_close(ssh_session ssh, ssh_channel ssh_side, void *context)
{
	struct channel *channel = context;

	on_eof(ssh, ssh_side, context);
	channel->client_closed = true;
}

void channel_add(struct channel *channel, const struct channel_kind *kind,
		 struct connection *connection)
{
	channel->kind = kind;
	channel->connection = connection;
	channel->id = ++connection->last_id;
	channel->callbacks = (struct ssh_channel_callbacks_struct){
		.size = sizeof(channel->callbacks),
		.userdata = channel,
		.channel_data_function = on_data,
		.channel_eof_function = on_eof,
		.channel_close_function = on_close,
	};
	flow_init(&channel->input, connection);
	flow_init(&channel->output, connection);
	flow_init(&channel->error, connection);
	DL_APPEND(connection->channels, channel);
	connection->channel_count++;
	share_take(connection->admission.sandbox, SHARE_CHANNEL);
}

void channel_bind(struct channel *channel, ssh_channel ssh)
{
	channel->ssh = ssh;
	channel->never_opened =
		ssh == NULL || ssh_set_channel_callbacks(ssh, &channel->callbacks) != SSH_OK;
}

int channel_take_streams(struct channel *channel, struct message *message, struct error *err)
{
	struct streams streams;
	int result;

	if (channel->input.fd >= 0 || channel->output.fd >= 0 || channel->error.fd >= 0)
		return error_set(err, EPROTO, "the sandbox answered twice");
	result = reply_take_streams(message, &streams, err);
	if (result < 0)
		return result;
	flow_attach(&channel->input, streams.input);
	flow_attach(&channel->output, streams.output);
	flow_attach(&channel->error, streams.error);
	return 0;
}

void channel_request(struct connection *connection, ssh_message request)
{
	ssh_channel ssh = ssh_message_channel_request_channel(request);
	struct channel *channel;

	/* A queued request may outlive its channel, and even a refusal would then touch that. */
	DL_SEARCH_SCALAR(connection->channels, channel, ssh, ssh);
	if (channel == NULL || channel->close_sent)
		return;
	if (channel->kind->request != NULL && channel->kind->request(channel, request))
		ssh_message_channel_request_reply_success(request);
	else
		ssh_message_reply_default(request);
}

bool channel_deliver(struct connection *connection, struct message *message)
{
	struct channel *channel;

	DL_SEARCH_SCALAR(connection->channels, channel, id, message->id);
	if (channel != NULL && !channel->close_sent && !channel->never_opened)
		channel->kind->message(channel, message);
	return channel != NULL;
}

static void end_flows(struct channel *channel)
{
	flow_end(&channel->input);
	flow_end(&channel->output);
	flow_end(&channel->error);
}

void channel_abandon(struct channel *channel)
{
	struct connection *connection = channel->connection;

	if (channel->ssh != NULL)
		ssh_remove_channel_callbacks(channel->ssh, &channel->callbacks);
	end_flows(channel);
	DL_DELETE(connection->channels, channel);
	connection->channel_count--;
	share_give_back(connection->admission.sandbox, SHARE_CHANNEL);
	channel->kind->free(channel);
}

static void move_data(struct channel *channel)
{
	inflow_advance(&channel->input, channel->ssh, channel->client_eof);
	if (channel->client_closed) {
		flow_end(&channel->output);
		flow_end(&channel->error);
		return;
	}
	outflow_advance(&channel->error, channel->ssh, true, false);
	outflow_advance(&channel->output, channel->ssh, false, channel->drain_output);
	if (!channel->eof_sent && outflow_is_done(&channel->output) &&
	    outflow_is_done(&channel->error)) {
		channel->eof_sent = true;
		ssh_channel_send_eof(channel->ssh);
	}
}

static void send_close(struct channel *channel)
{
	channel->close_sent = true;
	end_flows(channel);
	if (channel->kind->needs_release)
		link_send(channel->connection->link,
			  (struct message){ .type = INIT_RELEASE, .id = channel->id });
	/* A read widens a small window now. Otherwise late data would, after our CLOSE. */
	if (!channel->client_eof)
		ssh_channel_read_timeout(channel->ssh, &(char){ 0 }, 1, 0, 0);
	/* With output pending, ssh_channel_close() sends an EOF that is still due, and no CLOSE. */
	ssh_channel_send_eof(channel->ssh);
	ssh_channel_close(channel->ssh);
}

void channel_advance(struct channel *channel)
{
	channel->packets_served = channel->connection->packet_traffic.in_packets;
	if (!channel->never_opened && !channel->close_sent && channel->kind->prepare(channel)) {
		move_data(channel);
		if ((channel->eof_sent || channel->client_closed) &&
		    channel->kind->may_close(channel))
			send_close(channel);
	}
	/* Only now is freeing the SSH side free of I/O. */
	if (channel->never_opened || (channel->close_sent && channel->client_closed)) {
		ssh_channel ssh = channel->ssh;

		channel_abandon(channel);
		ssh_channel_free(ssh);
	}
}
