/* Our own known_hosts files: one for this machine's daemon, and one for each `via` host. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* `via` is NULL for this machine. */
char *known_hosts_path(const char *via);
/* These take the daemon's keys as it names them, and fail for NULL or anything else. */
int known_hosts_format(const char *host, const char *keys, struct buffer *lines, struct error *err);
/* Makes them the only keys that the file trusts. */
int known_hosts_pin(const char *via, const char *keys, struct error *err);
