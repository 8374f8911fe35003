#include "egress/gate.h"

#include <ifaddrs.h>
#include <netdb.h>
#include <pthread.h>
#include <utlist.h>

#include "base/address.h"
#include "egress/inject.h"
#include "egress/journal.h"
#include "egress/knowledge.h"
#include "egress/upstream.h"
#include "sandbox/rules.h"

#define MAX_ADDRESSES 16
#define OWN_ADDRESSES_KEPT_MS 1000
/* An address that is not the last gets less time, since another may work. */
#define CONNECT_TIMEOUT_MS 20000
#define FALLBACK_TIMEOUT_MS 3000

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct passage *passages;

static bool to_ip(const struct sockaddr *socket_address, struct in6_addr *ip)
{
	const union address *address = (const void *)socket_address;

	if (socket_address == NULL ||
	    (socket_address->sa_family != AF_INET && socket_address->sa_family != AF_INET6))
		return false;
	*ip = socket_address->sa_family == AF_INET ? ip_from_v4(ntohl(address->v4.sin_addr.s_addr))
						   : address->v6.sin6_addr;
	return true;
}

/* If the host's addresses cannot be listed, any may be one. */
static bool is_own_address(const struct in6_addr *address)
{
	static pthread_mutex_t listing = PTHREAD_MUTEX_INITIALIZER;
	static struct ifaddrs *interfaces;
	static int64_t good_until;
	struct in6_addr wanted = ip_unwrap(address), own;
	bool found;

	pthread_mutex_lock(&listing);
	if (clock_ms() >= good_until) {
		freeifaddrs(interfaces);
		interfaces = NULL;
		good_until = getifaddrs(&interfaces) == 0 ? clock_ms() + OWN_ADDRESSES_KEPT_MS : 0;
	}
	found = interfaces == NULL;
	for (const struct ifaddrs *at = interfaces; at != NULL && !found; at = at->ifa_next)
		found = to_ip(at->ifa_addr, &own) &&
			(IN6_ARE_ADDR_EQUAL(&own, &wanted) || IN6_ARE_ADDR_EQUAL(&own, address));
	pthread_mutex_unlock(&listing);
	return found;
}

static struct net_query query_of(const char *host, int port, const struct in6_addr *address)
{
	struct in6_addr numeric;

	return (struct net_query){ ip_parse(host, &numeric) ? NULL : host, address,
				   address != NULL && is_own_address(address), port };
}

static int refuse(const struct knowledge *knowledge, const char *kind, const char *host,
		  const struct net_query *query, struct net_verdict verdict, struct error *err)
{
	int result = rules_explain(knowledge->sandbox, query, verdict, err);

	journal_add(kind, host, query->port, verdict.rule, err);
	return result;
}

bool gate_admits_name(const char *name, bool log_refusal)
{
	cleanup_knowledge struct knowledge *knowledge = knowledge_get();
	struct net_query query = { .name = name };
	struct net_verdict verdict = net_decide(&knowledge->rules, &query);
	struct error logged;

	if (verdict.reason != NET_ALLOWED && log_refusal)
		refuse(knowledge, "dns", name, &query, verdict, &logged);
	return verdict.reason == NET_ALLOWED;
}

/* Returns how many addresses there are. */
static size_t resolve(const char *host, struct in6_addr addresses[MAX_ADDRESSES], struct error *err)
{
	struct addrinfo *found = NULL;
	size_t count = 0;
	int code;

	if (ip_parse(host, &addresses[0]))
		return 1;
	if (streq(host, RESOURCE_HOST_NAME) || streq(host, "localhost")) {
		addresses[0] = ip_from_v4(INADDR_LOOPBACK);
		addresses[1] = in6addr_loopback;
		return 2;
	}
	code = getaddrinfo(host, NULL, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &found);
	for (const struct addrinfo *at = found; at != NULL && count < MAX_ADDRESSES;
	     at = at->ai_next)
		count += to_ip(at->ai_addr, &addresses[count]);
	if (found != NULL)
		freeaddrinfo(found);
	error_set(err, ENOENT, "cannot resolve %s: %s", host, gai_strerror(code));
	return count;
}

