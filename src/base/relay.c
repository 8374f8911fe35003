#include "base/relay.h"

#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "base/pipe.h"

#define STACK_SIZE (256 * KIB)
#define ASK_AGAIN_MS 20

/* Until they are read, spliced bytes can still change, so the copy has not ended. */
static void await_reader(const struct relay *relay)
{
	struct pollfd gone = { relay->to, 0, 0 };
	int wait_ms = 1;

	while (!relay->stopping && mover_has_unread(&relay->mover) && poll(&gone, 1, wait_ms) <= 0)
		wait_ms += wait_ms < ASK_AGAIN_MS;
}

void relay_run(struct relay *relay)
{
	struct pollfd readable[] = { { relay->from, POLLIN, 0 }, { relay->drain_fd, POLLIN, 0 } };
	struct pollfd writable = { relay->to, POLLOUT, 0 };
	/* Not on the stack, where the guard against clashes would touch every page. */
	char *scratch = xrealloc(NULL, MOVER_SCRATCH_SIZE);
	enum move move = MOVE_AGAIN;
	bool draining = false;

	relay->mover.from = relay->from;
	relay->mover.to = relay->to;
	while (!relay->stopping && move != MOVE_END &&
	       (relay->write_result == 0 || relay->keeps_reading)) {
		if (relay->may_go_on != NULL && !relay->may_go_on(relay)) {
			poll(NULL, 0, ASK_AGAIN_MS);
			continue;
		}
		move = mover_step(&relay->mover, scratch);
		if (move == MOVE_WRITE_FAILED)
			relay->write_result = -errno;
		else if (move == MOVE_WAIT_WRITE)
			poll(&writable, 1, -1);
		else if (move == MOVE_WAIT_READ && draining)
			break;
		else if ((move == MOVE_WAIT_READ || move == MOVE_CAUGHT_UP) && !relay->stopping)
			draining = poll(readable, 2, -1) > 0 && readable[1].revents != 0;
	}
	free(scratch);
	relay->was_cut = move == MOVE_END && pipe_was_cut(relay->from);
	await_reader(relay);
	mover_reset(&relay->mover);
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
	pthread_attr_t attributes;
	int code;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	code = pthread_create(&relay->thread, &attributes, run_thread, relay);
	pthread_attr_destroy(&attributes);
	return code == 0 ? 0 : error_set(err, code, "cannot start a thread: %s", strerror(code));
}

static void only_interrupt(int signal_number)
{
	(void)signal_number;
}

void relay_stop(struct relay *relay)
{
	sigaction(SIGURG, &(struct sigaction){ .sa_handler = only_interrupt }, NULL);
	relay->stopping = true;
	pthread_kill(relay->thread, SIGURG);
}

void relay_join(struct relay *relay)
{
	pthread_join(relay->thread, NULL);
}
