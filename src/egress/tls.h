/* The two TLS sessions of a connection that carries a secret. Both speak HTTP/1.1. */
#pragma once

#include "egress/pump.h"

/* Stands in for the host. A client that names another one gets no session. */
int tls_accept(struct side *client, const char *host, struct error *err);
/* Fails unless the server proves to be the host, by a certificate that this machine trusts. */
int tls_connect(struct side *server, const char *host, struct error *err);
