/* What the fast lane reads: ssh's packets, SOCKS, typed escapes and ssh's command line. */
#include <arpa/inet.h>

#include "fuzz.h"
#include "policy/forward.h"
#include "policy/ip.h"
#include "server/caller.h"
#include "server/escape.h"
#include "server/mux.h"
#include "server/socks.h"

void fuzz_prepare(void)
{
}

static void check_destination(const char *host)
{
	cleanup_strlist struct strlist addresses = { 0 };
	struct in6_addr address;

	REQUIRE(forward_loopback_addresses(host, &addresses) == (addresses.count > 0));
	strlist_foreach(text, &addresses) {
		REQUIRE(ip_parse(*text, &address));
		REQUIRE(IN6_IS_ADDR_LOOPBACK(&address) ||
			(IN6_IS_ADDR_V4MAPPED(&address) && address.s6_addr[12] == IN_LOOPBACKNET));
	}
}

/* The string stands in the packet, after its length. */
static void note_string(const char *text, const char *packet, size_t size, struct buffer *log)
{
	cleanup_buffer struct buffer built = { 0 };

	if (text == NULL)
		return;
	mux_build(&built, NULL, 0, text);
	REQUIRE(memmem(packet, size, built.data + 4, built.size - 4) != NULL);
	buffer_add(log, built.data, built.size);
}

static ssize_t read_packet(const char *data, size_t size, struct socks *unused, struct buffer *log)
{
	cleanup_mux_request struct mux_request request = { 0 };
	ssize_t length = mux_parse(data, size, &request);
	uint32_t head[3];

	(void)unused;
	if (length <= 0)
		return length;
	memcpy(head, data, sizeof(head));
	REQUIRE((size_t)length == sizeof(head[0]) + ntohl(head[0]) + request.fd_count);
	REQUIRE(request.type == ntohl(head[1]) && request.id == ntohl(head[2]));
	REQUIRE((request.type == MUX_NEW_SESSION) == (request.command != NULL));
	REQUIRE((request.type == MUX_OPEN_FORWARD || request.type == MUX_STDIO_FORWARD) ==
		(request.host != NULL));
	buffer_add(log, (uint32_t[]){ request.type, request.port, request.listen_port }, 12);
	note_string(request.term, data, (size_t)length, log);
	note_string(request.command, data, (size_t)length, log);
	note_string(request.listen_host, data, (size_t)length, log);
	note_string(request.host, data, (size_t)length, log);
	strlist_foreach(variable, &request.env)
		note_string(*variable, data, (size_t)length, log);
	check_destination(request.host != NULL ? request.host : "");
	return length;
}

static ssize_t read_socks(const char *data, size_t size, struct socks *socks, struct buffer *log)
{
	size_t before = log->size;
	ssize_t length = socks_parse(socks, (const unsigned char *)data, size, log);

	REQUIRE((length > 0) == (log->size > before));
	REQUIRE(length != 0 || size < SOCKS_MAX_REQUEST);
	REQUIRE(length <= (ssize_t)SOCKS_MAX_REQUEST);
	if (socks->done) {
		buffer_printf(log, "%s %u, in %zd", socks->host, socks->port, length);
		check_destination(socks->host);
	}
	return length;
}

typedef ssize_t message_reader(const char *data, size_t size, struct socks *socks,
			       struct buffer *log);

static void read_stream(message_reader *reader, struct cutter cutter, struct buffer *log)
{
	cleanup_buffer struct buffer waiting = { 0 };
	struct socks socks = { 0 };
	ssize_t length = 0;

	while (length >= 0 && !socks.done && fuzz_next_piece(&cutter)) {
		buffer_add(&waiting, cutter.piece, cutter.size);
		do {
			/* With no room to spare, so that reading past the end shows. */
			cleanup_free char *exact = xzalloc(waiting.size);

			length = reader(memcpy(exact, waiting.data, waiting.size), waiting.size,
					&socks, log);
			REQUIRE(length <= (ssize_t)waiting.size);
			buffer_drop(&waiting, length > 0 ? (size_t)length : 0);
		} while (length > 0 && !socks.done);
	}
	buffer_add_string(log, length < 0 ? "refused" : "");
}

static void check_cuts(message_reader *reader, const char *data, size_t size)
{
	cleanup_buffer struct buffer whole = { 0 }, cut = { 0 };

	read_stream(reader, fuzz_whole(data, size), &whole);
	read_stream(reader, fuzz_cut(data, size), &cut);
	REQUIRE(fuzz_same(&whole, &cut));
}

static bool type_in(struct cutter cutter, struct buffer *passed)
{
	cleanup_buffer struct buffer notice = { 0 };
	struct escape escape = { .character = '~' };

	while (fuzz_next_piece(&cutter))
		escape_filter(&escape, cutter.piece, cutter.size, passed, &notice);
	return escape.disconnect;
}

/* With each escape character at the start of a line doubled, any text passes as it is. */
static void check_escapes(const char *data, size_t size)
{
	cleanup_buffer struct buffer whole = { 0 }, cut = { 0 }, typed = { 0 }, passed = { 0 };

	REQUIRE(type_in(fuzz_whole(data, size), &whole) == type_in(fuzz_cut(data, size), &cut));
	REQUIRE(fuzz_same(&whole, &cut));
	for (size_t i = 0; i < size; i++) {
		if (data[i] == '~' && (i == 0 || data[i - 1] == '\r' || data[i - 1] == '\n'))
			buffer_add_string(&typed, "~");
		buffer_add(&typed, &data[i], 1);
	}
	REQUIRE(!type_in(fuzz_cut(typed.data, typed.size), &passed));
	REQUIRE(fuzz_same(&passed, &(struct buffer){ (char *)data, size }));
}

void fuzz_one(const char *data, size_t size)
{
	cleanup_buffer struct buffer line = { 0 };

	check_cuts(read_packet, data, size);
	check_cuts(read_socks, data, size);
	check_escapes(data, size_min(size, 128));
	buffer_add(&line, data, size);
	caller_option_in(buffer_string(&line), line.size);
}
