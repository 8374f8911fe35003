/*
 * Reaching another machine's sandboxes through its ordinary sshd. Its sbx announces the host key
 * inside that verified connection, and then relays the stream.
 */
#pragma once

#include "proxy/proxy.h"

#define VIA_ANNOUNCEMENT "sbx-host-key-1 "

/* Returns a socket, behind which an ssh runs until the stream ends. `keys` may be NULL. */
int via_connect(const struct proxy_target *target, const struct terminal_keys *keys,
		char **host_key, struct error *err);
/* Returns false for NULL or anything malformed. */
bool via_decode_keys(const char *hex, struct terminal_keys *keys);
