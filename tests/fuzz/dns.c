/* Queries to the sandbox's name server. The C library's resolver reads the replies. */
#include <resolv.h>
#include <strings.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "egress/dns.h"
#include "egress/names.h"
#include "fuzz.h"
#include "sandbox/record.h"

#define SANDBOX "box"
#define MAX_QUERY 1500
#define ANSWER_SIZE 16

static char admitted[NS_MAXDNAME];

bool admit(const char *name, bool log_refusal) IN_PLACE_OF(gate_admits_name);
bool admit(const char *name, bool log_refusal)
{
	(void)log_refusal;
	REQUIRE(strlen(name) <= 253 && text_only(name, "abcdefghijklmnopqrstuvwxyz0123456789.-_"));
	if (text_ends_with(name, ".denied"))
		return false;
	memcpy(admitted, name, strlen(name) + 1);
	return true;
}

void fuzz_prepare(void)
{
	cleanup_free char *dir = sandbox_path(SANDBOX, "");
	struct error err;

	REQUIRE_OK(file_make_dirs(dir, &err), &err);
	names_init(SANDBOX);
}

static void check_reply(const char *query, size_t size, const struct buffer *reply)
{
	const unsigned char *bytes = (const unsigned char *)reply->data;
	ns_msg message;
	ns_rr record;

	REQUIRE(reply->size <= size + ANSWER_SIZE && memcmp(bytes, query, 2) == 0);
	REQUIRE(ns_initparse(bytes, (int)reply->size, &message) == 0);
	REQUIRE(ns_msg_getflag(message, ns_f_qr));
	if (ns_msg_getflag(message, ns_f_rcode) != ns_r_noerror) {
		REQUIRE(ns_msg_count(message, ns_s_an) == 0);
		return;
	}
	REQUIRE(ns_parserr(&message, ns_s_qd, 0, &record) == 0);
	REQUIRE(strcasecmp(ns_rr_name(record), admitted) == 0);
	REQUIRE(ns_msg_count(message, ns_s_an) ==
		(ns_rr_type(record) == ns_t_a && ns_rr_class(record) == ns_c_in));
	if (ns_parserr(&message, ns_s_an, 0, &record) == 0) {
		const char *name = names_lookup((uint32_t)ns_get32(ns_rr_rdata(record)));

		REQUIRE(name != NULL && strcasecmp(name, ns_rr_name(record)) == 0);
	}
}

static void answer(const char *query, size_t size, struct buffer *reply)
{
	cleanup_buffer struct buffer echo = { 0 };

	admitted[0] = '\0';
	dns_answer((const unsigned char *)query, size, reply);
	if (reply->size == 0)
		return;
	check_reply(query, size, reply);
	/* Or two servers could keep each other busy. */
	dns_answer((const unsigned char *)reply->data, reply->size, &echo);
	REQUIRE(echo.size == 0);
}

/* Over TCP, each query gets what it would get as a datagram. */
static void check_stream(const char *data, size_t size)
{
	cleanup_buffer struct buffer wanted = { 0 }, got = { 0 };
	cleanup_close int client = -1;
	cleanup_close int server = fuzz_socket_pair(SOCK_STREAM, &client);

	REQUIRE(fd_write_all(client, data, size) == 0 && shutdown(client, SHUT_WR) == 0);
	dns_serve_stream(server);
	fuzz_drain(client, &got);
	for (size_t length; size >= 2; data += 2 + length, size -= 2 + length) {
		cleanup_buffer struct buffer reply = { 0 };

		length = ns_get16((const unsigned char *)data);
		if (length <= size_min(size - 2, MAX_QUERY))
			answer(data + 2, length, &reply);
		if (reply.size == 0)
			break;
		buffer_add(&wanted, &(uint16_t){ htons((uint16_t)reply.size) }, 2);
		buffer_add(&wanted, reply.data, reply.size);
	}
	REQUIRE(fuzz_same(&wanted, &got));
}

void fuzz_one(const char *data, size_t size)
{
	cleanup_buffer struct buffer reply = { 0 };

	answer(data, size, &reply);
	/* No more replies than the socket holds unread. */
	check_stream(data, size_min(size, 600));
}
