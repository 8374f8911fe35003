/*
 * The ProxyCommand. It gets a stream to a sandbox's SSH server together with that server's host
 * key, pins the key before the client can look it up, and gives the client the stream.
 */
#pragma once

#include "base/error.h"
#include "sandbox/protocol.h"

struct proxy_target {
	const char *name;
	const char *via;        /* Another machine, or NULL. */
	const char *remote_sbx; /* Its sbx, or NULL to search for it. */
	/* We are that other machine's end: the key is written out, ahead of the stream. */
	bool announce;
	const char *keys_hex; /* The client's terminal keys, as the near end sent them. */
};

/* Returns when the client has the stream, or has finished with it. */
int proxy_run(const struct proxy_target *target, struct error *err);
