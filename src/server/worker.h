/*
 * One thread of the server, as its connections see it.
 *
 * It serves one sandbox at a time. A program there can keep a pipe of its session locked for as
 * long as it likes, by a splice that waits, and no flag spares our next read or close that wait.
 */
#pragma once

#include <libssh/server.h>
#include <uv.h>

#include "config/settings.h"
#include "sandbox/events.h"
#include "server/server.h"

/* libssh keeps 10 bytes of the client's usual 32 KiB packet, so whole packets are this long. */
#define WORKER_CHUNK_SIZE (8 * (32 * KIB - 10))

struct worker {
	uv_loop_t loop;
	struct connection *connections;
	struct lane *lanes;
	uv_signal_t resized; /* How clients of the fast lane say that their terminal has changed. */
	char *chunk;         /* Scratch space for one read, on either lane. */
	uv_thread_t thread;
	uv_async_t wake;

	/* The server's mutex guards the rest. */
	char sandbox[NAME_MAX_LENGTH + 1]; /* Empty for TCP clients that have yet to log in. */
	size_t load;
	struct admission *admissions;
	const char *disconnect_reason;
	bool is_resident; /* Any other ends with its last connection. */
	bool stopping, finished;
	struct worker *prev, *next;
};

/* Passes a connection to a worker of its sandbox, from any thread. Records a refusal. */
int worker_admit(const struct admission *admission, const struct event_source *events,
		 struct error *err);
/* Each admission ends with one call of this. */
void worker_admission_ended(struct worker *worker, const struct admission *admission);
/* Reads the settings as they are now. */
void worker_settings(struct settings *settings);
/* Whether a connection with that many channels may have another. Records a refusal if not. */
bool worker_has_room(const struct event_source *events, size_t channels);