static void enlist(struct passage *passage, const char *host, int port,
		   const struct in6_addr *address)
{
	pthread_mutex_lock(&mutex);
	if (passage->host == NULL)
		DL_APPEND(passages, passage);
	free(passage->host);
	passage->host = xstrdup(host);
	passage->port = port;
	passage->has_address = address != NULL;
	passage->address = address != NULL ? *address : in6addr_any;
	pthread_mutex_unlock(&mutex);
}

static int through_proxy(const char *proxy, struct passage *passage, bool is_plain_http,
			 struct error *err)
{
	passage->speaks_to_proxy = is_plain_http;
	free(passage->proxy_authorization);
	passage->proxy_authorization = upstream_authorization(proxy);
	return upstream_dial_proxy(proxy, is_plain_http ? NULL : passage->host, passage->port, err);
}

int gate_open(struct passage *passage, const char *host, int port, bool is_plain_http,
	      struct error *err)
{
	cleanup_knowledge struct knowledge *knowledge = knowledge_get();
	const char *proxy = knowledge_proxy_for(knowledge, host, port);
	struct net_query query = query_of(host, port, NULL), refused = query;
	struct net_verdict verdict = net_decide(&knowledge->rules, &query),
			   allowed = { NET_NO_RULE };
	struct in6_addr addresses[MAX_ADDRESSES];
	int result = -ENOENT;
	size_t count;

	passage->speaks_to_proxy = false;
	if (!ip_parse(host, &addresses[0]) && verdict.reason != NET_ALLOWED)
		return refuse(knowledge, passage->kind, host, &query, verdict, err);
	count = resolve(host, addresses, err);
	/* Behind a company's proxy, only that may be able to resolve outside names. */
	if (count == 0) {
		allowed = verdict;
		enlist(passage, host, port, NULL);
		result = proxy != NULL ? through_proxy(proxy, passage, is_plain_http, err) : result;
	}
	for (size_t i = 0; i < count && result < 0; i++) {
		struct in6_addr unwrapped = ip_unwrap(&addresses[i]);
		struct net_verdict its;

		query = query_of(host, port, &addresses[i]);
		its = net_decide(&knowledge->rules, &query);
		if (its.reason != NET_ALLOWED) {
			verdict = its;
			refused = query;
			continue;
		}
		allowed = its;
		enlist(passage, host, port, &addresses[i]);
		if (proxy != NULL && !query.is_own_address &&
		    !ip_is_internal(&unwrapped, IP_BITS)) {
			result = through_proxy(proxy, passage, is_plain_http, err);
			break;
		}
		result = upstream_dial(&addresses[i], port,
				       i + 1 < count ? FALLBACK_TIMEOUT_MS : CONNECT_TIMEOUT_MS,
				       err);
	}
	if (allowed.reason != NET_ALLOWED)
		return refuse(knowledge, passage->kind, host, &refused, verdict, err);
	journal_add(passage->kind, host, port, allowed.rule, NULL);
	passage->has_secret = inject_applies(knowledge->secrets, host, port);
	return result;
}

void gate_close(struct passage *passage)
{
	pthread_mutex_lock(&mutex);
	if (passage->host != NULL)
		DL_DELETE(passages, passage);
	pthread_mutex_unlock(&mutex);
	free(passage->host);
	free(passage->proxy_authorization);
}

void gate_review(void)
{
	cleanup_knowledge struct knowledge *knowledge = knowledge_get();
	const struct passage *passage;

	pthread_mutex_lock(&mutex);
	DL_FOREACH(passages, passage) {
		struct net_query query = query_of(passage->host, passage->port,
						  passage->has_address ? &passage->address : NULL);

		/* Dissolving the connection resets it, so a transfer that was cut cannot look
		 * complete. */
		if (net_decide(&knowledge->rules, &query).reason != NET_ALLOWED &&
		    connect(passage->client, &(struct sockaddr){ AF_UNSPEC },
			    sizeof(struct sockaddr)) < 0)
			shutdown(passage->client, SHUT_RDWR);
	}
	pthread_mutex_unlock(&mutex);
}
