#include "egress/pump.h"

#include <fcntl.h>
#include <openssl/err.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"

#define CHUNK_SIZE (256 * KIB)
#define BULK_SIZE (64 * KIB)
#define HANDSHAKE_TIMEOUT_MS 20000
#define FIRST_REQUEST_TIMEOUT_MS 30000
#define FAREWELL_TIMEOUT_MS 1000

/* What reading or writing can return besides a count. The first two are negated poll() events. */
enum {
	WAIT_READ = -POLLIN,
	WAIT_WRITE = -POLLOUT,
	BROKEN = -0x100
};

struct direction {
	struct side *from, *to;
	char *chunk;
	const char *unsent;
	size_t unsent_size;
	bool ended, is_bulk;
	int pipe[2];           /* Once it is open, the unsent bytes are in it. */
	struct pollfd waiting; /* Its fd is -1 if it can go on. */
};

static ssize_t tls_outcome(SSL *tls, int result)
{
	int code = result > 0 ? SSL_ERROR_NONE : SSL_get_error(tls, result);

	if (code == SSL_ERROR_NONE || code == SSL_ERROR_ZERO_RETURN)
		return code == SSL_ERROR_NONE ? result : 0;
	if (code == SSL_ERROR_WANT_READ || code == SSL_ERROR_WANT_WRITE)
		return code == SSL_ERROR_WANT_READ ? WAIT_READ : WAIT_WRITE;
	ERR_clear_error();
	return BROKEN;
}

static ssize_t side_read(const struct side *side, char *data, size_t size)
{
	ssize_t got;

	if (side->tls != NULL)
		return tls_outcome(side->tls, SSL_read(side->tls, data, (int)size));
	got = recv(side->fd, data, size, 0);
	return got >= 0 ? got : errno == EAGAIN ? WAIT_READ : BROKEN;
}

static ssize_t side_write(const struct side *side, const char *data, size_t size)
{
	ssize_t sent = side->tls != NULL
			       ? tls_outcome(side->tls, SSL_write(side->tls, data, (int)size))
			       : send(side->fd, data, size, MSG_NOSIGNAL);

	if (side->tls != NULL || sent > 0)
		return sent == 0 ? BROKEN : sent;
	return errno == EAGAIN ? WAIT_WRITE : BROKEN;
}

static bool is_wait(ssize_t outcome)
{
	return outcome == WAIT_READ || outcome == WAIT_WRITE;
}

static bool await(const struct side *side, ssize_t outcome, int64_t deadline)
{
	return is_wait(outcome) && fd_wait(side->fd, (int)-outcome, clock_left(deadline)) != 0;
}

static void side_end(const struct side *side)
{
	int64_t deadline = clock_ms() + HANDSHAKE_TIMEOUT_MS;
	int result;

	while (side->tls != NULL && (result = SSL_shutdown(side->tls)) < 0 &&
	       await(side, tls_outcome(side->tls, result), deadline))
		continue;
	shutdown(side->fd, SHUT_WR);
}

bool side_handshake(struct side *side)
{
	int64_t deadline = clock_ms() + HANDSHAKE_TIMEOUT_MS;
	ssize_t outcome;

	while ((outcome = tls_outcome(side->tls, SSL_do_handshake(side->tls))) <= 0)
		if (!await(side, outcome, deadline))
			return false;
	return true;
}

/* Closing with input unread would reset the connection, and the message could be lost with it. */
void side_say_last(struct side *side, const char *text)
{
	int64_t deadline = clock_ms() + FAREWELL_TIMEOUT_MS;
	char ignored[16 * KIB];

	for (ssize_t sent; *text != '\0'; text += sent > 0 ? sent : 0)
		if ((sent = side_write(side, text, strlen(text))) < 0 &&
		    !await(side, sent, deadline))
			return;
	side_end(side);
	while (clock_left(deadline) > 0 && fd_wait(side->fd, POLLIN, clock_left(deadline)) != 0 &&
	       recv(side->fd, ignored, sizeof(ignored), 0) > 0)
		continue;
}

void side_close(struct side *side)
{
	SSL_free(side->tls);
	side->tls = NULL;
	close_fd(&side->fd);
}

static void close_pipe(struct direction *direction)
{
	close_fd(&direction->pipe[0]);
	close_fd(&direction->pipe[1]);
}

/* A pipe spares two copies, but costs more to make than a short exchange takes. */
static void open_pipe(struct direction *direction)
{
	if (pipe2(direction->pipe, O_CLOEXEC | O_NONBLOCK) == 0 &&
	    fcntl(direction->pipe[0], F_SETPIPE_SZ, CHUNK_SIZE) < 0)
		close_pipe(direction);
}

static ssize_t move(int from, int to, size_t size, ssize_t wait)
{
	ssize_t moved = splice(from, NULL, to, NULL, size, SPLICE_F_NONBLOCK);

	return moved >= 0 ? moved : errno == EAGAIN ? wait : BROKEN;
}

static ssize_t take(struct direction *direction, bool is_read)
{
	if (direction->is_bulk && direction->pipe[0] < 0 && !is_read &&
	    direction->from->tls == NULL)
		open_pipe(direction);
	return direction->pipe[1] >= 0
		       ? move(direction->from->fd, direction->pipe[1], CHUNK_SIZE, WAIT_READ)
		       : side_read(direction->from, direction->chunk, CHUNK_SIZE);
}

