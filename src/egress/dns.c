#include "egress/dns.h"

#include <arpa/nameser.h>
#include <fcntl.h>
#include <sys/socket.h>

#include "base/file.h"
#include "base/url.h"
#include "egress/gate.h"
#include "egress/names.h"

#define MAX_QUERY 1500
#define FLAG_REPLY 0x80
#define OPCODE_MASK 0x78
#define FLAG_WANTS_RECURSION 0x01
#define FLAG_HAS_RECURSION 0x80
#define STREAM_TIMEOUT_S 10

/* Returns the offset after the question, or 0. A question has no reason to be compressed. */
static size_t read_question(const unsigned char *query, size_t size, struct buffer *name)
{
	size_t at = NS_HFIXEDSZ;

	if (query[4] != 0 || query[5] != 1)
		return 0;
	for (; at < size && query[at] != 0; at += 1U + query[at]) {
		if (query[at] > NS_MAXLABEL || at + 1 + query[at] > size)
			return 0;
		buffer_add(name, query + at + 1, query[at]);
		/* No host has a period within a label, so such a name is made invalid. */
		buffer_add(name, memchr(query + at + 1, '.', query[at]) == NULL ? "." : "/", 1);
	}
	return at + 1 + NS_QFIXEDSZ <= size ? at + 1 + NS_QFIXEDSZ : 0;
}

static ns_rcode look_up(const struct buffer *asked, bool wants_address, uint32_t *address)
{
	cleanup_url struct url url = { 0 };

	if (strcspn(buffer_string(asked), ":/?#@[") != asked->size ||
	    !url_parse(buffer_string(asked), &url) || !gate_admits_name(url.host, wants_address))
		return ns_r_nxdomain;
	*address = wants_address ? names_address(url.host) : 0;
	return wants_address && *address == 0 ? ns_r_servfail : ns_r_noerror;
}

void dns_answer(const unsigned char *query, size_t size, struct buffer *reply)
{
	/* A pointer to the question's name, type A, class IN, 60 s to live, 4 bytes. */
	static const unsigned char record[] = { 0xc0, NS_HFIXEDSZ, 0, ns_t_a, 0, ns_c_in,
						0,    0,           0, 60,     0, 4 };
	cleanup_buffer struct buffer name = { 0 };
	uint32_t address = 0;
	ns_rcode code = ns_r_formerr;
	size_t end;

	if (size < NS_HFIXEDSZ || (query[2] & FLAG_REPLY) != 0)
		return;
	end = (query[2] & OPCODE_MASK) == 0 ? read_question(query, size, &name) : 0;
	if (end != 0)
		code = look_up(&name,
			       memcmp(query + end - NS_QFIXEDSZ, record + 2, NS_QFIXEDSZ) == 0,
			       &address);
	buffer_add(reply,
		   (unsigned char[NS_HFIXEDSZ]){ query[0], query[1],
						 FLAG_REPLY | (query[2] & FLAG_WANTS_RECURSION),
						 (unsigned char)(FLAG_HAS_RECURSION | code), 0,
						 end != 0, 0, address != 0 },
		   NS_HFIXEDSZ);
	buffer_add(reply, query + NS_HFIXEDSZ, end != 0 ? end - NS_HFIXEDSZ : 0);
	if (address != 0) {
		address = htonl(address);
		buffer_add(reply, record, sizeof(record));
		buffer_add(reply, &address, sizeof(address));
	}
}

void dns_serve_datagram(int fd)
{
	cleanup_buffer struct buffer reply = { 0 };
	unsigned char query[MAX_QUERY];
	struct sockaddr_in client;
	socklen_t length = sizeof(client);
	ssize_t size = recvfrom(fd, query, sizeof(query), 0, (struct sockaddr *)&client, &length);

	if (size > 0)
		dns_answer(query, (size_t)size, &reply);
	if (reply.size > 0)
		sendto(fd, reply.data, reply.size, 0, (struct sockaddr *)&client, length);
}

void dns_serve_stream(int fd)
{
	static const struct timeval timeout = { .tv_sec = STREAM_TIMEOUT_S };
	unsigned char query[MAX_QUERY];
	uint16_t length;

	fcntl(fd, F_SETFL, 0);
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
	while (recv(fd, &length, sizeof(length), MSG_WAITALL) == sizeof(length) &&
	       (length = ntohs(length)) <= sizeof(query) &&
	       recv(fd, query, length, MSG_WAITALL) == length) {
		cleanup_buffer struct buffer reply = { 0 };

		dns_answer(query, length, &reply);
		length = htons((uint16_t)reply.size);
		if (reply.size == 0 || send(fd, &length, sizeof(length), MSG_MORE) < 0 ||
		    fd_write_all(fd, reply.data, reply.size) < 0)
			return;
	}
}
