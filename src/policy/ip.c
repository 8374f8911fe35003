#include "policy/ip.h"

#include "base/text.h"

static const struct {
	const char *network;
	int prefix;
} internal_ranges[] = {
	{ "0.0.0.0", 8 },        { "10.0.0.0", 8 },    { "100.64.0.0", 10 }, { "127.0.0.0", 8 },
	{ "169.254.0.0", 16 },   { "172.16.0.0", 12 }, { "192.0.0.0", 24 },  { "192.168.0.0", 16 },
	{ "198.18.0.0", 15 },    { "224.0.0.0", 3 },   { "::", 96 },         { "64:ff9b:1::", 48 },
	{ "2001::", 32 },        { "fc00::", 7 },      { "fe80::", 9 },      { "ff00::", 8 },
	{ "168.63.129.16", 32 }, /* Azure's host. */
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
		int length = internal_ranges[i].prefix +
			     (strchr(internal_ranges[i].network, '.') != NULL ? IP_V4_OFFSET : 0);
		struct in6_addr range, masked = ip_mask(network, length);

		if (prefix >= length && ip_parse(internal_ranges[i].network, &range) &&
		    IN6_ARE_ADDR_EQUAL(&masked, &range))
			return true;
	}
	return false;
}
