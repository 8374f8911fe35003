/* What sessions and forwards share: an SSH channel's flows, its EOF, and its closing. */
#pragma once

#include <libssh/callbacks.h>

#include "sandbox/request.h"
#include "server/flow.h"

#define CHANNEL_WINDOW_EXCEEDED "the client sent more than its window"

struct channel;

struct channel_kind {
	/* A request from the client. Returns whether it was granted. May be NULL. */
	bool (*request)(struct channel *channel, ssh_message request);
	/* A message from init with the channel's id. */
	void (*message)(struct channel *channel, struct message *message);
	/* Runs before the flows. Returns false while the channel is not open. */
	bool (*prepare)(struct channel *channel);
	/* Asked once our EOF has gone, or the client has closed. */
	bool (*may_close)(const struct channel *channel);
	/* Frees the structure that the channel is part of. */
	void (*free)(struct channel *channel);
	bool needs_release; /* Init keeps something under the id after it has answered. */
};

struct channel {
	const struct channel_kind *kind;
	struct connection *connection;
	uint32_t id; /* Towards init. */
	ssh_channel ssh;
	struct ssh_channel_callbacks_struct callbacks;
	struct flow input, output, error;
	bool drain_output;
	bool has_terminal;       /* Its input is typed, and waits for the requests before it. */
	uint64_t packets_served; /* Of the connection's. No request among them is outstanding. */
	bool client_eof, client_closed;
	bool eof_sent, close_sent;
	bool never_opened; /* Set to have it freed without the closing handshake. */
	struct channel *prev, *next;
};

/* Adds a zeroed channel to the connection. */
void channel_add(struct channel *channel, const struct channel_kind *kind,
		 struct connection *connection);
/* Gives it its SSH side. If that is NULL, the channel never opens. */
void channel_bind(struct channel *channel, ssh_channel ssh);
/* Takes the descriptors in a message from init. */
int channel_take_streams(struct channel *channel, struct message *message, struct error *err);

/* Routes a client's request, and answers it. */
void channel_request(struct connection *connection, ssh_message request);
/* Routes a message from init. Returns false if no channel has its id. */
bool channel_deliver(struct connection *connection, struct message *message);
/* Does all that can be done now. May free the channel. */
void channel_advance(struct channel *channel);
/* Frees it without a word to the client, for a connection that is closing. */
void channel_abandon(struct channel *channel);
