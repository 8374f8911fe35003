#include "server/connection.h"

#include <fcntl.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <utlist.h>

#include "base/address.h"
#include "base/socket.h"
#include "base/wire.h"
#include "config/login.h"
#include "control/protocol.h"
#include "server/auth.h"
#include "server/channel.h"
#include "server/forward.h"
#include "server/host_key.h"
#include "server/listener.h"
#include "server/session.h"
#include "server/unseen.h"

/* What libssh reads in each round. */
#define ROUND_SIZE (4 * KIB)
/* A pump's share of its worker. */
#define ROUNDS_PER_TURN 128
#define TURNS_PER_PUMP 4
/* Data stops when the socket is full, but replies cannot. This many unsent ones end the client. */
#define MAX_UNSENT_PACKETS 32768
#define TYPING_MS 2000
#define TYPING_QUEUE_SIZE (64 * KIB)

bool connection_is_congested(const struct connection *connection)
{
	return (ssh_get_status(connection->ssh) & SSH_WRITE_PENDING) != 0;
}

/* TCP sizes its own buffer, and would stop if we did. */
static void set_queue_size(struct connection *connection, size_t size)
{
	connection->queue_size = size;
	if (!connection->admission.over_tcp)
		socket_set_buffer(connection->admission.fd, size);
}

/*
 * Never below what is queued, so it may take several keys. libssh writes on the strength of an
 * earlier poll, and ends the connection if the socket then takes nothing.
 */
void connection_note_typing(struct connection *connection)
{
	int queued;

	if (connection->queue_size > TYPING_QUEUE_SIZE &&
	    ioctl(connection->admission.fd, SIOCOUTQ, &queued) == 0 &&
	    (size_t)queued < connection->queue_size)
		set_queue_size(connection, MAX((size_t)queued, TYPING_QUEUE_SIZE));
	connection->typing_until = uv_now(&connection->worker->loop) + TYPING_MS;
}

static void check_typing_ended(struct connection *connection)
{
	if (connection->typing_until == 0 ||
	    connection->typing_until > uv_now(&connection->worker->loop))
		return;
	connection->typing_until = 0;
	set_queue_size(connection, SOCKET_BULK_BUFFER_SIZE);
}

size_t connection_chunk_size(const struct connection *connection)
{
	return connection->typing_until != 0 ? WORKER_CHUNK_SIZE / 8 : WORKER_CHUNK_SIZE;
}

void connection_abort(struct connection *connection, const char *reason)
{
	connection->abort_reason = reason;
}

void connection_close(struct connection *connection, const char *reason)
{
	struct worker *worker = connection->worker;
	struct error err;

	if (connection->ssh == NULL && reason != NULL && !connection->admission.over_tcp)
		wire_post(connection->admission.fd,
			  message_from_error(0, error_set(&err, ECANCELED, "%s", reason), &err));
	link_close(&connection->link);
	if (connection->logged_in)
		event_disconnect(&connection->events, reason, connection->socket_traffic.in_bytes,
				 connection->socket_traffic.out_bytes);
	while (connection->channels != NULL)
		channel_abandon(connection->channels);
	listener_close_all(connection);
	auth_end(connection);
	watch_close(&connection->watch);
	timer_close(&connection->resume);
	if (connection->ssh != NULL && reason != NULL) {
		ssh_session_set_disconnect_message(connection->ssh, reason);
		ssh_disconnect(connection->ssh);
	}
	ssh_free(connection->ssh);
	close_fd(&connection->admission.fd);
	DL_DELETE(worker->connections, connection);
	worker_admission_ended(worker, &connection->admission);
	free(connection);
}

static void open_channel(struct connection *connection, ssh_message request)
{
	int type = ssh_message_subtype(request);

	if (!worker_has_room(&connection->events, connection->channel_count)) {
		ssh_message_reply_default(request);
	} else if (type == SSH_CHANNEL_SESSION) {
		session_open(connection, request);
	} else if (type == SSH_CHANNEL_DIRECT_TCPIP) {
		forward_open(connection, request);
		return;
	} else {
		event_refusal(&connection->events,
			      "only TCP ports can be forwarded, not Unix sockets, tunnels or X11",
			      "a channel of another type");
		ssh_message_reply_default(request);
	}
	ssh_message_free(request);
}

