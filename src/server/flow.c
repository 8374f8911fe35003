#include "server/flow.h"

#include <sys/socket.h>
#include <unistd.h>

#include "base/pipe.h"
#include "base/process.h"
#include "server/unseen.h"

#define DEFAULT_PIPE_SIZE (64 * KIB)
#define BULK_PIPE_SIZE MIB
#define FULL_PACKET_SIZE (16 * KIB)
#define GATHER_SIZE (128 * KIB)

static void grow_pipe(struct flow *flow)
{
	if (!flow->tried_growing)
		pipe_grow(flow->fd, BULK_PIPE_SIZE, &flow->budget_taken);
	flow->tried_growing = true;
}

static void on_ready(void *context)
{
	struct flow *flow = context;

	flow->ready = true;
	connection_pump(flow->connection);
}

void flow_init(struct flow *flow, struct connection *connection)
{
	*flow = (struct flow){ .connection = connection, .fd = -1 };
}

static void drop_backlog(struct flow *flow)
{
	buffer_clear(&flow->backlog);
	flow->backlog_sent = 0;
}

void flow_attach(struct flow *flow, int fd)
{
	flow->fd = fd;
	flow->ready = true;
	flow->watch =
		flow->ended ? NULL : watch_new(&flow->connection->worker->loop, fd, on_ready, flow);
	if (flow->watch == NULL)
		flow_end(flow);
}

void flow_end(struct flow *flow)
{
	pipe_give_back(&flow->budget_taken);
	flow->ended = true;
	watch_close(&flow->watch);
	timer_close(&flow->patience);
	close_fd(&flow->fd);
	drop_backlog(flow);
}

/* Once the reader has gone, the client's bytes are taken and dropped. */
static size_t write_some(struct flow *flow, const void *data, size_t size)
{
	ssize_t written;

	if (flow->ended || !flow->ready)
		return flow->ended ? size : 0;
	written = write(flow->fd, data, size);
	if (written < 0 && errno != EAGAIN && errno != EINTR) {
		flow_end(flow);
		return size;
	}
	if (written < (ssize_t)size) {
		flow->ready = false;
		grow_pipe(flow);
	}
	return written < 0 ? 0 : (size_t)written;
}

size_t inflow_offer(struct flow *flow, const void *data, size_t size)
{
	/* More is likely to follow a full packet, and one large write wakes the reader once. */
	bool gathering = size >= FULL_PACKET_SIZE && size < GATHER_SIZE;
	size_t taken = gathering || flow->backlog.size > 0 ? 0 : write_some(flow, data, size);

	flow->held = size - taken;
	return taken;
}

/* All at once, and only into an empty backlog: libssh 0.10 widens the window at every read. */
static void take_held(struct flow *flow, ssh_channel channel)
{
	size_t size = flow->held;
	int got;

	flow->held = 0;
	got = ssh_channel_read_timeout(channel, buffer_reserve(&flow->backlog, size),
				       (uint32_t)size, 0, 0);
	buffer_commit(&flow->backlog, got > 0 ? (size_t)got : 0);
}

void inflow_advance(struct flow *flow, ssh_channel channel, bool client_eof)
{
	while ((flow->ready || flow->ended) && (flow->backlog.size > 0 || flow->held > 0)) {
		if (flow->backlog.size == 0)
			take_held(flow, channel);
		flow->backlog_sent += write_some(flow, flow->backlog.data + flow->backlog_sent,
						 flow->backlog.size - flow->backlog_sent);
		if (flow->backlog_sent >= flow->backlog.size)
			drop_backlog(flow);
	}
	if (flow->watch == NULL)
		return;
	if (client_eof && flow->backlog.size == 0 && flow->held == 0) {
		shutdown(flow->fd, SHUT_WR);
		flow_end(flow);
	} else {
		watch_set(flow->watch, flow->ready ? 0 : UV_WRITABLE);
	}
}

