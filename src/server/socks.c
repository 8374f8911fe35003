#include "server/socks.h"

#include <arpa/inet.h>

#define CONNECT 1
#define NO_PASSWORD 0

enum address_type {
	IPV4 = 1,
	NAME = 3,
	IPV6 = 4,
};

static bool copy_name(struct socks *socks, const unsigned char *name, size_t length)
{
	if (length >= sizeof(socks->host) || memchr(name, '\0', length) != NULL)
		return false;
	memcpy(socks->host, name, length);
	socks->host[length] = '\0';
	return true;
}

static void agree(struct socks *socks, const unsigned char *port, struct buffer *answer,
		  const char *bytes, size_t size)
{
	socks->port = (unsigned)port[0] << 8 | port[1];
	socks->done = true;
	buffer_add(answer, bytes, size);
}

/* Version, command, port, address and user. The address 0.0.0.X says that a name follows. */
static ssize_t parse_version_4(struct socks *socks, const unsigned char *data, size_t size,
			       struct buffer *answer)
{
	const unsigned char *end = size > 8 ? memchr(data + 8, '\0', size - 8) : NULL, *name;

	if (end == NULL)
		return 0;
	inet_ntop(AF_INET, data + 4, socks->host, sizeof(socks->host));
	if (memcmp(data + 4, "\0\0\0", 3) == 0 && data[7] != 0) {
		name = end + 1;
		end = memchr(name, '\0', size - (size_t)(name - data));
		if (end == NULL)
			return 0;
		if (!copy_name(socks, name, (size_t)(end - name)))
			return -1;
	}
	if (data[1] != CONNECT)
		return -1;
	agree(socks, data + 2, answer, "\0\x5a\0\0\0\0\0\0", 8);
	return end + 1 - data;
}

/* Version, a count, and that many ways to log in. */
static ssize_t parse_greeting(struct socks *socks, const unsigned char *data, size_t size,
			      struct buffer *answer)
{
	if (size < 2 || size < 2U + data[1])
		return 0;
	if (memchr(data + 2, NO_PASSWORD, data[1]) == NULL)
		return -1;
	socks->greeted = true;
	buffer_add(answer, "\5\0", 2);
	return 2 + data[1];
}

/* Version, command, a zero, the type of the address, the address and the port. */
static ssize_t parse_request(struct socks *socks, const unsigned char *data, size_t size,
			     struct buffer *answer)
{
	size_t length;

	if (size < 5)
		return 0;
	if (data[1] != CONNECT || (data[3] != IPV4 && data[3] != IPV6 && data[3] != NAME))
		return -1;
	length = data[3] == IPV4 ? 4 : data[3] == IPV6 ? 16 : 1U + data[4];
	if (size < 4 + length + 2)
		return 0;
	if (data[3] != NAME)
		inet_ntop(data[3] == IPV4 ? AF_INET : AF_INET6, data + 4, socks->host,
			  sizeof(socks->host));
	else if (!copy_name(socks, data + 5, data[4]))
		return -1;
	agree(socks, data + 4 + length, answer, "\5\0\0\1\0\0\0\0\0\0", 10);
	return (ssize_t)(4 + length + 2);
}

ssize_t socks_parse(struct socks *socks, const unsigned char *data, size_t size,
		    struct buffer *answer)
{
	ssize_t length = -1;

	if (size == 0)
		return 0;
	size = size_min(size, SOCKS_MAX_REQUEST);
	if (data[0] == 4 && !socks->greeted)
		length = parse_version_4(socks, data, size, answer);
	else if (data[0] == 5)
		length = (socks->greeted ? parse_request : parse_greeting)(socks, data, size,
									   answer);
	return length == 0 && size == SOCKS_MAX_REQUEST ? -1 : length;
}
