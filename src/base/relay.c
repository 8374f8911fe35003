#include "base/relay.h"

#include <poll.h>
#include <unistd.h>

#include "base/file.h"

void relay_run(struct relay *relay)
{
	char chunk[256 * KIB];
	bool draining = false;

	while (relay->write_result == 0) {
		struct pollfd watched[] = { { relay->from, POLLIN, 0 },
					    { relay->drain_fd, POLLIN, 0 } };
		ssize_t got = read(relay->from, chunk, sizeof(chunk));

		if (got > 0)
			relay->write_result = fd_write_all(relay->to, chunk, (size_t)got);
		else if (got < 0 && errno == EAGAIN && !draining)
			draining = poll(watched, 2, -1) > 0 && watched[1].revents != 0;
		else if (got == 0 || errno != EINTR)
			break;
	}
	if (relay->finished != NULL)
		relay->finished(relay);
}

static void *run_thread(void *relay)
{
	relay_run(relay);
	return NULL;
}

int relay_start(struct relay *relay, struct error *err)
{
	int code = pthread_create(&relay->thread, NULL, run_thread, relay);

	return code == 0 ? 0 : error_set(err, code, "cannot start a thread: %s", strerror(code));
}

void relay_join(struct relay *relay)
{
	pthread_join(relay->thread, NULL);
}
