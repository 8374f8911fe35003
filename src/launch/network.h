/* A sandbox's side of the network, and the start of what serves it. See sandbox/egress.h. */
#pragma once

#include <sys/types.h>

#include "base/message.h"
#include "launch/layout.h"

/* On the host: brings the certificates up to date, and plans the files and variables. */
int network_plan(const struct layout *layout, struct plan *plan, struct error *err);
/* In the new namespaces: sets them up, and puts the sockets in a message for network_serve(). */
int network_set_up(const char *hostname, struct message *sockets, struct error *err);
/* The part of that which needs privilege. `socket` is any of the sandbox's. Sets errno. */
bool network_redirect(int socket);
/* For where that cannot be done. */
void network_note_proxy_only(struct message *sockets, const char *why);
/* On the host again. */
int network_serve(const char *name, pid_t init, const struct message *sockets, struct error *err);
