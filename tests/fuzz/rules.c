/*
 * Network rules, and the other short texts that people type. A line that starts with + allows, and
 * one with - denies. Any other is asked about, as a host, and is given to each small parser.
 */
#include "base/duration.h"
#include "base/text.h"
#include "base/url.h"
#include "fuzz.h"
#include "policy/name.h"
#include "policy/network.h"
#include "policy/port.h"

#define MAX_LINES 12

void fuzz_prepare(void)
{
}

/* What is stored, and later read back, means the same. */
static void check_spelling(const struct resource *resource)
{
	struct resource again;
	struct error err;

	REQUIRE_OK(resource_parse(resource->text, &again, &err), &err);
	REQUIRE(streq(again.text, resource->text) &&
		(again.name == NULL) == (resource->name == NULL));
	REQUIRE(again.port == resource->port && again.prefix == resource->prefix &&
		IN6_ARE_ADDR_EQUAL(&again.network, &resource->network));
	resource_free(&again);
}

static void add_rule(struct net_rules *rules, const char *line)
{
	const struct net_rule *rule;
	struct error err;

	if (line[0] == '+' || line[0] == '-')
		if ((rule = net_rules_add(rules, line + 1, line[0] == '+', "local", NULL, &err)))
			check_spelling(&rule->resource);
}

static bool holds(const struct resource *resource, const struct in6_addr *address)
{
	for (int bit = 0; bit < resource->prefix; bit++)
		if ((address->s6_addr[bit / 8] ^ resource->network.s6_addr[bit / 8]) &
		    0x80 >> bit % 8)
			return false;
	return true;
}

static bool covers(const struct resource *resource, const struct net_query *query)
{
	struct in6_addr unwrapped = ip_unwrap(query->address);

	if (resource->port != 0 && resource->port != query->port)
		return false;
	if (resource->name != NULL)
		return query->name != NULL ? resource_matches(resource, query->name)
					   : streq(resource->name, "**");
	return holds(resource, query->address) || holds(resource, &unwrapped);
}

/* The index finds what trying every rule would. */
static void check_verdict(const struct net_rules *rules, const struct net_query *query)
{
	struct net_verdict verdict = net_decide(rules, query);
	struct in6_addr unwrapped = ip_unwrap(query->address);
	bool denied = false, allowed = false, is_internal = ip_is_internal(&unwrapped, IP_BITS);

	for (const struct net_rule *rule = rules->all; rule != NULL; rule = rule->next) {
		if (!covers(&rule->resource, query))
			continue;
		denied |= !rule->allow;
		allowed |= rule->allow && (query->name == NULL || rule->resource.name != NULL);
	}
	REQUIRE((verdict.reason == NET_DENIED) == denied);
	REQUIRE(denied || (verdict.reason == NET_NO_RULE) == !allowed);
	REQUIRE(verdict.reason != NET_INTERNAL || is_internal);
	REQUIRE(verdict.rule != NULL || verdict.reason != NET_ALLOWED);
	REQUIRE(verdict.rule == NULL || covers(&verdict.rule->resource, query));
	REQUIRE(verdict.reason != NET_ALLOWED || !is_internal ||
		verdict.rule->resource.name == NULL);
}

/* A name resolves to the last address that was asked about. */
static void ask(const struct net_rules *rules, const char *line, struct in6_addr *address)
{
	cleanup_url struct url url = { 0 }, again = { 0 };
	cleanup_free char *authority = NULL;
	struct net_query query = { .address = address };

	if (!url_parse(line, &url))
		return;
	authority = url_authority(url.host, url.port);
	REQUIRE(url_parse(authority, &again) && streq(again.host, url.host) &&
		again.port == url.port);
	query.name = ip_parse(url.host, address) ? NULL : url.host;
	query.port = url.port != 0 ? url.port : 443;
	/* These two are one name, which also stands for an address. */
	if (!streq(url.host, "localhost") && !streq(url.host, RESOURCE_HOST_NAME))
		check_verdict(rules, &query);
}

static void check_port(const char *line)
{
	struct port spec, ports[2];
	struct error err;

	if (port_parse(line, &spec, &err) < 0)
		return;
	for (size_t i = port_expand(&spec, ports); i-- > 0;) {
		REQUIRE(port_matches(&ports[i], &spec));
		REQUIRE(spec.address[0] != '\0' || streq(ports[i].address, "127.0.0.1") ||
			streq(ports[i].address, "::1"));
	}
}

static void check_name(const char *line)
{
	cleanup_free char *suggested = name_suggest("shell", line, 1), *lower = text_lower(line);
	cleanup_free char *host = name_to_host(NAME_DEFAULT_ALIAS, line), *name = NULL;
	struct error err;

	REQUIRE_OK(name_check(suggested, &err), &err);
	if (name_check(line, &err) < 0)
		return;
	REQUIRE_OK(name_from_host(NAME_DEFAULT_ALIAS, host, &name, &err), &err);
	REQUIRE(streq(name, lower));
}

static void check_text(const char *line)
{
	cleanup_free char *printable = text_printable(line);
	int64_t milliseconds;
	uint64_t size;

	REQUIRE(text_is_printable(printable) && text_is_printable(line) == streq(printable, line));
	REQUIRE(!duration_parse(line, &milliseconds) || milliseconds >= 0);
	REQUIRE(!text_to_size(line, &size) || size <= INT64_MAX);
}

void fuzz_one(const char *data, size_t size)
{
	cleanup_free char *text = xstrndup(data, size);
	cleanup_strlist struct strlist lines = { 0 };
	cleanup_rules struct net_rules rules = { 0 };
	struct in6_addr address = ip_from_v4(0xcb007101);

	strlist_split(&lines, text, "\n");
	for (size_t i = 0; i < size_min(lines.count, MAX_LINES); i++) {
		const char *line = lines.items[i];

		add_rule(&rules, line);
		ask(&rules, line + strspn(line, "+-"), &address);
		check_port(line);
		check_name(line);
		check_text(line);
	}
}
