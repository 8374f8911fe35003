/* Published ports: [[HOST_IP:]HOST_PORT:]SANDBOX_PORT[/PROTOCOL]. */
#pragma once

#include <arpa/inet.h>

#include "base/error.h"

struct port {
	char address[INET6_ADDRSTRLEN]; /* On the host. Empty if a spec gave none. */
	int host_port;                  /* 0 for any free one. */
	int sandbox_port;
	char protocol[8]; /* tcp, tcp4 or tcp6. Empty if a spec gave none. */
};

int port_parse(const char *text, struct port *spec, struct error *err);
/* Fills in the defaults, which stay on loopback. Plain `tcp` makes two. Returns how many. */
size_t port_expand(const struct port *spec, struct port ports[2]);
/* Whether the port has everything that the spec gives. */
bool port_matches(const struct port *port, const struct port *spec);
/* "127.0.0.1:9000->80/tcp4", allocated. */
char *port_describe(const struct port *port);
