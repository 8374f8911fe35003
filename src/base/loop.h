/* The event loop of init and the trunk. Not libuv, since init is static and must stay small. */
#pragma once

#include <sys/epoll.h>

#include "base/util.h"

struct source {
	int fd;
	uint32_t events;
	void (*ready)(struct source *source);
};

void loop_init(void);
/* Sets the epoll events to wait for. 0 stops waiting, and comes before closing the descriptor. */
void loop_watch(struct source *source, uint32_t events);
void loop_close(struct source *source);
/* Handles one event, so a callback may free any source. Returns false at the timeout. */
bool loop_turn(int timeout_ms);
