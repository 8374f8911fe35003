/* A request on the daemon's socket, served as in sbxd. There is no sandbox. */
#include "base/socket.h"
#include "config/dirs.h"
#include "control/protocol.h"
#include "daemon/requests.h"
#include "daemon/tcp.h"
#include "fuzz.h"
#include "server/host_key.h"
#include "server/server.h"
#include "stream.h"

static uv_loop_t loop;
static struct admission admitted;

void admit(const struct admission *admission) IN_PLACE_OF(server_admit);
void admit(const struct admission *admission)
{
	admitted = *admission;
}

static void on_idle(void)
{
}

void fuzz_prepare(void)
{
	struct error err;

	uv_loop_init(&loop);
	tcp_init(&loop);
	REQUIRE_OK(host_keys_load(&err), &err);
	REQUIRE_OK(requests_listen(&loop, on_idle, &err), &err);
}

/* NULL unless it has a valid one. */
static const char *name_in(const struct sent *request)
{
	size_t size;
	const char *name = stream_field(request, CONTROL_FIELD_NAME, &size);
	struct error ignored;

	return name != NULL && size > 0 && name[size - 1] == '\0' && name_check(name, &ignored) == 0
		       ? name
		       : NULL;
}

/* The SSH server gets the sandbox that was named, and every byte that followed the request. */
static void check_admission(const struct sent *request, const struct buffer *following)
{
	cleanup_buffer struct buffer unread = { 0 };
	size_t size;
	const char *keys = stream_field(request, CONTROL_FIELD_TERMINAL_KEYS, &size);

	REQUIRE(streq(admitted.sandbox, name_in(request)));
	REQUIRE(admitted.has_keys == (keys != NULL && size == sizeof(admitted.keys)));
	REQUIRE(!admitted.has_keys || memcmp(&admitted.keys, keys, size) == 0);
	fuzz_drain(admitted.fd, &unread);
	REQUIRE(fuzz_same(&unread, following));
}

static int wanted_result(const struct sent *request)
{
	uint32_t type = request->header.type;

	if (request->is_too_large)
		return -EMSGSIZE;
	if (type == CONTROL_STATUS || type == CONTROL_RELOAD)
		return 0;
	if (type != CONTROL_SSH && type != CONTROL_ATTACH)
		return -ENOSYS;
	return name_in(request) == NULL ? -EINVAL : -ENOENT;
}

static void check_outcome(struct wire *client, const char *data, size_t size)
{
	struct sent request = stream_read(data, size, CONTROL_MAX_MESSAGE);
	cleanup_message struct message reply = { 0 };
	bool is_answered = wire_receive(client, &reply) == 1;
	struct error err;

	REQUIRE((admitted.fd >= 0) == (request.is_whole && request.header.type == CONTROL_SSH &&
				       name_in(&request) != NULL));
	REQUIRE(is_answered == (admitted.fd < 0 && (request.is_whole || request.is_too_large)));
	if (admitted.fd >= 0)
		check_admission(&request, &(struct buffer){ (char *)data + request.size,
							    size - request.size });
	if (is_answered)
		REQUIRE((reply.type == MESSAGE_DONE ? 0 : message_to_error(&reply, &err)) ==
			wanted_result(&request));
}

void fuzz_one(const char *data, size_t size)
{
	struct sent request = stream_read(data, size, CONTROL_MAX_MESSAGE);
	cleanup_wire struct wire client = WIRE_CLOSED;

	admitted.fd = -1;
	wire_open(&client, socket_connect(dirs_state(), CONTROL_SOCKET), CONTROL_MAX_MESSAGE);
	REQUIRE(client.fd >= 0);
	stream_send(client.fd, data, size, &request, &loop);
	shutdown(client.fd, SHUT_WR);
	do
		uv_run(&loop, UV_RUN_NOWAIT);
	while (requests_pending());
	if (!fuzz_is_late())
		check_outcome(&client, data, size);
	close_fd(&admitted.fd);
}