/* libssh takes nothing during a rekey, even with the window open. */
static size_t send_some(struct flow *flow, ssh_channel channel, bool is_stderr, const char *data,
			size_t size)
{
	uint32_t length = (uint32_t)size_min(size, ssh_channel_window_size(channel));
	channel_writer *writer = is_stderr ? ssh_channel_write_stderr : ssh_channel_write;
	int sent = length == 0 ? 0
		   : flow->has_sent
			   ? writer(channel, data, length)
			   : unseen_first_write(flow->connection, writer, channel, data, length);

	flow->has_sent |= sent > 0;
	return sent > 0 ? (size_t)sent : 0;
}

/* Over a network, the whole window is needed to fill the way. */
static bool is_local_openssh(const struct admission *admission)
{
	cleanup_free char *client =
		admission->over_tcp ? NULL : process_name((pid_t)admission->client_pid);

	return client != NULL && streq(client, "ssh");
}

static void on_patience_ended(void *context)
{
	struct flow *flow = context;

	timer_close(&flow->patience);
	connection_pump(flow->connection);
}

static bool must_pause(struct flow *flow, uint32_t window)
{
	struct connection *connection = flow->connection;
	uv_loop_t *loop = &connection->worker->loop;
	size_t allowance = connection->typing_until != 0 ? PACE_TYPING_ALLOWANCE : PACE_ALLOWANCE;

	if (flow->is_unpaced || pace_allows(&flow->pace, window, allowance, uv_now(loop)))
		return false;
	if (flow->patience != NULL)
		return true;
	flow->is_unpaced = !is_local_openssh(&connection->admission);
	if (!flow->is_unpaced)
		flow->patience = timer_new(loop, PACE_PATIENCE_MS, on_patience_ended, flow);
	return !flow->is_unpaced;
}

static size_t room_for_client(struct flow *flow, ssh_channel channel)
{
	uint32_t window = ssh_channel_window_size(channel);

	if (flow->backlog.size > 0 || connection_is_congested(flow->connection) || window == 0 ||
	    must_pause(flow, window))
		return 0;
	return size_min(window, connection_chunk_size(flow->connection));
}

static void read_once(struct flow *flow, ssh_channel channel, bool is_stderr, bool drain,
		      size_t room)
{
	char *chunk = flow->connection->worker->chunk;
	ssize_t got = read(flow->fd, chunk, room);
	size_t sent;

	flow->ready = false;
	if (got < 0 && (errno == EINTR || (errno == EAGAIN && !drain)))
		return;
	if (got <= 0 && pipe_was_cut(flow->fd)) {
		connection_abort(flow->connection, PIPE_CUT_REASON);
		return;
	}
	if (got <= 0) {
		flow_end(flow);
		return;
	}
	if ((size_t)got >= DEFAULT_PIPE_SIZE / 2)
		grow_pipe(flow);
	sent = send_some(flow, channel, is_stderr, chunk, (size_t)got);
	buffer_add(&flow->backlog, chunk + sent, (size_t)got - sent);
}

void outflow_advance(struct flow *flow, ssh_channel channel, bool is_stderr, bool drain)
{
	size_t room;

	if (flow->backlog.size > 0) {
		flow->backlog_sent +=
			send_some(flow, channel, is_stderr, flow->backlog.data + flow->backlog_sent,
				  flow->backlog.size - flow->backlog_sent);
		if (flow->backlog_sent == flow->backlog.size)
			drop_backlog(flow);
	}
	if (flow->watch == NULL)
		return;
	room = flow->ready || drain ? room_for_client(flow, channel) : 0;
	if (room > 0)
		read_once(flow, channel, is_stderr, drain, room);
	/* A descriptor stays watched until it signals, so a full socket costs idle channels
	 * nothing. */
	if (flow->watch != NULL)
		watch_set(flow->watch, flow->ready ? 0 : UV_READABLE);
}

bool outflow_is_done(const struct flow *flow)
{
	return flow->ended && flow->backlog.size == 0;
}
