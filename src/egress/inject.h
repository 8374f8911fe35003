/* Puts real secrets into requests, in place of their placeholders. */
#pragma once

#include "egress/http.h"

/* Whether any secret may go there, so that its TLS has to end with us. */
bool inject_applies(const char *host, int port);
/* Only for a request that goes over verified TLS to that very host. */
int inject(struct http_request *request, const char *host, int port, struct error *err);
/* Whether a command's output is still in use, which exiting would lose. */
bool inject_keeps_outputs(void);