/* Takes the request over. */
static void dispatch(struct connection *connection, ssh_message request)
{
	int type = ssh_message_type(request);

	if (type == SSH_REQUEST_AUTH && !connection->logged_in) {
		auth_request(connection, request);
	} else if (type == SSH_REQUEST_CHANNEL_OPEN && connection->logged_in) {
		open_channel(connection, request);
	} else if (type == SSH_REQUEST_GLOBAL && connection->logged_in) {
		listener_request(connection, request);
	} else {
		if (type == SSH_REQUEST_CHANNEL)
			channel_request(connection, request);
		else
			ssh_message_reply_default(request);
		ssh_message_free(request);
	}
}

/* Changes whenever libssh has read or written anything. */
static uint64_t traffic(const struct connection *connection)
{
	return connection->socket_traffic.in_bytes + connection->socket_traffic.out_bytes +
	       connection->packet_traffic.out_packets;
}

static bool has_ended(const struct connection *connection)
{
	return connection->abort_reason != NULL || !ssh_is_connected(connection->ssh) ||
	       (ssh_get_status(connection->ssh) & (SSH_CLOSED | SSH_CLOSED_ERROR)) != 0;
}

static bool wants_to_write(const struct connection *connection)
{
	return (ssh_get_poll_flags(connection->ssh) & SSH_WRITE_PENDING) != 0;
}

/* Lets libssh use the socket, and serves what it queues. Returns false if requests may be left. */
static bool receive(struct connection *connection)
{
	bool drained = false;

	for (int round = 0; round < ROUNDS_PER_TURN && !has_ended(connection); round++) {
		uint64_t before = traffic(connection);
		uint64_t full_round = connection->socket_traffic.in_bytes + ROUND_SIZE;
		ssh_message request;

		unseen_listen(connection);
		request = ssh_message_get(connection->ssh);
		unseen_listen(NULL);
		/* Newer versions discard such data, say so only here, and carry on. */
		if (streq(ssh_get_error(connection->ssh), "Window exceeded"))
			connection_abort(connection, CHANNEL_WINDOW_EXCEEDED);
		drained = request == NULL;
		if (!drained)
			dispatch(connection, request);
		else if (connection->socket_traffic.in_bytes < full_round &&
			 (traffic(connection) == before || !wants_to_write(connection)))
			break;
	}
	return drained && !has_ended(connection);
}

/*
 * Gives each channel a turn, and returns false as soon as one has used the socket: requests may
 * then be queued, and must be seen before any channel acts on later packets. The list rotates, so
 * the next pass starts with the channel after it.
 */
static bool advance_channels(struct connection *connection)
{
	uint64_t before = traffic(connection);

	for (size_t left = connection->channel_count; left > 0; left--) {
		struct channel *channel = connection->channels;

		DL_DELETE(connection->channels, channel);
		DL_APPEND(connection->channels, channel);
		channel_advance(channel);
		if (traffic(connection) != before)
			return false;
	}
	return true;
}

static void on_event(void *connection)
{
	connection_pump(connection);
}

/* It has no link or channel yet, and the link's deadline takes over from that for logging in. */
static void move_out(struct connection *connection)
{
	struct worker *worker = connection->worker;
	struct admission admission = connection->admission;
	struct error err;

	connection->must_move = false;
	watch_close(&connection->watch);
	timer_close(&connection->login_deadline);
	DL_DELETE(worker->connections, connection);
	admission.moved = connection;
	if (worker_admit(&admission, &connection->events, &err) == 0) {
		worker_admission_ended(worker, &admission);
		return;
	}
	DL_APPEND(worker->connections, connection);
	connection_close(connection, err.message);
}

void connection_pump(struct connection *connection)
{
	bool settled = false;

	timer_close(&connection->resume);
	check_typing_ended(connection);
	for (int turn = 0; turn < TURNS_PER_PUMP && !settled && !has_ended(connection); turn++)
		settled = receive(connection) && advance_channels(connection);
	if (!connection_is_congested(connection))
		connection->packets_when_flushed = connection->packet_traffic.out_packets;
	if (connection->packet_traffic.out_packets - connection->packets_when_flushed >
	    MAX_UNSENT_PACKETS)
		connection_abort(connection, "the client does not read its replies");
	if (has_ended(connection)) {
		connection_close(connection, connection->abort_reason);
		return;
	}
	if (connection->must_move) {
		move_out(connection);
		return;
	}
	/* An unsettled connection asks to be called again: at once, unless the socket is full. */
	watch_set(connection->watch,
		  UV_READABLE | (!settled || wants_to_write(connection) ? UV_WRITABLE : 0));
	if (!settled)
		connection->resume = timer_new(&connection->worker->loop, 1, on_event, connection);
}

