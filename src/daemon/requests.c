#include "daemon/requests.h"

#include <config.h>
#include <stdio.h>
#include <unistd.h>
#include <utlist.h>

#include "base/socket.h"
#include "base/watch.h"
#include "base/wire.h"
#include "config/dirs.h"
#include "control/protocol.h"
#include "daemon/peer.h"
#include "daemon/tcp.h"
#include "sandbox/link.h"
#include "server/host_key.h"
#include "server/server.h"

#define REQUEST_TIMEOUT_MS 5000

struct client {
	struct wire wire;
	pid_t pid;
	struct watch *watch;
	struct timer *deadline;
	struct link *link;
	struct client *prev, *next;
};

static struct {
	uv_loop_t *loop;
	int fd;
	struct watch *watch;
	struct client *clients;
	void (*on_idle)(void);
} requests = { .fd = -1 };

static void drop(void *context)
{
	struct client *client = context;

	watch_close(&client->watch);
	timer_close(&client->deadline);
	link_close(&client->link);
	wire_close(&client->wire);
	DL_DELETE(requests.clients, client);
	free(client);
	if (requests.clients == NULL)
		requests.on_idle();
}

static void reply(struct client *client, struct message message)
{
	wire_post(client->wire.fd, message);
	drop(client);
}

static void reply_failure(void *client, int result, const struct error *err)
{
	reply(client, message_from_error(0, result, err));
}

static void on_attached(void *context)
{
	struct client *client = context;
	struct message done = { .type = MESSAGE_DONE };

	link_hand_over(client->link, &done);
	reply(client, done);
}

static void on_progress(void *context, const char *text)
{
	const struct client *client = context;

	wire_post(client->wire.fd, message_from_progress(text));
}

static void admit_ssh(struct client *client, const char *name, const struct message *request)
{
	struct admission admission = {
		.fd = take_fd(&client->wire.fd),
		.client_pid = message_number(request, CONTROL_FIELD_CLIENT_PID),
	};

	snprintf(admission.sandbox, sizeof(admission.sandbox), "%s", name);
	admission.has_keys = message_copy(request, CONTROL_FIELD_TERMINAL_KEYS, &admission.keys,
					  sizeof(admission.keys));
	server_admit(&admission);
	drop(client);
}

static struct message status(void)
{
	struct message done = { .type = MESSAGE_DONE };

	message_add_string(&done, CONTROL_FIELD_VERSION, PACKAGE_VERSION);
	message_add_string(&done, CONTROL_FIELD_HOST_KEY, host_keys_public());
	message_add_string(&done, CONTROL_FIELD_TCP_ADDRESS, tcp_address());
	return done;
}

static int serve(struct client *client, const struct message *request, struct error *err)
{
	static const struct link_handler attaching = { .ready = on_attached,
						       .progress = on_progress,
						       .lost = reply_failure };
	const char *name = message_string(request, CONTROL_FIELD_NAME);
	int result;

	if (request->type == CONTROL_STATUS || request->type == CONTROL_RELOAD) {
		if (request->type == CONTROL_RELOAD && (result = tcp_apply_settings(err)) < 0)
			return result;
		reply(client, status());
		return 0;
	}
	if (request->type != CONTROL_SSH && request->type != CONTROL_ATTACH)
		return error_remedy(
			err, error_set(err, ENOSYS, "the running daemon is older than this sbx"),
			"run: sbx daemon restart");
	if ((result = name_check(name != NULL ? name : "", err)) < 0)
		return result;
	if (request->type == CONTROL_SSH)
		admit_ssh(client, name, request);
	else
		client->link = link_open(requests.loop, name, LEASE_EXEC, (uint32_t)client->pid,
					 &attaching, client);
	return 0;
}

static void on_readable(void *context)
{
	struct client *client = context;
	cleanup_message struct message request = { 0 };
	int result = wire_receive(&client->wire, &request);
	struct error err;

	if (result == 0)
		return;
	if (result == -ECONNRESET) {
		drop(client);
		return;
	}
	watch_close(&client->watch);
	timer_close(&client->deadline);
	if (result < 0)
		error_set(&err, EPROTO,
			  "this socket is for the sbx command; SSH goes through sbx ssh proxy");
	if (result < 0 || (result = serve(client, &request, &err)) < 0)
		reply_failure(client, result, &err);
}

static bool accept_client(void)
{
	int fd = socket_accept(requests.fd);
	struct client *client;
	struct error err;
	int result;

	if (fd < 0)
		return false;
	client = xzalloc(sizeof(*client));
	wire_open(&client->wire, fd, CONTROL_MAX_MESSAGE);
	DL_APPEND(requests.clients, client);
	result = peer_check(fd, &client->pid, &err);
	if (result == 0 &&
	    (client->watch = watch_new(requests.loop, fd, on_readable, client)) == NULL)
		result = error_errno(&err, "the daemon cannot take another client");
	if (result < 0) {
		reply_failure(client, result, &err);
		return true;
	}
	watch_set(client->watch, UV_READABLE);
	client->deadline = timer_new(requests.loop, REQUEST_TIMEOUT_MS, drop, client);
	return true;
}

static void on_connection(void *context)
{
	(void)context;
	accept_client();
}

int requests_listen(uv_loop_t *loop, void (*on_idle)(void), struct error *err)
{
	requests.loop = loop;
	requests.on_idle = on_idle;
	requests.fd = socket_listen(dirs_state(), CONTROL_SOCKET);
	requests.watch = watch_new(loop, requests.fd, on_connection, NULL);
	if (requests.watch == NULL)
		return error_errno(err, "cannot listen on %s/" CONTROL_SOCKET, dirs_state());
	watch_set(requests.watch, UV_READABLE);
	return 0;
}

void requests_stop_listening(void)
{
	/* This refuses new clients, and leaves those in the queue to be accepted. */
	shutdown(requests.fd, SHUT_RD);
	while (accept_client())
		continue;
	watch_close(&requests.watch);
	close_fd(&requests.fd);
}

void requests_drop_all(void)
{
	while (requests.clients != NULL)
		drop(requests.clients);
}

bool requests_pending(void)
{
	return requests.clients != NULL;
}
