#include "base/strlist.h"
#include "config/mirrors.h"
#include "policy/network.h"
#include "unit.h"

TEST(resources_have_one_spelling)
{
	static const struct {
		const char *text, *want;
	} rows[] = {
		{ "Example.TEST.", "example.test" },
		{ "a.test:443", "a.test:443" },
		{ "a.test:*", "a.test" },
		{ "**", "**" },
		{ "**.a.test:22", "**.a.test:22" },
		{ "[ab]pi?.test", "[ab]pi?.test" },
		{ "host.docker.internal:80", "localhost:80" },
		{ "192.0.2.7/32", "192.0.2.7" },
		{ "192.0.2.7/24:80", "192.0.2.0/24:80" },
		{ "[2001:DB8:0::1]:443", "[2001:db8::1]:443" },
		{ "2001:db8::1/32", "2001:db8::/32" },
		{ "[::ffff:192.0.2.7]", "192.0.2.7" },
	};
	struct resource resource;
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		const char *spellings[] = { rows[i].text, rows[i].want };

		for (size_t j = 0; j < ARRAY_SIZE(spellings); j++) {
			if (resource_parse(spellings[j], &resource, &err) < 0)
				fail_msg("%s", err.message);
			assert_string_equal(resource.text, rows[i].want);
			resource_free(&resource);
		}
	}
}

TEST(bad_resources_name_the_wrong_part)
{
	static const struct {
		const char *text, *part;
	} rows[] = {
		{ "", "empty label" },
		{ "a..test", "empty label" },
		{ "*", "bare *" },
		{ "a.**.test", "whole first label" },
		{ "**a.test", "whole first label" },
		{ "a b.test", "'a b' is not a label" },
		{ "a[b.test", "'a[b' is not a label" },
		{ "a.test:0", "'0' is not a port" },
		{ "a.test:", "'' is not a port" },
		{ "a.test:65536", "'65536' is not a port" },
		{ "a.test:http", "'http' is not a port" },
		{ "https://a.test/", "without 'https://'" },
		{ "a.test/path", "'a.test' is not an IP" },
		{ "192.0.2.256", "'192.0.2.256' is not an IP" },
		{ "127.1", "'127.1' is not an IP" },
		{ "0x7f000001", "'0x7f000001' is not an IP" },
		{ "192.0.2.0/33", "'/33' is not the length" },
		{ "2001:db8::/129", "'/129' is not the length" },
		{ "2001:db8::1", "goes in brackets" },
		{ "[2001:db8::]1", "after ']'" },
	};
	struct resource resource;
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		if (resource_parse(rows[i].text, &resource, &err) == 0 ||
		    strstr(err.message, rows[i].part) == NULL)
			fail_msg("'%s' is not refused for %s", rows[i].text, rows[i].part);
}

/* Each word allows, unless it starts with - to deny, or with @ for a mirror. */
static void add_rules(const char *text, struct net_rules *rules)
{
	cleanup_strlist struct strlist words = { 0 };
	struct error err;

	strlist_split(&words, text, " ");
	strlist_foreach(word, &words) {
		struct net_rule *rule = net_rules_add(rules, *word + strspn(*word, "-@"),
						      **word != '-', "test", NULL, &err);

		assert_non_null(rule);
		rule->is_mirror = **word == '@';
	}
}

