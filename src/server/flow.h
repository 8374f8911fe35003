/*
 * The data path: bytes between an SSH channel and a descriptor, one direction each.
 *
 * Neither direction reads more than its other side takes. An inflow that cannot write leaves bytes
 * in libssh, which then stops widening the client's window. An outflow reads only as much as the
 * client's window and its pace allow, and nothing while the socket is behind.
 */
#pragma once

#include "base/buffer.h"
#include "server/connection.h"
#include "server/pace.h"

/* What both directions have. Before flow_attach() there is no descriptor yet. */
struct flow {
	struct connection *connection;
	int fd;
	struct watch *watch;
	bool ready;            /* The descriptor has signalled since it was last used. */
	bool ended;            /* Nothing more passes to or from the descriptor. */
	struct buffer backlog; /* Taken from one side, and not yet accepted by the other. */
	size_t backlog_sent;
	size_t held; /* Inflow only: bytes left in libssh. */
	bool tried_growing;
	size_t budget_taken;

	/* Outflow only. */
	bool has_sent, is_unpaced;
	struct pace pace;
	struct timer *patience;
};

void flow_init(struct flow *flow, struct connection *connection);
/* Owns `fd`. With -1 the flow has ended. */
void flow_attach(struct flow *flow, int fd);
/* Closes the descriptor, and drops the backlog. */
void flow_end(struct flow *flow);

/* For libssh's data callback. Returns how many bytes were taken. */
size_t inflow_offer(struct flow *flow, const void *data, size_t size);
/* After the client's EOF and the last byte, the descriptor is half-closed and the flow ends. */
void inflow_advance(struct flow *flow, ssh_channel channel, bool client_eof);

/* With `drain`, the flow ends as soon as the descriptor has nothing to read. */
void outflow_advance(struct flow *flow, ssh_channel channel, bool is_stderr, bool drain);
/* Whether it has ended, and libssh has every byte. */
bool outflow_is_done(const struct flow *flow);
