#include "server/tunnel.h"

#include <stdio.h>
#include <unistd.h>
#include <utlist.h>

#include "base/address.h"
#include "base/mover.h"
#include "base/socket.h"
#include "policy/forward.h"
#include "server/caller.h"
#include "server/dial.h"
#include "server/share.h"
#include "server/socks.h"

#define MAX_DOORWAYS 512
/* A tunnel's share of its worker. */
#define STEPS_PER_TURN 8

struct doorway {
	struct lane *lane;
	int fd;
	struct watch *watch;
	struct socks destination; /* Not yet done, for -D. */
	struct doorway *prev, *next;
};

/* One socket, and the bytes that come from it. */
struct end {
	struct tunnel *tunnel;
	struct watch *watch;
	struct mover mover;
	enum move last;
};

struct tunnel {
	struct lane *lane;
	uint32_t id; /* Towards init. */
	struct socks destination;
	struct end host, sandbox;
	struct tunnel *prev, *next;
};

static void close_end(struct end *end)
{
	watch_close(&end->watch);
	close_fd(&end->mover.from);
	mover_reset(&end->mover);
}

static void free_tunnel(struct tunnel *tunnel)
{
	struct lane *lane = tunnel->lane;

	lane->tunnel_bytes_in += tunnel->host.mover.bytes_read;
	lane->tunnel_bytes_out += tunnel->sandbox.mover.bytes_read;
	close_end(&tunnel->host);
	close_end(&tunnel->sandbox);
	DL_DELETE(lane->tunnels, tunnel);
	lane->tunnel_count--;
	share_give_back(lane->admission.sandbox, SHARE_CHANNEL);
	free(tunnel);
}

/* The lane may be gone afterwards. */
static void end_tunnel(struct tunnel *tunnel)
{
	struct lane *lane = tunnel->lane;

	free_tunnel(tunnel);
	lane_check_end(lane);
}

static bool has_ended(const struct end *end)
{
	return end->last == MOVE_END || end->last == MOVE_WRITE_FAILED;
}

static void move_from(struct end *end)
{
	if (has_ended(end))
		return;
	end->last = MOVE_AGAIN;
	for (int step = 0; step < STEPS_PER_TURN && end->last == MOVE_AGAIN; step++)
		end->last = mover_step(&end->mover, end->tunnel->lane->worker->chunk);
	if (end->last == MOVE_END)
		shutdown(end->mover.to, SHUT_WR);
}

/* A turn that ran out goes on when its target can be written, which is usually at once. */
static bool wants_to_write(const struct end *end)
{
	return end->last == MOVE_WAIT_WRITE || end->last == MOVE_AGAIN;
}

static void update_watch(const struct end *end, const struct end *other)
{
	watch_set(end->watch, (has_ended(end) || wants_to_write(end) ? 0 : UV_READABLE) |
				      (wants_to_write(other) ? UV_WRITABLE : 0));
}

static void advance(struct end *signalled, struct end *other)
{
	if (!wants_to_write(signalled))
		move_from(signalled);
	if (wants_to_write(other))
		move_from(other);
	if (has_ended(signalled) && has_ended(other)) {
		end_tunnel(signalled->tunnel);
		return;
	}
	update_watch(signalled, other);
	update_watch(other, signalled);
}

static void dial(struct tunnel *tunnel)
{
	struct lane *lane = tunnel->lane;

	watch_set(tunnel->host.watch, 0);
	if (!dial_start(lane->link, &lane->events, tunnel->id, tunnel->destination.host,
			tunnel->destination.port))
		end_tunnel(tunnel);
}

/* What follows the request stays in the backlog, for the sandbox. */
static void read_socks(struct tunnel *tunnel)
{
	struct mover *mover = &tunnel->host.mover;
	cleanup_buffer struct buffer answer = { 0 };
	ssize_t length = read(mover->from, buffer_reserve(&mover->backlog, SOCKS_MAX_REQUEST),
			      SOCKS_MAX_REQUEST);
	bool failed = length == 0 || (length < 0 && errno != EAGAIN);

	buffer_commit(&mover->backlog, length > 0 ? (size_t)length : 0);
	while (length > 0 && !tunnel->destination.done) {
		length = socks_parse(&tunnel->destination, (unsigned char *)mover->backlog.data,
				     mover->backlog.size, &answer);
		failed = length < 0;
		buffer_drop(&mover->backlog, failed ? 0 : (size_t)length);
	}
	if (failed || (answer.size > 0 &&
		       write(mover->from, answer.data, answer.size) != (ssize_t)answer.size))
		end_tunnel(tunnel);
	else if (tunnel->destination.done)
		dial(tunnel);
	else
		watch_set(tunnel->host.watch, UV_READABLE);
}

static void on_host(void *context)
{
	struct tunnel *tunnel = context;

	if (tunnel->destination.done)
		advance(&tunnel->host, &tunnel->sandbox);
	else
		read_socks(tunnel);
}

static void on_sandbox(void *context)
{
	struct tunnel *tunnel = context;

	advance(&tunnel->sandbox, &tunnel->host);
}