static ssize_t give(const struct direction *direction)
{
	if (direction->unsent_size == 0)
		return 0;
	return direction->pipe[0] >= 0
		       ? move(direction->pipe[0], direction->to->fd, direction->unsent_size,
			      WAIT_WRITE)
		       : side_write(direction->to, direction->unsent, direction->unsent_size);
}

/* Reads once if nothing is unsent, and writes once. Fails if the source broke, or the reader. */
static int advance(struct direction *direction, struct pump *reading, struct error *err)
{
	bool drained = false;
	ssize_t outcome;

	if (direction->unsent_size == 0) {
		outcome = take(direction, reading != NULL);
		if (outcome == BROKEN)
			return error_set(err, ECONNRESET, "the connection broke");
		direction->ended = outcome == 0;
		if (outcome == 0)
			side_end(direction->to);
		if (outcome <= 0) {
			direction->waiting =
				(struct pollfd){ direction->from->fd, (short)-outcome };
			return 0;
		}
		/* After a short read from a plain socket, another would find it empty. */
		drained = direction->from->tls == NULL && (size_t)outcome < CHUNK_SIZE;
		direction->is_bulk = (size_t)outcome >= BULK_SIZE;
		direction->unsent = direction->chunk;
		direction->unsent_size = (size_t)outcome;
		if (reading != NULL) {
			int result;

			reading->to_server.size = 0;
			if ((result = http_reader_feed(reading->reader, direction->chunk,
						       (size_t)outcome, &reading->to_server, err)) <
			    0)
				return result;
			direction->unsent = buffer_string(&reading->to_server);
			direction->unsent_size = reading->to_server.size;
		}
	}
	outcome = give(direction);
	/* A server that has stopped reading may still have an answer on its way. */
	direction->ended = outcome == BROKEN;
	if (is_wait(outcome)) {
		direction->waiting = (struct pollfd){ direction->to->fd, (short)-outcome };
	} else if (outcome >= 0) {
		direction->unsent += outcome;
		direction->unsent_size -= (size_t)outcome;
		if (drained && direction->unsent_size == 0)
			direction->waiting = (struct pollfd){ direction->from->fd, POLLIN };
	}
	return 0;
}

static bool can_go_on(const struct direction *direction)
{
	return !direction->ended && direction->from->fd >= 0 && direction->waiting.fd < 0;
}

/* Returns false if there is nothing more to wait for. */
static bool wait_for_either(struct direction *up, struct direction *down, int timeout_ms)
{
	struct pollfd watched[] = {
		{ up->ended ? -1 : up->waiting.fd, up->waiting.events },
		{ down->ended ? -1 : down->waiting.fd, down->waiting.events },
		/* A client that has been reset shows, even though nothing is asked of it. */
		{ down->ended ? -1 : up->from->fd, 0 },
	};

	if ((poll(watched, ARRAY_SIZE(watched), timeout_ms) == 0 && !can_go_on(up) &&
	     !can_go_on(down)) ||
	    watched[2].revents != 0)
		return false;
	up->waiting.fd = watched[0].revents != 0 ? -1 : up->waiting.fd;
	down->waiting.fd = watched[1].revents != 0 ? -1 : down->waiting.fd;
	return true;
}

/* TLS may have read ahead. A plain socket seldom has anything yet. */
static struct pollfd first_wait(const struct side *side)
{
	return (struct pollfd){ side->tls != NULL ? -1 : side->fd, POLLIN };
}

int pump_run(struct pump *pump, struct error *err)
{
	/* A thread keeps its chunks. Only the pages that traffic has touched cost memory. */
	static _Thread_local char *chunks;
	struct direction up = { &pump->client, &pump->server, .pipe = { -1, -1 },
				.waiting = first_wait(&pump->client) },
			 down = { &pump->server, &pump->client, .pipe = { -1, -1 },
				  .waiting = first_wait(&pump->server) };
	int64_t deadline = clock_ms() + FIRST_REQUEST_TIMEOUT_MS;
	int result = 0, timeout_ms;

	chunks = chunks != NULL ? chunks : xrealloc(NULL, 2 * CHUNK_SIZE);
	up.chunk = chunks;
	down.chunk = chunks + CHUNK_SIZE;
	do {
		if (can_go_on(&up)) {
			result = advance(&up, pump->reader != NULL ? pump : NULL, err);
			/* The reader's handler may have moved on to another server. */
			if (pump->reader != NULL && down.unsent_size == 0)
				down.waiting.fd = -1;
		}
		if (result == 0 && can_go_on(&down))
			result = advance(&down, NULL, err);
		/* HTTP has no use for a request once the server has finished. */
		if (result < 0 || (up.ended ? down.ended || pump->server.fd < 0
					    : down.ended && pump->reader != NULL))
			break;
		timeout_ms = can_go_on(&up) || can_go_on(&down) ? 0
			     : pump->server.fd >= 0             ? -1
								: clock_left(deadline);
	} while (wait_for_either(&up, &down, timeout_ms));
	if (result == 0 && pump->server.fd < 0 && clock_left(deadline) == 0)
		result = error_set(err, EBADMSG, "the request did not end in time");
	close_pipe(&up);
	close_pipe(&down);
	return result;
}
