/* One thread of the server, as its connections see it. */
#pragma once

#include <libssh/server.h>
#include <stdatomic.h>
#include <uv.h>

#include "config/settings.h"
#include "sandbox/events.h"
#include "server/server.h"

/* libssh keeps 10 bytes of the client's usual 32 KiB packet, so whole packets are this long. */
#define WORKER_CHUNK_SIZE (8 * (32 * KIB - 10))

struct worker {
	uv_loop_t loop;
	ssh_bind bind;
	struct connection *connections;
	struct lane *lanes;
	uv_signal_t resized; /* How clients of the fast lane say that their terminal has changed. */
	char *chunk;         /* Scratch space for one read, on either lane. */
	atomic_size_t load;

	uv_thread_t thread;
	uv_async_t wake;
	uv_mutex_t mutex; /* Guards the rest. */
	struct admission *admissions;
	const char *disconnect_reason;
	bool stopping;
};

/* Each admission ends with one call of this. */
void worker_connection_ended(struct worker *worker);
/* Reads the settings as they are now. */
void worker_settings(struct settings *settings);
/* Whether a connection with that many channels may have another. Records a refusal if not. */
bool worker_has_room(const struct event_source *events, size_t channels);