static int join(struct tunnel *tunnel, struct message *message, struct error *err)
{
	int fd = message->type == MESSAGE_FAILED ? message_to_error(message, err)
						 : reply_take_socket(message, err);

	if (fd < 0)
		return fd;
	tunnel->sandbox.mover.from = tunnel->host.mover.to = fd;
	tunnel->sandbox.watch = watch_new(&tunnel->lane->worker->loop, fd, on_sandbox, tunnel);
	return tunnel->sandbox.watch == NULL ? error_errno(err, "cannot watch the socket") : 0;
}

void tunnel_deliver(struct lane *lane, struct message *message)
{
	struct tunnel *tunnel;
	struct error err;
	int result;

	DL_SEARCH_SCALAR(lane->tunnels, tunnel, id, message->id);
	if (tunnel == NULL || !tunnel->destination.done || tunnel->sandbox.watch != NULL)
		return;
	result = join(tunnel, message, &err);
	/* What the client has sent goes first, since the log can wait. */
	if (result == 0)
		move_from(&tunnel->host);
	dial_record(&lane->events, tunnel->destination.host, tunnel->destination.port,
		    result < 0 ? &err : NULL);
	if (result < 0)
		end_tunnel(tunnel);
	else
		advance(&tunnel->sandbox, &tunnel->host);
}

static void on_knock(void *context)
{
	const struct doorway *doorway = context;
	struct lane *lane = doorway->lane;
	cleanup_close int fd = socket_accept(doorway->fd);
	struct tunnel *tunnel;

	if (fd < 0 || !worker_has_room(&lane->events, lane->tunnel_count + 1))
		return;
	tunnel = xzalloc(sizeof(*tunnel));
	*tunnel = (struct tunnel){
		.lane = lane,
		.id = ++lane->last_id,
		.destination = doorway->destination,
		.host = { tunnel,
			  watch_new(&lane->worker->loop, fd, on_host, tunnel),
			  { fd, -1 },
			  MOVE_WAIT_READ },
		.sandbox = { tunnel, NULL, { -1, fd, .may_splice = true }, MOVE_WAIT_READ },
	};
	take_fd(&fd);
	DL_PREPEND(lane->tunnels, tunnel);
	lane->tunnel_count++;
	share_take(lane->admission.sandbox, SHARE_CHANNEL);
	if (tunnel->host.watch == NULL)
		end_tunnel(tunnel);
	else if (tunnel->destination.done)
		dial(tunnel);
	else
		read_socks(tunnel);
}

/* Returns 0, or the errno. */
static int listen_on(struct lane *lane, const char *address, const struct mux_request *request)
{
	int fd = address_listen(address, request->listen_port);
	struct doorway *doorway;

	if (fd < 0)
		return errno;
	doorway = xzalloc(sizeof(*doorway));
	doorway->lane = lane;
	doorway->fd = fd;
	doorway->watch = watch_new(&lane->worker->loop, doorway->fd, on_knock, doorway);
	if (doorway->watch == NULL) {
		close_fd(&doorway->fd);
		free(doorway);
		return ENOMEM;
	}
	doorway->destination.done = request->forward == MUX_LOCAL;
	doorway->destination.port = request->port;
	snprintf(doorway->destination.host, sizeof(doorway->destination.host), "%s", request->host);
	DL_APPEND(lane->doorways, doorway);
	return 0;
}

const char *tunnel_add_doorway(struct lane *lane, const struct mux_request *request)
{
	const char *host = request->listen_host[0] != '\0' ? request->listen_host : "localhost";
	cleanup_strlist struct strlist addresses = { 0 };
	const struct doorway *doorway;
	size_t count;

	DL_COUNT(lane->doorways, doorway, count);
	if (request->forward != MUX_LOCAL && request->forward != MUX_DYNAMIC)
		return "-R";
	if (request->listen_port > UINT16_MAX || request->port > UINT16_MAX)
		return "forwards of Unix sockets";
	if (!forward_loopback_addresses(host, &addresses) ||
	    !caller_shares_network((pid_t)lane->admission.client_pid))
		return "forwards from beyond the daemon's loopback";
	if (count >= MAX_DOORWAYS)
		return "so many forwards";
	/* One address of two is enough, since a host may lack IPv6. Of a taken one, ssh warns. */
	count = 0;
	strlist_foreach(address, &addresses) {
		int code = listen_on(lane, *address, request);

		if (code == EADDRINUSE)
			return "a port that is taken";
		count += code == 0;
	}
	return count > 0 ? NULL : "a port that it cannot listen on";
}

void tunnel_open_doorways(struct lane *lane)
{
	const struct doorway *doorway;

	DL_FOREACH(lane->doorways, doorway)
		watch_set(doorway->watch, UV_READABLE);
}

void tunnel_close_all(struct lane *lane)
{
	while (lane->tunnels != NULL)
		free_tunnel(lane->tunnels);
	while (lane->doorways != NULL) {
		struct doorway *doorway = lane->doorways;

		DL_DELETE(lane->doorways, doorway);
		watch_close(&doorway->watch);
		close_fd(&doorway->fd);
		free(doorway);
	}
}
