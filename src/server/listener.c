#include "server/listener.h"

#include <utlist.h>

#include "policy/forward.h"
#include "sandbox/request.h"
#include "server/forward.h"

#define MAX_LISTENERS 256
#define MAX_HOST_LENGTH 255

struct listener {
	uint32_t id;
	char *host; /* As the client wrote it. NULL for the agent. */
	unsigned asked_port;
	unsigned port; /* 0 until init listens. */
	struct listener *prev, *next;
};

/* The first in a connection's list is waiting for init. */
struct global_request {
	ssh_message message;
	struct global_request *prev, *next;
};

static struct listener *add_listener(struct connection *connection, const char *host, unsigned port)
{
	struct listener *listener = xzalloc(sizeof(*listener));

	listener->id = ++connection->last_id;
	listener->host = xstrdup_or_null(host);
	listener->asked_port = port;
	DL_APPEND(connection->listeners, listener);
	return listener;
}

static void remove_listener(struct connection *connection, struct listener *listener)
{
	if (connection->link != NULL)
		link_send(connection->link,
			  (struct message){ .type = INIT_RELEASE, .id = listener->id });
	DL_DELETE(connection->listeners, listener);
	free(listener->host);
	free(listener);
}

static void drop_request(struct connection *connection)
{
	struct global_request *request = connection->global_requests;

	DL_DELETE(connection->global_requests, request);
	ssh_message_free(request->message);
	free(request);
}

static void answer(struct connection *connection, bool granted, unsigned port)
{
	if (granted)
		ssh_message_global_request_reply_success(connection->global_requests->message,
							 (uint16_t)port);
	else
		ssh_message_reply_default(connection->global_requests->message);
	drop_request(connection);
}

/* Asked again for each connection, so that a change of the settings applies at once. */
static bool is_allowed(struct connection *connection, const char *host, unsigned port)
{
	cleanup_settings struct settings settings = { 0 };

	worker_settings(&settings);
	if (host == NULL ? settings_bool(&settings, SETTING_AGENT_FORWARDING)
			 : forward_may_listen(&settings.values[SETTING_REMOTE_FORWARD], port))
		return true;
	if (host == NULL)
		event_refusal(&connection->events, "ssh.agentForwardingEnabled is false",
			      "agent forwarding");
	else
		event_refusal(&connection->events, "ssh.remoteForward does not list the port",
			      "a remote forward on port %u", port);
	return false;
}

static bool cancel(struct connection *connection, const char *host, unsigned port)
{
	struct listener *listener;

	DL_FOREACH(connection->listeners, listener) {
		if (listener->host != NULL && streq(listener->host, host) &&
		    listener->port == port) {
			remove_listener(connection, listener);
			return true;
		}
	}
	return false;
}

static bool start_listening(struct connection *connection, const char *host, unsigned port)
{
	cleanup_strlist struct strlist addresses = { 0 };
	const struct listener *listener;
	size_t count;

	DL_COUNT(connection->listeners, listener, count);
	if (count >= MAX_LISTENERS) {
		event_refusal(&connection->events, "a connection has at most 256",
			      "a remote forward on port %u", port);
		return false;
	}
	if (strlen(host) > MAX_HOST_LENGTH || !is_allowed(connection, host, port))
		return false;
	forward_listen_addresses(host, &addresses);
	link_send(connection->link,
		  request_socket(INIT_LISTEN, add_listener(connection, host, port)->id, &addresses,
				 port));
	return true;
}

static void serve_requests(struct connection *connection)
{
	while (connection->global_requests != NULL) {
		ssh_message request = connection->global_requests->message;
		const char *host = ssh_message_global_request_address(request);
		unsigned port = (uint16_t)ssh_message_global_request_port(request);
		int type = ssh_message_subtype(request);

		if (type == SSH_GLOBAL_REQUEST_TCPIP_FORWARD &&
		    start_listening(connection, host, port))
			return;
		answer(connection,
		       type == SSH_GLOBAL_REQUEST_CANCEL_TCPIP_FORWARD &&
			       cancel(connection, host, port),
		       0);
	}
}

void listener_request(struct connection *connection, ssh_message request)
{
	struct global_request *queued;
	size_t count;

	DL_COUNT(connection->global_requests, queued, count);
	if (count > MAX_LISTENERS)
		connection_abort(connection, "too many requests for remote forwards");
	queued = xzalloc(sizeof(*queued));
	queued->message = request;
	DL_APPEND(connection->global_requests, queued);
	if (count == 0)
		serve_requests(connection);
}

bool listener_has_agent(const struct connection *connection)
{
	const struct listener *listener;

	DL_SEARCH_SCALAR(connection->listeners, listener, host, NULL);
	return listener != NULL;
}

bool listener_lend_agent(struct connection *connection)
{
	if (!is_allowed(connection, NULL, 0))
		return false;
	if (!listener_has_agent(connection)) {
		link_send(connection->link,
			  (struct message){ .type = INIT_LISTEN_AGENT,
					    .id = add_listener(connection, NULL, 0)->id });
		event_record(&connection->events, "agent", "lent at " INIT_AGENT_SOCKET);
	}
	return true;
}

static void on_listen_result(struct connection *connection, struct listener *listener,
			     const struct message *result)
{
	struct error err;

	if (result->type == INIT_LISTENING)
		listener->port = (uint16_t)message_number(result, INIT_FIELD_PORT);
	answer(connection, listener->port != 0, listener->port);
	if (listener->port != 0) {
		event_record(&connection->events, "listen", "on port %u", listener->port);
	} else {
		message_to_error(result, &err);
		event_record(&connection->events, "listen", "%s", err.message);
		remove_listener(connection, listener);
	}
	serve_requests(connection);
}

void listener_deliver(struct connection *connection, struct message *message)
{
	struct listener *listener;

	DL_SEARCH_SCALAR(connection->listeners, listener, id, message->id);
	if (listener == NULL)
		return;
	if (listener->host != NULL && listener->port == 0)
		on_listen_result(connection, listener, message);
	else if (message->type == INIT_ACCEPTED &&
		 is_allowed(connection, listener->host, listener->asked_port))
		forward_offer(connection, message, listener->host, listener->port);
}

void listener_close_all(struct connection *connection)
{
	while (connection->listeners != NULL)
		remove_listener(connection, connection->listeners);
	while (connection->global_requests != NULL)
		drop_request(connection);
}
