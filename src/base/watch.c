#include "base/watch.h"

struct watch {
	uv_poll_t poll;
	int events;
	watch_callback *callback;
	void *context;
};

struct timer {
	uv_timer_t timer;
	watch_callback *callback;
	void *context;
};

static void free_owner(uv_handle_t *handle)
{
	free(handle->data);
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
	struct watch *watch = poll->data;

	(void)events;
	if (status < 0)
		watch->events = 0; /* libuv has stopped the handle. */
	watch->callback(watch->context);
}

struct watch *watch_new(uv_loop_t *loop, int fd, watch_callback *callback, void *context)
{
	struct watch *watch = xzalloc(sizeof(*watch));

	if (fd < 0 || uv_poll_init(loop, &watch->poll, fd) < 0) {
		free(watch);
		return NULL;
	}
	watch->poll.data = watch;
	watch->callback = callback;
	watch->context = context;
	return watch;
}

void watch_set(struct watch *watch, int events)
{
	if (events != watch->events)
		uv_poll_start(&watch->poll, events, on_poll);
	watch->events = events;
}

void watch_close(struct watch **watch)
{
	if (*watch != NULL)
		uv_close((uv_handle_t *)&(*watch)->poll, free_owner);
	*watch = NULL;
}

static void on_timer(uv_timer_t *handle)
{
	struct timer *timer = handle->data;

	timer->callback(timer->context);
}

struct timer *timer_new(uv_loop_t *loop, uint64_t delay_ms, watch_callback *callback, void *context)
{
	struct timer *timer = xzalloc(sizeof(*timer));

	uv_timer_init(loop, &timer->timer);
	timer->timer.data = timer;
	timer->callback = callback;
	timer->context = context;
	uv_timer_start(&timer->timer, on_timer, delay_ms, 0);
	return timer;
}

void timer_close(struct timer **timer)
{
	if (*timer != NULL)
		uv_close((uv_handle_t *)&(*timer)->timer, free_owner);
	*timer = NULL;
}
