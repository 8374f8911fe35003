#include "policy/ip.h"

#include "base/text.h"

#define V4(a, b, c, d, prefix)                                                                     \
	{                                                                                          \
		{ .s6_addr = { [10] = 0xff, 0xff, a, b, c, d } }, IP_V4_OFFSET + (prefix)          \
	}
#define V6(prefix, ...)                                                                            \
	{                                                                                          \
		{ .s6_addr = { __VA_ARGS__ } }, prefix                                             \
	}

static const struct {
	struct in6_addr network;
	int prefix;
} internal_ranges[] = {
	V4(0, 0, 0, 0, 8),
	V4(10, 0, 0, 0, 8),
	V4(100, 64, 0, 0, 10),
	V4(127, 0, 0, 0, 8),
	V4(169, 254, 0, 0, 16),
	V4(172, 16, 0, 0, 12),
	V4(192, 0, 0, 0, 24),
	V4(192, 168, 0, 0, 16),
	V4(198, 18, 0, 0, 15),
	V4(224, 0, 0, 0, 3),
	V4(168, 63, 129, 16, 32), /* Azure's host. */
	V6(96, 0),
	V6(48, 0, 0x64, 0xff, 0x9b, 0, 1),
	V6(32, 0x20, 0x01),
	V6(7, 0xfc),
	V6(9, 0xfe, 0x80),
	V6(8, 0xff),
};

struct in6_addr ip_from_v4(uint32_t host_order)
{
	return (struct in6_addr){ .s6_addr32 = { 0, 0, htonl(0xffff), htonl(host_order) } };
}

bool ip_parse(const char *text, struct in6_addr *address)
{
	struct in_addr v4;

	if (!text_only(text, "0123456789abcdefABCDEFxX.") || inet_aton(text, &v4) == 0)
		return inet_pton(AF_INET6, text, address) == 1;
	*address = ip_from_v4(ntohl(v4.s_addr));
	return true;
}

bool ip_is_standard(const char *text)
{
	struct in6_addr address;

	return inet_pton(AF_INET, text, &address) == 1 || inet_pton(AF_INET6, text, &address) == 1;
}

char *ip_text(const struct in6_addr *address)
{
	char text[INET6_ADDRSTRLEN];
	bool is_v4 = IN6_IS_ADDR_V4MAPPED(address);

	return xstrdup(inet_ntop(is_v4 ? AF_INET : AF_INET6, &address->s6_addr32[is_v4 ? 3 : 0],
				 text, sizeof(text)));
}

struct in6_addr ip_mask(const struct in6_addr *address, int prefix)
{
	struct in6_addr masked = *address;

	for (int i = 0; i < 16; i++, prefix -= 8)
		if (prefix < 8)
			masked.s6_addr[i] &= (uint8_t)(prefix <= 0 ? 0 : 0xff00 >> prefix);
	return masked;
}

struct in6_addr ip_unwrap(const struct in6_addr *address)
{
	const uint32_t *words = address->s6_addr32;

	if (IN6_IS_ADDR_V4COMPAT(address) ||
	    (words[0] == htonl(0x64ff9b) && words[1] == 0 && words[2] == 0))
		return ip_from_v4(ntohl(words[3]));
	if (ntohl(words[0]) >> 16 == 0x2002)
		return ip_from_v4(ntohl(words[0]) << 16 | ntohl(words[1]) >> 16);
	return *address;
}

bool ip_is_internal(const struct in6_addr *network, int prefix)
{
	for (size_t i = 0; i < ARRAY_SIZE(internal_ranges); i++) {
		struct in6_addr masked = ip_mask(network, internal_ranges[i].prefix);

		if (prefix >= internal_ranges[i].prefix &&
		    IN6_ARE_ADDR_EQUAL(&masked, &internal_ranges[i].network))
			return true;
	}
	return false;
}
