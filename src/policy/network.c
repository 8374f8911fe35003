#include "policy/network.h"

#include <utlist.h>

struct net_index {
	char *key;
	struct net_rule *rules;
	UT_hash_handle hh;
};

struct matches {
	const struct net_rule *deny, *allow;
	const struct net_rule *opener; /* An allow that may lead to an internal address. */
};

static char *network_key(const struct in6_addr *address, int prefix)
{
	struct in6_addr network = ip_mask(address, prefix);

	return xprintf("%x:%x:%x:%x/%d", network.s6_addr32[0], network.s6_addr32[1],
		       network.s6_addr32[2], network.s6_addr32[3], prefix);
}

/* The labels after the last wildcard. */
static const char *fixed_end(const char *name)
{
	for (const char *wild; (wild = strpbrk(name, "*?[]")) != NULL;)
		name = strchr(wild, '.') != NULL ? strchr(wild, '.') + 1 : "";
	return name;
}

static struct net_index *find(const struct net_rules *rules, const char *key)
{
	struct net_index *entry;

	HASH_FIND_STR(rules->index, key, entry);
	return entry;
}

struct net_rule *net_rules_add(struct net_rules *rules, const char *resource, bool allow,
			       const char *source, const char *sandbox, struct error *err)
{
	struct resource parsed;
	cleanup_free char *key = NULL;
	struct net_index *entry;
	struct net_rule *rule;

	if (resource_parse(resource, &parsed, err) < 0)
		return NULL;
	key = parsed.name != NULL ? xstrdup(fixed_end(parsed.name))
				  : network_key(&parsed.network, parsed.prefix);
	rules->has_prefix[parsed.prefix] |= parsed.name == NULL;
	if ((entry = find(rules, key)) == NULL) {
		entry = xzalloc(sizeof(*entry));
		entry->key = xstrdup(key);
		HASH_ADD_KEYPTR(hh, rules->index, entry->key, strlen(key), entry);
	}
	rule = xzalloc(sizeof(*rule));
	*rule = (struct net_rule){ parsed, allow, .source = xstrdup(source),
				   .sandbox = xstrdup_or_null(sandbox), .sibling = entry->rules };
	entry->rules = rule;
	DL_APPEND(rules->all, rule);
	return rule;
}

void net_rules_free(struct net_rules *rules)
{
	struct net_index *entry = rules->index;
	struct net_rule *rule, *next;

	HASH_CLEAR(hh, rules->index);
	while (entry != NULL) {
		struct net_index *following = entry->hh.next;

		free(entry->key);
		free(entry);
		entry = following;
	}
	DL_FOREACH_SAFE(rules->all, rule, next) {
		resource_free(&rule->resource);
		free(rule->source);
		free(rule->sandbox);
		free(rule);
	}
	*rules = (struct net_rules){ 0 };
}

/* A wide CIDR such as 0.0.0.0/0 is a wildcard, and opens nothing internal. */
static bool opens_internal(const struct net_rule *rule)
{
	const struct resource *resource = &rule->resource;

	if (resource->name != NULL)
		return rule->is_mirror || streq(resource->name, "localhost");
	return resource->prefix == IP_BITS || ip_is_internal(&resource->network, resource->prefix);
}

static void collect(const struct net_rules *rules, const char *key, const char *name, int port,
		    struct matches *matches)
{
	const struct net_index *entry = find(rules, key);

	for (const struct net_rule *rule = entry != NULL ? entry->rules : NULL; rule != NULL;
	     rule = rule->sibling) {
		bool on_port = rule->resource.port == 0 || rule->resource.port == port ||
			       (port == 0 && rule->allow);

		if (!on_port ||
		    (rule->resource.name != NULL && !resource_matches(&rule->resource, name)))
			continue;
		*(rule->allow ? &matches->allow : &matches->deny) = rule;
		if (rule->allow && opens_internal(rule))
			matches->opener = rule;
	}
}

/* Without a name, only `**` matches. */
static struct matches match_name(const struct net_rules *rules, const char *name, int port)
{
	struct matches matches = { 0 };

	collect(rules, "", name, port, &matches);
	for (const char *end = name; end != NULL && end[0] != '\0';
	     end = strchr(end, '.') != NULL ? strchr(end, '.') + 1 : NULL)
		collect(rules, end, name, port, &matches);
	return matches;
}

static struct matches match_address(const struct net_rules *rules, const struct in6_addr *address,
				    int port)
{
	struct in6_addr forms[] = { *address, ip_unwrap(address) };
	struct matches matches = { 0 };

	for (int prefix = 0; prefix <= IP_BITS; prefix++) {
		for (size_t i = 0; i < ARRAY_SIZE(forms) && rules->has_prefix[prefix]; i++) {
			cleanup_free char *key = network_key(&forms[i], prefix);

			collect(rules, key, "", port, &matches);
		}
	}
	return matches;
}

struct net_verdict net_decide(const struct net_rules *rules, const struct net_query *query)
{
	struct in6_addr loopback = ip_from_v4(INADDR_LOOPBACK);
	bool is_host = query->name != NULL &&
		       (streq(query->name, "localhost") || streq(query->name, RESOURCE_HOST_NAME));
	const struct in6_addr *address = query->address != NULL ? query->address
					 : is_host              ? &loopback
								: NULL;
	struct matches named = match_name(rules,
					  is_host               ? "localhost"
					  : query->name != NULL ? query->name
								: "",
					  query->port);
	struct matches numbered = address != NULL ? match_address(rules, address, query->port)
						  : (struct matches){ 0 };
	struct in6_addr unwrapped = address != NULL ? ip_unwrap(address) : loopback;
	/* An allowed address does not allow a name: looking that up would carry data out. */
	const struct net_rule *allow = named.allow != NULL || (query->name != NULL && !is_host)
					       ? named.allow
					       : numbered.allow;
	const struct net_rule *opener = named.opener != NULL ? named.opener : numbered.opener;

	if (named.deny != NULL || numbered.deny != NULL)
		return (struct net_verdict){ NET_DENIED,
					     named.deny != NULL ? named.deny : numbered.deny };
	if (allow == NULL)
		return (struct net_verdict){ NET_NO_RULE };
	if (address == NULL || !(query->is_own_address || ip_is_internal(&unwrapped, IP_BITS)))
		return (struct net_verdict){ NET_ALLOWED, allow };
	return (struct net_verdict){ opener != NULL ? NET_ALLOWED : NET_INTERNAL, opener };
}
