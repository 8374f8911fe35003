/* The proxy that the host's apt is set to use. Only apt's own sources are reached through it. */
#pragma once

#include <jansson.h>

/* A new object: the proxy's URL, by the HOST:PORT of each source that has one. */
json_t *apt_proxy_routes(void);
