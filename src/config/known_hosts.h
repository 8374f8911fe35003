/* Our own known_hosts files: one for this machine's daemon, and one for each `via` host. */
#pragma once

#include "base/error.h"

/* `via` is NULL for this machine. */
char *known_hosts_path(const char *via);
/* Makes `key`, as "TYPE BASE64", the only key that the file trusts. */
int known_hosts_pin(const char *via, const char *key, struct error *err);
