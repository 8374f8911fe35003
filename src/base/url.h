/* Takes SCHEME://[USER@]HOST[:PORT][/PATH] apart. The scheme may be left out. */
#pragma once

#include "base/util.h"

#define cleanup_url __attribute__((cleanup(url_free)))

struct url {
	char *scheme;          /* Lower case; empty if there was none. */
	char *user;            /* With its password, decoded; NULL if there was none. */
	char *host;            /* Lower case, without brackets or a final period. */
	int port;              /* 80 for http, 443 for https, else 0, unless given. */
	const char *authority; /* These two point into the text. The first ends where the second
				  starts. */
	const char *path;
};

bool url_parse(const char *text, struct url *url);
void url_free(struct url *url);
/* HOST:PORT, with brackets where needed, or HOST alone for port 0. Allocated. */
char *url_authority(const char *host, int port);
