/*
 * sbx-bridge NAME PORT_SPEC|agent|mcp: carries connections from a host port into a sandbox, or from
 * the sandbox to the host's SSH agent or MCP servers. It ends with the sandbox.
 */
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "base/address.h"
#include "base/file.h"
#include "base/helper.h"
#include "base/lock.h"
#include "base/path.h"
#include "base/relay.h"
#include "base/socket.h"
#include "bridge/mcp.h"
#include "config/invocation.h"
#include "config/settings.h"
#include "policy/forward.h"
#include "sandbox/bridge.h"
#include "sandbox/events.h"
#include "sandbox/mcp.h"
#include "sandbox/request.h"

#define MAX_CONNECTIONS 1024
#define INIT_TIMEOUT_MS 10000

static const char *sandbox;
static struct port port; /* Its sandbox_port is 0 for the other kinds. */
static bool is_for_mcp;
static atomic_int connections;

static int reach_init(struct wire *init, struct error *err)
{
	cleanup_free char *dir = sandbox_path(sandbox, "");
	cleanup_message struct message hello = { 0 };

	wire_open(init, socket_connect(dir, INIT_SOCKET), INIT_MAX_REPLY);
	if (init->fd < 0 || wire_wait(init, &hello, INIT_TIMEOUT_MS) < 0)
		return error_set(err, ECONNRESET, "sandbox '%s' does not answer", sandbox);
	return 0;
}

/* These two return a socket, or a negative number. */
static int dial_sandbox(void)
{
	cleanup_wire struct wire init = WIRE_CLOSED;
	cleanup_strlist struct strlist addresses = { 0 };
	cleanup_message struct message reply = { 0 };
	struct message request;
	struct error ignored;

	if (reach_init(&init, &ignored) < 0)
		return -1;
	forward_loopback_addresses("localhost", &addresses);
	request = request_socket(INIT_CONNECT, 1, &addresses, (unsigned)port.sandbox_port);
	if (wire_call(&init, &request, &reply, INIT_TIMEOUT_MS) < 0)
		return -1;
	return reply_take_socket(&reply, &ignored);
}

static int dial_agent(void)
{
	cleanup_free char *file = sandbox_path(sandbox, BRIDGE_AGENT_FILE);
	cleanup_settings struct settings settings = { 0 };
	cleanup_buffer struct buffer path = { 0 };
	cleanup_free char *dir = NULL;
	struct error ignored;

	settings_load(&settings, &ignored);
	if (!settings_bool(&settings, SETTING_AGENT_FORWARDING)) {
		event_refusal(&(struct event_source){ sandbox, 0 },
			      "ssh.agentForwardingEnabled is false", "use of the lent agent");
		return -1;
	}
	if (file_read(file, PATH_MAX, &path, &ignored) < 0)
		return -1;
	dir = path_parent(path.data);
	return socket_connect(dir, path_last(path.data));
}

static void pass_end_on(struct relay *relay)
{
	shutdown(relay->to, SHUT_WR);
	if (relay->write_result < 0)
		shutdown(relay->from, SHUT_RD);
}

static void *carry(void *context)
{
	cleanup_free int *accepted = context;
	cleanup_close int near = *accepted;
	cleanup_close int far = port.sandbox_port != 0 ? dial_sandbox() : dial_agent();
	struct relay outward = { near, far, -1, pass_end_on },
		     back = { far, near, -1, pass_end_on };
	struct error ignored;

	if (far >= 0 && relay_start(&back, &ignored) == 0) {
		relay_run(&outward);
		relay_join(&back);
	}
	connections--;
	return NULL;
}

