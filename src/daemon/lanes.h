/*
 * The fast lane's sockets. Its protocol carries no host name, so each sandbox has one, in its own
 * directory. Where there is none, ssh goes to the ProxyCommand without a word.
 */
#pragma once

#include <uv.h>

/* Listens for every sandbox, as they come and go. Failures are logged. */
void lanes_start(uv_loop_t *loop);
/* Clients that have connected are still served. */
void lanes_stop(void);