static void start_ssh(struct connection *connection)
{
	int fd = connection->admission.fd;
	cleanup_close int duplicate = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	int result = SSH_ERROR;

	if (connection->admission.over_tcp)
		address_no_delay(fd);
	set_queue_size(connection, SOCKET_BULK_BUFFER_SIZE);
	connection->watch = watch_new(&connection->worker->loop, fd, on_event, connection);
	connection->ssh = ssh_new();
	if (duplicate >= 0 && connection->watch != NULL && connection->ssh != NULL) {
		ssh_set_blocking(connection->ssh, 0);
		ssh_set_counters(connection->ssh, &connection->socket_traffic,
				 &connection->packet_traffic);
		result = host_keys_accept(connection->ssh, duplicate);
		if (ssh_get_fd(connection->ssh) == duplicate)
			take_fd(&duplicate);
	}
	if (result != SSH_OK) {
		connection_close(connection, "the daemon is out of descriptors");
		return;
	}
	auth_begin(connection);
	if (ssh_handle_key_exchange(connection->ssh) == SSH_ERROR)
		connection_close(connection, NULL);
	else
		connection_pump(connection);
}

static void on_link_ready(void *context)
{
	struct connection *connection = context;
	struct message ready = { .type = MESSAGE_DONE };

	if (connection->admission.over_tcp) {
		auth_sandbox_ready(connection);
		connection_pump(connection);
		return;
	}
	message_add_string(&ready, CONTROL_FIELD_HOST_KEY, host_keys_public());
	if (wire_post(connection->admission.fd, ready) < 0)
		connection_close(connection, NULL);
	else
		start_ssh(connection);
}

static void on_link_progress(void *context, const char *text)
{
	const struct connection *connection = context;

	if (connection->ssh == NULL)
		wire_post(connection->admission.fd, message_from_progress(text));
}

static void on_link_message(void *context, struct message *message)
{
	struct connection *connection = context;

	if (connection->ssh == NULL)
		return;
	if (!channel_deliver(connection, message))
		listener_deliver(connection, message);
	connection_pump(connection);
}

static void on_link_lost(void *context, int result, const struct error *err)
{
	struct connection *connection = context;

	if (!connection->logged_in)
		event_refusal(&connection->events, err->message, "a connection");
	if (connection->ssh == NULL)
		wire_post(connection->admission.fd, message_from_error(0, result, err));
	connection_close(connection, connection->ssh != NULL ? err->message : NULL);
}

static void attach(struct connection *connection)
{
	static const struct link_handler handler = { on_link_ready, on_link_progress,
						     on_link_message, on_link_lost };
	const struct admission *admission = &connection->admission;

	connection->link = link_open(&connection->worker->loop, admission->sandbox,
				     admission->over_tcp ? LEASE_TCP : LEASE_SSH,
				     admission->over_tcp ? address_peer(admission->fd).port
							 : admission->client_pid,
				     &handler, connection);
}

/* A logout may have passed it by on the way. */
static void move_in(struct worker *worker, struct connection *connection)
{
	struct error err;

	connection->worker = worker;
	DL_APPEND(worker->connections, connection);
	connection->watch =
		watch_new(&worker->loop, connection->admission.fd, on_event, connection);
	if (connection->watch == NULL) {
		connection_close(connection, "the daemon cannot watch the connection");
	} else if (login_check(&err) < 0) {
		connection_close(connection, err.message);
	} else {
		attach(connection);
		connection_pump(connection);
	}
}

void connection_start(struct worker *worker, const struct admission *admission)
{
	struct connection *connection;
	struct error err;
	int result;

	if (admission->moved != NULL) {
		move_in(worker, admission->moved);
		return;
	}
	connection = xzalloc(sizeof(*connection));
	connection->worker = worker;
	connection->admission = *admission;
	connection->events =
		(struct event_source){ connection->admission.sandbox, event_new_connection() };
	DL_APPEND(worker->connections, connection);
	result = login_check(&err);
	if (result == 0 && admission->over_tcp)
		result = auth_admit_stranger(connection, &err);
	if (result < 0) {
		event_refusal(&connection->events, err.message, "a connection");
		if (!admission->over_tcp)
			wire_post(admission->fd, message_from_error(0, result, &err));
		connection_close(connection, NULL);
	} else if (admission->over_tcp) {
		start_ssh(connection);
	} else {
		attach(connection);
	}
}
