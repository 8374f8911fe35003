#include "trunk/channel.h"

#include <uthash.h>

#include "base/loop.h"
#include "base/wire.h"

struct channel {
	struct source source;
	uint32_t id;
	struct wire wire;
	channel_handler *handler;
	UT_hash_handle hh;
};

struct held_exit {
	struct drain drain;
	uint32_t channel;
	struct message message;
	channel_handler *handler;
};

static struct channel *channels;

static struct channel *find(uint32_t id)
{
	struct channel *channel;

	HASH_FIND(hh, channels, &id, sizeof(id), channel);
	return channel;
}

void channel_remove(uint32_t id)
{
	struct channel *channel = find(id);

	if (channel == NULL)
		return;
	HASH_DEL(channels, channel);
	loop_watch(&channel->source, 0);
	wire_close(&channel->wire);
	free(channel);
}

static void update(struct channel *channel, int result)
{
	if (result >= 0) {
		loop_watch(&channel->source,
			   EPOLLIN | (wire_has_unsent(&channel->wire) ? EPOLLOUT : 0));
		return;
	}
	trunk_send(FRAME_CLOSE, channel->id, NULL, 0);
	channel_remove(channel->id);
}

static void on_ready(struct source *source)
{
	struct channel *channel = CONTAINER_OF(source, struct channel, source);
	cleanup_message struct message message = { 0 };
	int result = wire_receive(&channel->wire, &message);

	if (result == 1)
		channel->handler(channel->id, &message);
	update(channel, result < 0 ? result : wire_flush(&channel->wire));
}

void channel_add(uint32_t id, int fd, size_t max_body, channel_handler *handler)
{
	struct channel *channel = xzalloc(sizeof(*channel));

	*channel = (struct channel){ { .fd = fd, .ready = on_ready }, id, .handler = handler };
	wire_open(&channel->wire, fd, max_body);
	HASH_ADD(hh, channels, id, sizeof(id), channel);
	update(channel, fd);
}

void channel_deliver(uint32_t id, struct message *message)
{
	struct channel *channel = find(id);

	if (channel != NULL)
		update(channel, wire_send(&channel->wire, message));
	message_free(message);
}

void channel_forward_streams(uint32_t id, struct message *message, uint32_t first_stream)
{
	struct envelope envelope = { message->type, message->id, first_stream,
				     first_stream != 0 ? (uint32_t)message->fd_count : 0 };
	size_t size = sizeof(envelope) + message->body.size;
	char *room = trunk_reserve(size);

	memcpy(room, &envelope, sizeof(envelope));
	memcpy(room + sizeof(envelope), buffer_string(&message->body), message->body.size);
	trunk_commit(FRAME_MESSAGE, id, size);
	message_free(message);
}

void channel_forward(uint32_t id, struct message *message)
{
	channel_forward_streams(id, message, 0);
}

struct message channel_unwrap(const struct frame *frame, const char *body,
			      struct envelope *envelope)
{
	struct message message = { 0 };

	if (frame->size < sizeof(*envelope))
		trunk_fail("a message is cut short");
	memcpy(envelope, body, sizeof(*envelope));
	message.type = (uint16_t)envelope->type;
	message.id = envelope->id;
	buffer_add(&message.body, body + sizeof(*envelope), frame->size - sizeof(*envelope));
	return message;
}

uint64_t channel_owner(uint32_t id, const struct message *message)
{
	return (uint64_t)id << 32 | message->id;
}

static void on_drained(struct drain *drain)
{
	struct held_exit *held = CONTAINER_OF(drain, struct held_exit, drain);

	held->handler(held->channel, &held->message);
	free(held);
}

void channel_hold_exit(uint32_t id, struct message *message, enum stream_flag side,
		       channel_handler *handler)
{
	struct held_exit *held = xzalloc(sizeof(*held));

	*held = (struct held_exit){
		{ channel_owner(id, message), side, on_drained }, id, *message, handler
	};
	*message = (struct message){ 0 };
	streams_drain(&held->drain);
}
