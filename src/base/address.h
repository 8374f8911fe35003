/* Numeric IPv4 and IPv6 addresses with a port. Nothing here looks a name up. */
#pragma once

#include <arpa/inet.h>

#include "base/util.h"

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct endpoint {
	char host[INET6_ADDRSTRLEN];
	unsigned port;
};

/* Each returns a non-blocking TCP socket, or -1 and errno. A connection may still be under way. */
int address_socket(int family);
int address_connect(const char *host, unsigned port);
int address_listen(const char *host, unsigned port);
/* Connects, and waits until that is done. ETIMEDOUT after `timeout_ms`. */
int address_dial(const char *host, unsigned port, int timeout_ms);
/* As address_connect(), with a socket from address_socket(). */
bool address_connect_socket(int fd, const char *host, unsigned port);

/* Both are empty for a socket that is not TCP. */
struct endpoint address_local(int fd);
struct endpoint address_peer(int fd);
/* Sends small writes at once, as a relay must. Harmless on other descriptors. */
void address_no_delay(int fd);
