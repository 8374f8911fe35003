/* Connections out of the host, direct or through a company's proxy. Policy is the caller's. */
#pragma once

#include "base/error.h"
#include "base/strlist.h"
#include "policy/ip.h"

/* These return a non-blocking socket. */
int upstream_dial(const struct in6_addr *address, int port, int timeout_ms, struct error *err);
/* With a `host`, it asks the proxy for a tunnel to that. */
int upstream_dial_proxy(const char *proxy, const char *host, int port, struct error *err);

/* The value of Proxy-Authorization, allocated, or NULL. */
char *upstream_authorization(const char *proxy);
bool upstream_is_exempt(const struct strlist *no_proxy, const char *host);
/* Finds a peer that has vanished, within a few minutes. */
void upstream_keep_alive(int fd);
