/* The daemon as a process. It gets none of its starter's descriptors, signals or variables. */
#pragma once

#include "base/error.h"

/* Returns once a daemon listens. However many callers race, one of them starts it. */
int daemon_start(struct error *err);
/* Becomes the daemon, in the foreground. Returns only on failure. */
int daemon_exec(struct error *err);
/* Starts a new daemon, and leaves the old one to finish its connections. */
int daemon_restart(struct error *err);
/* Ends every daemon and its connections. Returns how many there were. */
int daemon_stop(struct error *err);
void daemon_signal_all(int signal_number);
