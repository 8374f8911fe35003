/*
 * The rules, secrets and upstream proxy in force. Files are the truth: each use first checks
 * whether they have changed. What is read stays valid until it is released.
 */
#pragma once

#include <jansson.h>
#include <stdatomic.h>

#include "base/strlist.h"
#include "policy/network.h"

#define cleanup_knowledge __attribute__((cleanup(knowledge_release)))

struct knowledge {
	const char *sandbox;
	struct net_rules rules; /* Empty if they cannot be read, which denies everything. */
	json_t *secrets;
	char *proxy; /* A URL, or NULL. */
	struct strlist no_proxy;
	json_t *apt_proxies; /* See apt_proxy.h. NULL if the setting names a proxy, or none. */
	atomic_int users;
};

void knowledge_init(const char *sandbox);
struct knowledge *knowledge_get(void);
void knowledge_release(struct knowledge **knowledge);
/* The URL of the upstream proxy that leads there, or NULL. */
const char *knowledge_proxy_for(const struct knowledge *knowledge, const char *host, int port);
