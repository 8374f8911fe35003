#include "policy/forward.h"

#include <arpa/inet.h>
#include <strings.h>

#include "base/text.h"

bool forward_loopback_addresses(const char *host, struct strlist *addresses)
{
	struct in_addr v4;
	struct in6_addr v6;

	if (strcasecmp(host, "localhost") == 0 || strcasecmp(host, "localhost.") == 0) {
		strlist_add(addresses, "127.0.0.1");
		strlist_add(addresses, "::1");
		return true;
	}
	if ((inet_pton(AF_INET, host, &v4) == 1 && ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET) ||
	    (inet_pton(AF_INET6, host, &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6))) {
		strlist_add(addresses, host);
		return true;
	}
	return false;
}

void forward_listen_addresses(const char *host, struct strlist *addresses)
{
	if (!forward_loopback_addresses(host, addresses))
		forward_loopback_addresses("localhost", addresses);
}

bool forward_may_listen(const struct strlist *allowed, unsigned port)
{
	strlist_foreach(item, allowed) {
		unsigned long listed;

		if (streq(*item, "*") ||
		    (text_to_number(*item, UINT16_MAX, &listed) && listed == port))
			return true;
	}
	return false;
}
