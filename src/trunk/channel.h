/* A connection of the sandbox interface at one end of a trunk: a client's, or one to init. */
#pragma once

#include "base/message.h"
#include "trunk/stream.h"

/* A FRAME_MESSAGE holds this, and then the message's body. */
struct envelope {
	uint32_t type;
	uint32_t id;
	uint32_t first_stream; /* The streams that stand for its descriptors are numbered on. */
	uint32_t stream_count;
};

/* Decides what becomes of a message. It may take the contents. */
typedef void channel_handler(uint32_t channel, struct message *message);

/* Owns `fd`. If that is -1, the other end is told that the channel has closed. */
void channel_add(uint32_t id, int fd, size_t max_body, channel_handler *handler);
/* For FRAME_CLOSE. */
void channel_remove(uint32_t id);

/* These two consume the message: it goes to our own connection, or to the other end's. */
void channel_deliver(uint32_t id, struct message *message);
void channel_forward(uint32_t id, struct message *message);
/* The second, for a message whose descriptors have become streams. */
void channel_forward_streams(uint32_t id, struct message *message, uint32_t first_stream);
struct message channel_unwrap(const struct frame *frame, const char *body,
			      struct envelope *envelope);

/* Whose streams those of a message are. */
uint64_t channel_owner(uint32_t id, const struct message *message);
/*
 * Takes an INIT_EXITED, and gives it to `handler` once the output that the process left has been
 * passed on. So a client that has the status also has that output, even if the trunk then fails.
 */
void channel_hold_exit(uint32_t id, struct message *message, enum stream_flag side,
		       channel_handler *handler);
