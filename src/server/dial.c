#include "server/dial.h"

#include "policy/forward.h"

bool dial_start(struct link *link, const struct event_source *events, uint32_t id, const char *host,
		unsigned port)
{
	cleanup_strlist struct strlist addresses = { 0 };

	if (!forward_loopback_addresses(host, &addresses)) {
		event_refusal(events, DIAL_RULE, "a forward to %.255s port %u", host, port);
		return false;
	}
	link_connect(link, id, &addresses, port);
	return true;
}

void dial_record(const struct event_source *events, const char *host, unsigned port,
		 const struct error *failure)
{
	if (failure != NULL)
		event_record(events, "forward", "to %s port %u failed: %s", host, port,
			     failure->message);
	else
		event_record(events, "forward", "to %s port %u", host, port);
}
