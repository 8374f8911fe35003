#include "policy/port.h"

#include <stdio.h>

#include "base/text.h"

/* Cuts off and returns what follows the last separator, or NULL. */
static char *cut_last(char *text, char separator)
{
	char *found = strrchr(text, separator);

	if (found == NULL)
		return NULL;
	*found = '\0';
	return found + 1;
}

static bool read_port(const char *text, int *port)
{
	unsigned long number = 0;
	bool valid = text[0] == '\0' || text_to_number(text, UINT16_MAX, &number);

	*port = (int)number;
	return valid;
}

static bool read_address(char *text, struct port *spec)
{
	int family = text[0] == '[' && text_ends_with(text, "]") ? AF_INET6 : AF_INET;
	struct in6_addr address;

	if (family == AF_INET6)
		cut_last(text++, ']');
	return !streq(spec->protocol, family == AF_INET ? "tcp6" : "tcp4") &&
	       inet_pton(family, text, &address) == 1 &&
	       inet_ntop(family, &address, spec->address, sizeof(spec->address)) != NULL;
}

int port_parse(const char *text, struct port *spec, struct error *err)
{
	cleanup_free char *rest = text_lower(text);
	const char *protocol = cut_last(rest, '/');
	const char *inner = cut_last(rest, ':');
	const char *outer = inner != NULL ? cut_last(rest, ':') : NULL;

	*spec = (struct port){ .host_port = 0 };
	if (protocol != NULL && !streq(protocol, "tcp") && !streq(protocol, "tcp4") &&
	    !streq(protocol, "tcp6"))
		return error_remedy(
			err,
			error_set(err, ENOTSUP, "the protocol '%.20s' is not supported", protocol),
			"use tcp, tcp4 or tcp6");
	snprintf(spec->protocol, sizeof(spec->protocol), "%s", protocol != NULL ? protocol : "");
	if (read_port(inner != NULL ? inner : rest, &spec->sandbox_port) &&
	    spec->sandbox_port != 0 &&
	    (inner == NULL || read_port(outer != NULL ? outer : rest, &spec->host_port)) &&
	    (outer == NULL || read_address(rest, spec)))
		return 0;
	return error_remedy(
		err, error_set(err, EINVAL, "invalid port '%.80s'", text),
		"write [[HOST_IP:]HOST_PORT:]SANDBOX_PORT[/tcp4|tcp6|tcp], as in 8080:3000");
}

size_t port_expand(const struct port *spec, struct port ports[2])
{
	bool is_v6 = streq(spec->protocol, "tcp6") || strchr(spec->address, ':') != NULL;

	ports[0] = ports[1] = *spec;
	if (spec->protocol[0] == '\0')
		snprintf(ports[0].protocol, sizeof(ports[0].protocol), is_v6 ? "tcp6" : "tcp4");
	if (spec->address[0] != '\0')
		return 1;
	snprintf(ports[0].address, sizeof(ports[0].address), is_v6 ? "::1" : "127.0.0.1");
	snprintf(ports[1].address, sizeof(ports[1].address), "::1");
	return streq(spec->protocol, "tcp") ? 2 : 1;
}

bool port_matches(const struct port *port, const struct port *spec)
{
	return port->sandbox_port == spec->sandbox_port &&
	       (spec->host_port == 0 || port->host_port == spec->host_port) &&
	       (spec->address[0] == '\0' || streq(port->address, spec->address)) &&
	       text_after(port->protocol, spec->protocol) != NULL;
}

char *port_describe(const struct port *port)
{
	return xprintf(strchr(port->address, ':') != NULL ? "[%s]:%d->%d/%s" : "%s:%d->%d/%s",
		       port->address, port->host_port, port->sandbox_port, port->protocol);
}
