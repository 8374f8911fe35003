/* Talking to the daemon, and starting and stopping it. Each call blocks, for a stated time. */
#pragma once

#include <sys/types.h>

#include "base/wire.h"
#include "control/protocol.h"

#define cleanup_control __attribute__((cleanup(control_close)))
#define CONTROL_CLOSED                                                                             \
	{                                                                                          \
		.wire = WIRE_CLOSED                                                                \
	}

struct control {
	struct wire wire;
	struct message reply;
	pid_t daemon;
};

/* Consumes the request, and starts the daemon if need be. */
int control_call(struct control *control, struct message request, struct error *err);
/* The same, but fails with ESRCH if no daemon runs. */
int control_call_running(struct control *control, struct message request, struct error *err);
void control_close(struct control *control);

/* Starts a sandbox, and connects to its init. `lease` marks the connection as open. */
int control_attach(const char *name, struct wire *init, int *lease, struct error *err);
