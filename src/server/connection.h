/*
 * One SSH connection: a libssh session in queue mode, and a link to one sandbox.
 *
 * Many libssh calls read packets and fire channel callbacks before they return. So callbacks only
 * move bytes and set flags, and everything else happens in connection_pump(), which alone frees
 * channels. Every event ends with a pump, and the connection may be gone after it.
 */
#pragma once

#include "base/watch.h"
#include "sandbox/events.h"
#include "sandbox/link.h"
#include "server/worker.h"

struct connection {
	struct worker *worker;
	struct admission admission; /* Its descriptor is watched here; libssh has a duplicate. */
	struct event_source events;
	struct watch *watch;
	ssh_session ssh;
	struct link *link;

	bool logged_in;
	bool is_stranger; /* Counted against SERVER_MAX_STRANGERS. */
	unsigned login_attempts;
	ssh_message held_login; /* A good TCP log-in, while its sandbox starts. */
	bool must_move;         /* To a worker of that sandbox, once the pump is over. */
	struct timer *login_deadline;

	struct channel *channels;
	size_t channel_count;
	struct listener *listeners;
	struct global_request *global_requests;
	uint32_t last_id;

	struct ssh_counter_struct socket_traffic, packet_traffic;
	uint64_t packets_when_flushed;
	struct timer *resume;
	size_t queue_size;
	uint64_t typing_until; /* In the loop's time; 0 once that has passed. */
	const char *abort_reason;
	struct connection *prev, *next;
};

void connection_start(struct worker *worker, const struct admission *admission);
/* `reason` goes to the client and the events; NULL if the client left. Not from within a pump. */
void connection_close(struct connection *connection, const char *reason);
/* Makes the current pump end by closing the connection. */
void connection_abort(struct connection *connection, const char *reason);
void connection_pump(struct connection *connection);

/* Whether the socket is behind, so that nothing more should be read for the client. */
bool connection_is_congested(const struct connection *connection);
/* An echo waits behind all that is queued for the client, so little is queued for a while. */
void connection_note_typing(struct connection *connection);
/* The most that one read for the client should take. */
size_t connection_chunk_size(const struct connection *connection);
