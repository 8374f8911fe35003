#include "control/client.h"

#include <unistd.h>

#include "base/helper.h"
#include "base/socket.h"
#include "config/dirs.h"
#include "control/daemon.h"
#include "sandbox/bridge.h"
#include "sandbox/protocol.h"

/* Longer than the daemon waits for a sandbox, so that its report of one arrives. */
#define SANDBOX_TIMEOUT_MS 15000
#define PLAIN_TIMEOUT_MS 5000
/* A daemon that is making way may drop a request that it had not yet read. */
#define ATTEMPTS 3

void control_close(struct control *control)
{
	wire_close(&control->wire);
	message_free(&control->reply);
}

static int connect_daemon(struct control *control, struct error *err)
{
	struct ucred peer;

	control_close(control);
	wire_open(&control->wire, socket_connect(dirs_state(), CONTROL_SOCKET),
		  CONTROL_MAX_MESSAGE);
	if (control->wire.fd < 0 && socket_is_absent(errno))
		return error_set(err, ESRCH, "the daemon is not running");
	if (control->wire.fd < 0 || socket_peer(control->wire.fd, &peer) < 0)
		return error_errno(err, "cannot reach the daemon at %s/" CONTROL_SOCKET,
				   dirs_state());
	if (peer.uid != geteuid())
		return error_remedy(err,
				    error_set(err, EPERM,
					      "the daemon in %s belongs to another user, uid %u",
					      dirs_state(), peer.uid),
				    "set HOME or SBX_HOME to a directory of your own");
	control->daemon = peer.pid;
	return 0;
}

static int exchange(struct control *control, const struct message *request, struct error *err)
{
	bool for_sandbox = request->type == CONTROL_SSH || request->type == CONTROL_ATTACH;
	int timeout_ms = for_sandbox ? SANDBOX_TIMEOUT_MS : PLAIN_TIMEOUT_MS;
	struct message copy = { .type = request->type };
	int result;

	buffer_add(&copy.body, request->body.data, request->body.size);
	/* If this fails, a daemon that refused us has left its reason to be read. */
	wire_send(&control->wire, &copy);
	result = helper_await(&control->wire, &control->reply, timeout_ms);
	if (result == -ETIMEDOUT)
		return error_remedy(err,
				    error_set(err, ETIMEDOUT,
					      "the daemon (pid %d) did not answer within %d s",
					      control->daemon, timeout_ms / 1000),
				    "run: sbx daemon restart");
	if (result < 0)
		return error_remedy(
			err, error_set(err, -result, "lost the daemon: %s", strerror(-result)),
			"see: sbx daemon logs");
	return control->reply.type == MESSAGE_DONE ? 0 : message_to_error(&control->reply, err);
}

static int call(struct control *control, struct message *request, bool start, struct error *err)
{
	int result = -ECONNRESET;

	for (int attempt = 0; attempt < ATTEMPTS && result == -ECONNRESET; attempt++) {
		result = connect_daemon(control, err);
		if (result == -ESRCH && start && (result = daemon_start(err)) == 0)
			result = connect_daemon(control, err);
		if (result == 0)
			result = exchange(control, request, err);
	}
	message_free(request);
	return result;
}

int control_call(struct control *control, struct message request, struct error *err)
{
	return call(control, &request, true, err);
}

int control_call_running(struct control *control, struct message request, struct error *err)
{
	return call(control, &request, false, err);
}

int control_attach(const char *name, struct wire *init, int *lease, struct error *err)
{
	cleanup_control struct control control = CONTROL_CLOSED;
	struct message request = { .type = CONTROL_ATTACH };
	int result;

	bridge_note_agent(name, false);
	message_add_string(&request, CONTROL_FIELD_NAME, name);
	result = control_call(&control, request, err);
	if (result < 0)
		return result;
	wire_open(init, message_take_fd(&control.reply, 0), INIT_MAX_REPLY);
	*lease = message_take_fd(&control.reply, 1);
	return 0;
}
