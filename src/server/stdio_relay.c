#include "server/stdio_relay.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/process.h"
#include "base/relay.h"
#include "base/watch.h"
#include "server/caller.h"
#include "server/escape.h"

#define STOP_AGAIN_MS 2
#define RAW_WAIT_MS 1000

/* One for each of the client's descriptors, by their numbers. */
struct direction {
	struct relay relay;
	struct stdio_relay *stdio;
	bool started;
	atomic_bool ended;
};

struct stdio_relay {
	uv_async_t wake;
	void (*changed)(void *context); /* NULL once closed. */
	void *context;
	int fds[3]; /* The client's, until their threads have them. */
	struct direction directions[3];
	struct timer *stop_again;
	bool finishing;

	int terminal, caller_status, exited;
	unsigned terminal_device;
	int64_t raw_deadline; /* 0 unless the client is about to make its terminal raw. */
	int notices;          /* Its stderr again, for escapes. */
	struct escape escape;
	atomic_bool disconnect;
};

static void free_request(uv_fs_t *request)
{
	free(request);
}

/* Closing a file can wait for its file system. */
static void close_in_pool(uv_loop_t *loop, int *fd)
{
	if (*fd >= 0)
		uv_fs_close(loop, xzalloc(sizeof(uv_fs_t)), take_fd(fd), free_request);
}

static void free_stdio(uv_handle_t *wake)
{
	struct stdio_relay *stdio = wake->data;

	close_fd(&stdio->terminal);
	close_fd(&stdio->caller_status);
	close_fd(&stdio->exited);
	close_in_pool(wake->loop, &stdio->notices);
	free(stdio);
}

static bool is_running(const struct direction *direction)
{
	return direction->started && !direction->ended;
}

static void stop_unwanted(void *context)
{
	struct stdio_relay *stdio = context;

	timer_close(&stdio->stop_again);
	for (size_t i = 0; i < ARRAY_SIZE(stdio->directions); i++) {
		if (!is_running(&stdio->directions[i]) ||
		    (stdio->changed != NULL && !(stdio->finishing && i == STDIN_FILENO)))
			continue;
		relay_stop(&stdio->directions[i].relay);
		if (stdio->stop_again == NULL)
			stdio->stop_again =
				timer_new(stdio->wake.loop, STOP_AGAIN_MS, stop_unwanted, stdio);
	}
}

static void on_wake(uv_async_t *wake)
{
	struct stdio_relay *stdio = wake->data;

	if (stdio->changed != NULL) {
		stdio->changed(stdio->context);
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(stdio->directions); i++)
		if (is_running(&stdio->directions[i]))
			return;
	for (size_t i = 0; i < ARRAY_SIZE(stdio->directions); i++)
		if (stdio->directions[i].started)
			relay_join(&stdio->directions[i].relay);
	timer_close(&stdio->stop_again);
	uv_close((uv_handle_t *)wake, free_stdio);
}

struct stdio_relay *stdio_new(uv_loop_t *loop, int *fds, size_t count, void (*changed)(void *),
			      void *context)
{
	struct stdio_relay *stdio = xzalloc(sizeof(*stdio));

	uv_async_init(loop, &stdio->wake, on_wake);
	stdio->wake.data = stdio;
	stdio->changed = changed;
	stdio->context = context;
	stdio->terminal = stdio->caller_status = stdio->exited = stdio->notices = -1;
	for (size_t i = 0; i < ARRAY_SIZE(stdio->fds); i++) {
		stdio->fds[i] = i < count ? take_fd(&fds[i]) : -1;
		stdio->directions[i].stdio = stdio;
	}
	return stdio;
}

static struct stdio_relay *stdio_of(struct relay *relay)
{
	return CONTAINER_OF(relay, struct direction, relay)->stdio;
}

static bool caller_has_terminal(struct relay *relay)
{
	const struct stdio_relay *stdio = stdio_of(relay);

	return caller_may_read(stdio->caller_status, stdio->terminal_device);
}

/* Asks no file system, since one might not answer. */
static bool is_device(int fd)
{
	struct statx status;

	return statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, &status) == 0 &&
	       S_ISCHR(status.stx_mode);
}

bool stdio_has_own_terminal(const struct stdio_relay *stdio)
{
	for (size_t i = 0; i < ARRAY_SIZE(stdio->fds); i++)
		if (is_device(stdio->fds[i]) && tcgetsid(stdio->fds[i]) == getsid(0))
			return true;
	return false;
}

/* A read that waits could take the next line from the shell, so we open the terminal anew. */
bool stdio_check_terminal(struct stdio_relay *stdio, pid_t caller)
{
	int *input = &stdio->fds[STDIN_FILENO];
	cleanup_free char *path = NULL;
	unsigned reopened;

	if (!is_device(*input) || ioctl(*input, TIOCGDEV, &stdio->terminal_device) < 0)
		return true;
	path = xprintf("/proc/self/fd/%d", *input);
	stdio->terminal = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	stdio->caller_status = process_open_status(caller);
	if (stdio->caller_status < 0 || ioctl(stdio->terminal, TIOCGDEV, &reopened) < 0 ||
	    reopened != stdio->terminal_device)
		return false;
	stdio->directions[STDIN_FILENO].relay.may_go_on = caller_has_terminal;
	return dup3(stdio->terminal, *input, O_CLOEXEC) >= 0;
}

