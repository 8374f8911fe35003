#include "base/loop.h"

static int epoll_fd = -1;

void loop_init(void)
{
	epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (epoll_fd < 0)
		abort();
}

void loop_watch(struct source *source, uint32_t events)
{
	struct epoll_event event = { .events = events, .data.ptr = source };
	int operation = events == 0           ? EPOLL_CTL_DEL
			: source->events == 0 ? EPOLL_CTL_ADD
					      : EPOLL_CTL_MOD;

	if (source->fd >= 0 && events != source->events &&
	    epoll_ctl(epoll_fd, operation, source->fd, &event) == 0)
		source->events = events;
}

void loop_close(struct source *source)
{
	loop_watch(source, 0);
	close_fd(&source->fd);
}

bool loop_turn(int timeout_ms)
{
	struct epoll_event event;
	int count = epoll_wait(epoll_fd, &event, 1, timeout_ms);

	if (count == 1) {
		struct source *source = event.data.ptr;

		source->ready(source);
	}
	return count != 0;
}
