/* Puts real secrets into requests, in place of their placeholders. */
#pragma once

#include <jansson.h>

#include "egress/http.h"

/* Whether any of the secrets may go there. */
bool inject_applies(json_t *secrets, const char *host, int port);
/* Only for a request that goes over verified TLS to that very host. */
int inject(struct http_request *request, const char *host, int port, struct error *err);
/* Whether a command's output is still in use, which exiting would lose. */
bool inject_keeps_outputs(void);