TEST(decisions)
{
	static const struct {
		const char *rules, *name, *address;
		int port;
		enum net_reason want;
		bool is_own;
	} rows[] = {
		{ "", "a.test", NULL, 443, NET_NO_RULE },
		{ "a.test", "a.test", NULL, 22, NET_ALLOWED },
		{ "a.test", "xa.test", NULL, 443, NET_NO_RULE },
		{ "a.test", "x.a.test", NULL, 443, NET_NO_RULE },
		{ "a.test:443", "a.test", NULL, 80, NET_NO_RULE },
		{ "*.a.test", "a.test", NULL, 443, NET_NO_RULE },
		{ "*.a.test", "x.a.test", NULL, 443, NET_ALLOWED },
		{ "*.a.test", "y.x.a.test", NULL, 443, NET_NO_RULE },
		{ "**.a.test", "y.x.a.test", NULL, 443, NET_ALLOWED },
		{ "**.a.test", "a.test", NULL, 443, NET_NO_RULE },
		{ "a?b.test", "a.b.test", NULL, 443, NET_NO_RULE },
		{ "a[12].test", "a2.test", NULL, 443, NET_ALLOWED },
		{ "a.*", "a.test", NULL, 443, NET_ALLOWED },
		/* Deny wins, in any order and however wide. */
		{ "a.test -**", "a.test", NULL, 443, NET_DENIED },
		{ "-a.test **", "a.test", NULL, 443, NET_DENIED },
		{ "a.test -192.0.2.0/24", "a.test", "192.0.2.7", 443, NET_DENIED },
		{ "** -192.0.2.7", NULL, "64:ff9b::c000:207", 443, NET_DENIED },
		{ "a.test -a.test:22", "a.test", NULL, 443, NET_ALLOWED },
		/* Port 0 is a look-up. */
		{ "a.test:22", "a.test", NULL, 0, NET_ALLOWED },
		{ "a.test -a.test:22", "a.test", NULL, 0, NET_ALLOWED },
		{ "a.test:22 -a.test", "a.test", NULL, 0, NET_DENIED },
		/* Names and addresses do not stand for each other. */
		{ "a.test", NULL, "192.0.2.7", 443, NET_NO_RULE },
		{ "192.0.2.7", "a.test", "192.0.2.7", 443, NET_NO_RULE },
		{ "*.*.*.*", NULL, "192.0.2.7", 443, NET_NO_RULE },
		{ "**", NULL, "192.0.2.7", 443, NET_ALLOWED },
		{ "192.0.2.0/25", NULL, "192.0.2.127", 443, NET_ALLOWED },
		{ "192.0.2.0/25", NULL, "192.0.2.128", 443, NET_NO_RULE },
		{ "2001:db8::/32", NULL, "2001:db8::1", 443, NET_ALLOWED },
		/* What is internal has to be named. */
		{ "a.test", "a.test", "10.1.2.3", 443, NET_INTERNAL },
		{ "0.0.0.0/0", NULL, "10.1.2.3", 443, NET_INTERNAL },
		{ "a.test 10.1.0.0/16", "a.test", "10.1.2.3", 443, NET_ALLOWED },
		{ "a.test 10.1.2.3:80", "a.test", "10.1.2.3", 443, NET_INTERNAL },
		{ "@a.test:443", "a.test", "10.1.2.3", 443, NET_ALLOWED },
		{ "@a.test:443 **", "a.test", "10.1.2.3", 22, NET_INTERNAL },
		{ "**", RESOURCE_HOST_NAME, NULL, 80, NET_INTERNAL },
		{ "local*", "localhost", NULL, 80, NET_INTERNAL },
		{ "localhost:80", RESOURCE_HOST_NAME, NULL, 80, NET_ALLOWED },
		{ "localhost **", "a.test", "127.0.0.1", 80, NET_INTERNAL },
		{ "**", NULL, "192.0.2.7", 443, NET_INTERNAL, true },
		{ "192.0.2.7", NULL, "192.0.2.7", 443, NET_ALLOWED, true },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		cleanup_rules struct net_rules rules = { 0 };
		struct in6_addr address;
		struct net_query query = { rows[i].name, rows[i].address != NULL ? &address : NULL,
					   rows[i].is_own, rows[i].port };

		assert_true(rows[i].address == NULL || ip_parse(rows[i].address, &address));
		add_rules(rows[i].rules, &rules);
		if (net_decide(&rules, &query).reason != rows[i].want)
			fail_msg("wrong verdict in row %zu, for the rules %s", i, rows[i].rules);
	}
}

static void check_under_wildcard(const char *addresses, enum net_reason want)
{
	cleanup_rules struct net_rules rules = { 0 };
	cleanup_strlist struct strlist each = { 0 };
	struct in6_addr address;

	add_rules("**", &rules);
	strlist_split(&each, addresses, " ");
	strlist_foreach(text, &each)
		if (!ip_parse(*text, &address) ||
		    net_decide(&rules, &(struct net_query){ .address = &address, .port = 80 })
				    .reason != want)
			fail_msg("wrong verdict for %s", *text);
}

TEST(internal_ranges_in_every_spelling)
{
	check_under_wildcard(
		"0.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.1 0x7f000001 "
		"2130706433 0177.0.0.1 169.254.0.1 168.63.129.16 172.16.0.0 172.31.255.255 "
		"192.0.0.1 192.168.255.1 198.19.0.1 224.0.0.1 255.255.255.255 :: ::1 "
		"::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:a00:1:: 2001::1 "
		"fc00::1 fdff::1 fe80::1 fec0::1 ff02::1",
		NET_INTERNAL);
	check_under_wildcard("9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 "
			     "172.32.0.0 192.0.2.1 198.20.0.0 223.255.255.255 2001:db8::1 "
			     "64:ff9b::c000:201 2002:c000:201::",
			     NET_ALLOWED);
}

TEST(mirrors_lose_their_credentials)
{
	static const struct {
		const char *url, *want; /* NULL if it stays as it is. */
	} rows[] = {
		{ "https://me:p/w@a.test/@scope/", "https://a.test/@scope/" },
		{ "http://[::1]:81/x", "http://" RESOURCE_HOST_NAME ":81/x" },
		{ "http://localhost:81/x", "http://" RESOURCE_HOST_NAME ":81/x" },
		{ "https://a.test/Zq7kP2mX9aLw4RtB/npm",
		  "https://a.test/token-withheld-by-sbx/npm" },
		{ "https://a.test/?k=0f3a9c1e77b2d4&x",
		  "https://a.test/?k=token-withheld-by-sbx&x" },
		{ "https://a.test/11112222-aaaa-bbbb-cccc-333344445555",
		  "https://a.test/token-withheld-by-sbx" },
		{ "https://a.test/artifactory/api/npm/MyCompanyNpmProxy/" },
		{ "https://a.test/archive/debian/20240101T000000Z" },
		{ "https://a.test/el8-x86_64-py311-cu121/xUbuntu_22.04" },
		{ "https://x9y8z7w6v5u4.test" },
		{ "https://$mirror/$releasever" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		cleanup_free char *got = mirrors_sandbox_url(rows[i].url);

		assert_string_equal(got, rows[i].want != NULL ? rows[i].want : rows[i].url);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(resources_have_one_spelling),
		cmocka_unit_test(bad_resources_name_the_wrong_part),
		cmocka_unit_test(decisions),
		cmocka_unit_test(internal_ranges_in_every_spelling),
		cmocka_unit_test(mirrors_lose_their_credentials),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
