#include "sandbox/egress.h"

#include "base/address.h"
#include "base/message.h"

bool egress_listen(struct message *sockets)
{
	struct sockaddr_in place = { AF_INET, htons(EGRESS_PORT), { htonl(INADDR_LOOPBACK) } };
	cleanup_close int dns = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	int tcp;

	if (dns < 0 || bind(dns, (struct sockaddr *)&place, sizeof(place)) < 0 ||
	    (tcp = address_listen("127.0.0.1", EGRESS_PORT)) < 0)
		return false;
	message_add_fd(sockets, tcp);
	message_add_fd(sockets, take_fd(&dns));
	return true;
}