int stdio_terminal(const struct stdio_relay *stdio)
{
	return stdio->terminal;
}

static void filter_escapes(struct mover *mover, const char *data, size_t size,
			   struct buffer *output)
{
	struct relay *relay = CONTAINER_OF(mover, struct relay, mover);
	struct stdio_relay *stdio = stdio_of(relay);
	cleanup_buffer struct buffer notice = { 0 };

	escape_filter(&stdio->escape, data, size, output, &notice);
	fd_write_all(stdio->notices, notice.data, notice.size);
	if (stdio->escape.disconnect)
		relay->stopping = stdio->disconnect = true;
}

/* Until ssh has made its terminal raw, that would turn each CRLF of ours into CR CR LF. */
static bool wait_until_raw(struct relay *relay)
{
	const struct stdio_relay *stdio = stdio_of(relay);
	struct termios modes;

	while (!relay->stopping && clock_left(stdio->raw_deadline) > 0 &&
	       tcgetattr(stdio->terminal, &modes) == 0 && (modes.c_oflag & OPOST) != 0)
		poll(NULL, 0, 1);
	relay->may_go_on = NULL;
	return true;
}

void stdio_expect_pty(struct stdio_relay *stdio, uint32_t escape)
{
	stdio->exited = eventfd(0, EFD_CLOEXEC);
	stdio->raw_deadline = clock_ms() + RAW_WAIT_MS;
	stdio->directions[STDOUT_FILENO].relay.may_go_on = wait_until_raw;
	if (escape > UINT8_MAX)
		return;
	stdio->escape.character = (char)escape;
	stdio->notices = fcntl(stdio->fds[STDERR_FILENO], F_DUPFD_CLOEXEC, 0);
	stdio->directions[STDIN_FILENO].relay.mover.filter = filter_escapes;
}

/* In the thread, which closes both ends, since that too can block. */
static void on_finished(struct relay *relay)
{
	struct direction *direction = CONTAINER_OF(relay, struct direction, relay);
	struct stdio_relay *stdio = direction->stdio;

	if (direction == &stdio->directions[STDIN_FILENO])
		shutdown(relay->to, SHUT_WR);
	close_fd(&relay->from);
	close_fd(&relay->to);
	direction->ended = true;
	uv_async_send(&stdio->wake);
}

int stdio_start(struct stdio_relay *stdio, struct streams streams, const char *notice,
		struct error *err)
{
	int inside[] = { streams.input, streams.output, streams.error }, result = 0;

	for (size_t i = 0; i < ARRAY_SIZE(inside); i++) {
		struct direction *direction = &stdio->directions[i];
		struct relay *relay = &direction->relay;
		bool has_notice = i == STDERR_FILENO && notice != NULL;

		if (result == 0 && stdio->fds[i] >= 0 && (inside[i] >= 0 || has_notice)) {
			relay->from = i == STDIN_FILENO ? stdio->fds[i] : inside[i];
			relay->to = i == STDIN_FILENO ? inside[i] : stdio->fds[i];
			relay->drain_fd = i == STDOUT_FILENO ? stdio->exited : -1;
			relay->finished = on_finished;
			relay->mover.may_splice = i == STDOUT_FILENO;
			/* As with ssh, a stderr that takes nothing does not break the program's. */
			relay->keeps_reading = i == STDERR_FILENO;
			if (has_notice)
				buffer_add_string(&relay->mover.backlog, notice);
			result = relay_start(relay, err);
			direction->started = result == 0;
		}
		if (direction->started) {
			stdio->fds[i] = -1;
		} else {
			close_fd(&inside[i]);
			mover_reset(&relay->mover);
		}
	}
	return result;
}

void stdio_finish(struct stdio_relay *stdio)
{
	if (stdio->finishing)
		return;
	stdio->finishing = true;
	if (stdio->exited >= 0)
		eventfd_write(stdio->exited, 1);
	stop_unwanted(stdio);
}

struct stdio_state stdio_state(const struct stdio_relay *stdio)
{
	const struct direction *each = stdio->directions;
	bool ended = !is_running(&each[STDOUT_FILENO]) && !is_running(&each[STDERR_FILENO]);

	return (struct stdio_state){
		.input_ended = !is_running(&each[STDIN_FILENO]),
		.output_ended = ended,
		.output_cut = ended && (each[STDOUT_FILENO].relay.was_cut ||
					each[STDERR_FILENO].relay.was_cut),
		.disconnect = stdio->disconnect,
		.bytes_in = each[STDIN_FILENO].relay.mover.bytes_read,
		.bytes_out = each[STDOUT_FILENO].relay.mover.bytes_read +
			     each[STDERR_FILENO].relay.mover.bytes_read,
	};
}

void stdio_close(struct stdio_relay **stdio)
{
	struct stdio_relay *closing = *stdio;

	if (closing == NULL)
		return;
	*stdio = NULL;
	closing->changed = NULL;
	for (size_t i = 0; i < ARRAY_SIZE(closing->fds); i++)
		close_in_pool(closing->wake.loop, &closing->fds[i]);
	stop_unwanted(closing);
	uv_async_send(&closing->wake);
}