static void start_carrying(int fd)
{
	int *accepted = xzalloc(sizeof(*accepted));
	pthread_t thread;

	*accepted = fd;
	if (++connections <= MAX_CONNECTIONS && fd >= 0 &&
	    pthread_create(&thread, NULL, carry, accepted) == 0) {
		pthread_detach(thread);
		return;
	}
	if (connections-- > MAX_CONNECTIONS)
		event_refusal(&(struct event_source){ sandbox, 0 }, "it has at most 1024 at once",
			      "a connection to %s",
			      port.sandbox_port != 0 ? "a published port" : "the lent agent");
	close_fd(accepted);
	free(accepted);
}

static void serve(struct wire *init, int listener)
{
	for (;;) {
		struct pollfd watched[] = { { init->fd, POLLIN, 0 }, { listener, POLLIN, 0 } };
		cleanup_message struct message message = { 0 };
		struct error ignored;

		poll(watched, ARRAY_SIZE(watched), -1);
		if (watched[0].revents != 0 && wire_receive(init, &message) < 0)
			return;
		if (message.type == INIT_ACCEPTED && is_for_mcp)
			mcp_serve(sandbox, reply_take_socket(&message, &ignored));
		else if (message.type == INIT_ACCEPTED && listener < 0)
			start_carrying(reply_take_socket(&message, &ignored));
		if (watched[1].revents != 0)
			start_carrying(socket_accept(listener));
	}
}

static int listen_on_host(const char *spec, int *listener, struct error *err)
{
	int result = port_parse(spec, &port, err);

	if (result < 0)
		return result;
	if ((*listener = address_listen(port.address, (unsigned)port.host_port)) < 0)
		return error_remedy(err,
				    error_errno(err, "cannot listen on %s port %d", port.address,
						port.host_port),
				    "choose another host port, or leave it out to get a free one");
	port.host_port = (int)address_local(*listener).port;
	return 0;
}

static int listen_for_mcp(struct wire *init, struct error *err)
{
	struct strlist path = { (char *[]){ MCP_SOCKET, NULL }, 1 };
	struct message request = request_socket(INIT_LISTEN, 1, &path, 0);
	cleanup_message struct message reply = { 0 };

	if (wire_call(init, &request, &reply, INIT_TIMEOUT_MS) < 0 || reply.type != INIT_LISTENING)
		return error_set(err, EIO, "cannot listen on " MCP_SOCKET " in the sandbox");
	return 0;
}

static int start(const char *spec, struct wire *init, int *listener, struct error *err)
{
	cleanup_free char *leases = sandbox_path(sandbox, BRIDGE_LEASES);
	int result = reach_init(init, err);

	is_for_mcp = streq(spec, BRIDGE_MCP);
	if (result == 0 && streq(spec, BRIDGE_AGENT))
		wire_post(init->fd, (struct message){ .type = INIT_LISTEN_AGENT, .id = 1 });
	else if (result == 0)
		result = is_for_mcp ? listen_for_mcp(init, err)
				    : listen_on_host(spec, listener, err);
	if (result < 0)
		return result;
	/* The lease is never closed: it lasts exactly as long as the process. */
	return lease_take(leases, *listener >= 0 ? bridge_port_label(&port, getpid())
						 : bridge_label(spec, getpid())) < 0
		       ? error_errno(err, "cannot lock %s", leases)
		       : 0;
}

int main(int argc, char **argv)
{
	struct message done = { .type = MESSAGE_DONE };
	struct wire init = WIRE_CLOSED;
	struct error err;
	int listener = -1, result = invocation_accept(&argc, &argv, &err);

	if (argc != 2) {
		fputs("sbx-bridge is run by sbx\n", stderr);
		return 2;
	}
	sandbox = argv[0];
	helper_detach();
	signal(SIGPIPE, SIG_IGN);
	process_limit_files(ULONG_MAX);
	if (result < 0 || (result = start(argv[1], &init, &listener, &err)) < 0)
		return helper_finish(result, &err);
	message_add_number(&done, BRIDGE_FIELD_PORT, (uint32_t)port.host_port);
	wire_post(STDOUT_FILENO, done);
	serve(&init, listener);
	/* Not exit(): other threads are still running. */
	_exit(0);
}
