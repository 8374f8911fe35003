/* Every way out passes here: the policy is applied, the outcome is logged, and it is kept to. */
#pragma once

#include "base/error.h"
#include "policy/ip.h"

/* One connection from the sandbox. */
struct passage {
	int client;
	const char *kind; /* For the log: forward or transparent. */
	char *host;       /* A name or an address, once gate_open() has been called. */
	int port;
	bool has_address;
	struct in6_addr address;
	bool has_secret; /* One may go there, so TLS has to end with us. */
	/* Set if the socket leads to an upstream proxy that expects plain HTTP requests. */
	bool speaks_to_proxy;
	char *proxy_authorization;
	struct passage *prev, *next;
};

/*
 * Returns a socket to the host, or EACCES with the command that would allow it as the remedy.
 * A name is resolved once, and the address that was checked is the one that is dialled.
 */
int gate_open(struct passage *passage, const char *host, int port, bool is_plain_http,
	      struct error *err);
/* Comes before the client is closed. */
void gate_close(struct passage *passage);
/* Ends the open connections that the rules no longer allow. */
void gate_review(void);

bool gate_admits_name(const char *name, bool log_refusal);
