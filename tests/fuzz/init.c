/* What a sandbox's init sends, with descriptors of its choosing, read as the daemon reads it. */
#include "base/file.h"
#include "base/process.h"
#include "base/socket.h"
#include "fuzz.h"
#include "sandbox/link.h"
#include "sandbox/record.h"
#include "sandbox/request.h"
#include "stream.h"

#define SANDBOX "box"

static uv_loop_t loop;
static int listener;
static struct sent sent;
static struct outcome {
	bool is_ready;
	size_t delivered;
	int lost;
} outcome;

void fuzz_prepare(void)
{
	cleanup_free char *dir = sandbox_path(SANDBOX, "");
	struct error err;

	uv_loop_init(&loop);
	REQUIRE_OK(file_make_dirs(dir, &err), &err);
	REQUIRE((listener = socket_listen(dir, INIT_SOCKET)) >= 0);
}

static uint32_t number_sent(uint32_t tag)
{
	size_t size;
	const char *field = stream_field(&sent, tag, &size);
	uint32_t number = 0;

	if (field != NULL && size == sizeof(number))
		memcpy(&number, field, size);
	return number;
}

/* Nothing is taken that could block its reader, and a refusal takes nothing. */
static void check_descriptors(struct message *message)
{
	bool are_streams = sent.fd_count == 1 || sent.fd_count == 3;
	struct streams streams = { -1, -1, -1 };
	struct error err;

	for (size_t i = 0; i < sent.fd_count; i++)
		are_streams &= sent.fds[i] == STREAM_FD_PIPE || sent.fds[i] == STREAM_FD_SOCKET;
	if (message->type == INIT_STARTED) {
		REQUIRE((reply_take_streams(message, &streams, &err) == 0) == are_streams);
		REQUIRE((streams.input >= 0) == are_streams &&
			(streams.output >= 0) == are_streams);
		REQUIRE((streams.error >= 0) == (are_streams && sent.fd_count == 3));
	} else {
		streams.input = reply_take_socket(message, &err);
		REQUIRE((streams.input >= 0) ==
			(sent.fd_count == 1 && sent.fds[0] == STREAM_FD_SOCKET));
	}
	close_fd(&streams.input);
	close_fd(&streams.output);
	close_fd(&streams.error);
}

/* Whatever it says, a failure stays one, and the daemon can pass it on. */
static void check_failure(const struct message *message)
{
	struct error err, again;
	int result = message_to_error(message, &err);
	cleanup_message struct message passed = message_from_error(0, result, &err);

	REQUIRE(result < 0 && message_to_error(&passed, &again) == result);
	REQUIRE(streq(err.message, again.message) && streq(err.remedy, again.remedy));
}

static void on_message(void *context, struct message *message)
{
	cleanup_strlist struct strlist addresses = { 0 };
	const char *address = message_string(message, INIT_FIELD_ADDRESS);
	int code = process_exit_code((int)message_number(message, INIT_FIELD_STATUS));

	(void)context;
	outcome.delivered++;
	REQUIRE(sent.is_whole && message->type == sent.header.type);
	REQUIRE(message->id == sent.header.id && message->fd_count == sent.fd_count);
	REQUIRE(fuzz_same(&message->body, &(struct buffer){ (char *)sent.body, sent.header.size }));
	REQUIRE(message_number(message, INIT_FIELD_PORT) == number_sent(INIT_FIELD_PORT));
	REQUIRE(code >= 0 && code <= UINT8_MAX);
	message_strings(message, INIT_FIELD_ADDRESS, &addresses);
	REQUIRE(address == NULL ? addresses.count == 0 : streq(address, addresses.items[0]));
	check_failure(message);
	check_descriptors(message);
}

static void on_ready(void *context)
{
	(void)context;
	outcome.is_ready = true;
}

static void on_lost(void *context, int result, const struct error *err)
{
	(void)context;
	REQUIRE(outcome.lost == 0 && result < 0 && strstr(err->message, SANDBOX) != NULL);
	outcome.lost = result;
}

static void expect(struct outcome *wanted)
{
	if (!sent.is_whole)
		wanted->lost = sent.is_too_large ? -EMSGSIZE : 0;
	else if (wanted->is_ready)
		wanted->delivered += sent.header.type != INIT_SPARES; /* The link keeps those. */
	else if (sent.header.type == INIT_HELLO &&
		 number_sent(INIT_FIELD_VERSION) == INIT_PROTOCOL_VERSION)
		wanted->is_ready = true;
	else
		wanted->lost = -EPROTO;
}

void fuzz_one(const char *data, size_t size)
{
	static const struct link_handler handler = { .ready = on_ready,
						     .message = on_message,
						     .lost = on_lost };
	struct link *link = link_open(&loop, SANDBOX, LEASE_EXEC, 1, &handler, NULL);
	cleanup_close int init = socket_accept(listener);
	struct outcome wanted = outcome = (struct outcome){ 0 };

	REQUIRE(init >= 0);
	for (; size > 0 && wanted.lost == 0; data += sent.size, size -= sent.size) {
		sent = stream_read(data, size, INIT_MAX_REPLY);
		expect(&wanted);
		stream_send(init, data, sent.size, &sent, &loop);
	}
	/* Before the greeting, the end of the connection would start a launcher. */
	if (wanted.is_ready && wanted.lost == 0) {
		close_fd(&init);
		wanted.lost = -ECONNRESET;
	}
	while (wanted.lost != 0 && outcome.lost == 0)
		uv_run(&loop, UV_RUN_ONCE);
	REQUIRE(fuzz_is_late() ||
		(outcome.is_ready == wanted.is_ready && outcome.delivered == wanted.delivered &&
		 outcome.lost == wanted.lost));
	link_close(&link);
	uv_run(&loop, UV_RUN_NOWAIT);
}
