/*
 * Descriptors and timers on a libuv loop. Each is allocated apart from its owner, so the owner may
 * close it and go away at any time, even from the callback. No callback follows a close.
 */
#pragma once

#include <uv.h>

#include "base/util.h"

struct watch;
struct timer;

typedef void watch_callback(void *context);

/*
 * The watch borrows `fd`, and makes it non-blocking. It starts with no events. An error on the
 * descriptor also calls back, and shows at the next read or write. NULL if `fd` cannot be polled.
 */
struct watch *watch_new(uv_loop_t *loop, int fd, watch_callback *callback, void *context);
/* UV_READABLE, UV_WRITABLE, both or 0. Repeating the current events costs nothing. */
void watch_set(struct watch *watch, int events);
/* Comes before closing the descriptor. Accepts NULL, and leaves NULL. */
void watch_close(struct watch **watch);

/* Calls back once, after `delay_ms`. */
struct timer *timer_new(uv_loop_t *loop, uint64_t delay_ms, watch_callback *callback,
			void *context);
/* Accepts NULL, and leaves NULL. */
void timer_close(struct timer **timer);
