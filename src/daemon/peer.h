/* Who may use the daemon's sockets: its own user, from outside any sandbox. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Logs a refusal. For the main thread. */
int peer_check(int fd, pid_t *pid, struct error *err);
