#include "policy/authorized_key.h"
#include "policy/env.h"
#include "policy/forward.h"
#include "policy/mount.h"
#include "policy/name.h"
#include "policy/port.h"
#include "unit.h"

TEST(environment)
{
	static const struct {
		const char *accepted, *name;
		enum env_verdict want;
	} rows[] = {
		{ "", "LANG", ENV_NOT_LISTED },
		{ "LANG", "LANG", ENV_ACCEPTED },
		{ "LANG", "lang", ENV_NOT_LISTED },
		{ "LC_*", "LC_ALL", ENV_ACCEPTED },
		{ "*", "GIT_AUTHOR_NAME", ENV_ACCEPTED },
		{ "*", "ANTHROPIC_API_KEY", ENV_LOOKS_SECRET },
		{ "*", "gh_token", ENV_LOOKS_SECRET },
		{ "*", "PGPASSWORD", ENV_LOOKS_SECRET },
		{ "*", "DB_PASS", ENV_LOOKS_SECRET },
		{ "*", "MYSQL_PWD", ENV_LOOKS_SECRET },
		{ "*", "NPM_AUTH", ENV_LOOKS_SECRET },
		{ "GH_TOKE?", "GH_TOKEN", ENV_LOOKS_SECRET },
		{ "GH_* GH_TOKEN", "GH_TOKEN", ENV_ACCEPTED },
		{ "LD_PRELOAD", "LD_PRELOAD", ENV_PROTECTED },
		{ "PATH", "PATH", ENV_PROTECTED },
		{ "*", "NODE_OPTIONS", ENV_PROTECTED },
		{ "*", "BASH_ENV", ENV_PROTECTED },
		{ "*", "PATH=x", ENV_NOT_LISTED },
		{ "*", "BASH_FUNC_f%%", ENV_NOT_LISTED },
		{ "*", "*", ENV_NOT_LISTED },
		{ "*", "", ENV_NOT_LISTED },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		cleanup_strlist struct strlist accepted = { 0 };

		strlist_split(&accepted, rows[i].accepted, " ");
		if (env_decide(&accepted, rows[i].name) != rows[i].want)
			fail_msg("wrong verdict for %s under '%s'", rows[i].name, rows[i].accepted);
	}
}

TEST(forwards)
{
	static const char *const rows[][2] = {
		{ "localhost", "127.0.0.1 ::1" },
		{ "LOCALHOST.", "127.0.0.1 ::1" },
		{ "127.255.0.9", "127.255.0.9" },
		{ "0:0:0:0:0:0:0:1", "0:0:0:0:0:0:0:1" },
		{ "128.0.0.1", "" },
		{ "0.0.0.0", "" },
		{ "127.1", "" },
		{ "0x7f.0.0.1", "" },
		{ "::ffff:127.0.0.1", "" },
		{ "localhost.example", "" },
		{ "127.0.0.1.example", "" },
		{ "", "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		cleanup_strlist struct strlist addresses = { 0 };
		bool allowed = forward_loopback_addresses(rows[i][0], &addresses);
		cleanup_free char *joined = strlist_join(&addresses, " ");

		assert_string_equal(joined, rows[i][1]);
		assert_int_equal(allowed, joined[0] != '\0');
	}
}

TEST(mounts)
{
	static const struct {
		const char *path;
		bool writable, allowed;
	} rows[] = {
		{ "/home/u/project", true, true },
		{ "/home/u", false, false },
		{ "/home", false, false },
		{ "/", false, false },
		{ "/home/u2", true, true },
		{ "/home/u/.ssh", false, false },
		{ "/home/u/.ssh/keys", false, false },
		{ "/home/u/.sshfs", true, true },
		{ "/opt/sbx", true, false },
		{ "/opt/sbx", false, true },
		{ "/run/user/1", false, false },
		{ "/run/media/u/disk", true, true },
		{ "/dev/shm", true, false },
		{ "/usr", true, false },
		{ "/usr/src/project", true, true },
	};
	struct mount_guards guards = { 0 };
	struct error err;

	strlist_add(&guards.homes, "/home/u");
	strlist_add(&guards.secrets, "/home/u/.ssh");
	strlist_add(&guards.programs, "/opt/sbx/bin/sbx");
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		if ((mount_check(&guards, rows[i].path, rows[i].path, rows[i].writable, &err) ==
		     0) != rows[i].allowed)
			fail_msg("wrong verdict for %s", rows[i].path);
	mount_guards_free(&guards);
}

TEST(hidden_paths)
{
	static const struct {
		const char *pattern, *path;
		bool hidden;
	} rows[] = {
		{ ".env", ".env", true },      { ".env", "a/b/.env", true },
		{ ".env", ".envrc", false },   { "*.pem", "a/.x.pem", true },
		{ "keys/", "a/keys", true },   { "a/x", "a/x", true },
		{ "a/x", "b/a/x", false },     { "./x", "x", true },
		{ "/x", "a/x", false },        { "a/*", "a/b/c", false },
		{ "**/a/x", "b/c/a/x", true }, { "a/**/x", "a/x", true },
		{ "a/**/x", "a/b/c/x", true }, { "a/**/x", "b/x", false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		cleanup_strlist struct strlist patterns = { 0 };

		strlist_add(&patterns, rows[i].pattern);
		if (mount_is_hidden(&patterns, rows[i].path) != rows[i].hidden)
			fail_msg("wrong verdict for %s under %s", rows[i].path, rows[i].pattern);
	}
}

TEST(ports)
{
	static const char *const rows[][2] = {
		{ "80", "127.0.0.1:0->80/tcp4" },
		{ "8080:80/TCP6", "[::1]:8080->80/tcp6" },
		{ "0.0.0.0::80", "0.0.0.0:0->80/tcp4" },
		{ "[0::1]:1:2", "[::1]:1->2/tcp6" },
		{ "0", NULL },
		{ "65536", NULL },
		{ "a:80", NULL },
		{ "host:1:2", NULL },
		{ "80/udp", NULL },
		{ "[::1]:1:2/tcp4", NULL },
		{ "", NULL },
	};
	struct port spec, expanded[2];
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		cleanup_free char *described = NULL;

		assert_int_equal(port_parse(rows[i][0], &spec, &err) == 0, rows[i][1] != NULL);
		if (rows[i][1] == NULL)
			continue;
		assert_int_equal(port_expand(&spec, expanded), 1);
		described = port_describe(&expanded[0]);
		assert_string_equal(described, rows[i][1]);
	}
}

TEST(suggested_names_are_valid)
{
	static const char *const folders[] = {
		"",
		"...",
		"é",
		"x.fast",
		"a b",
		"-",
		"aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa bbbb",
	};
	struct error err;

	for (size_t i = 0; i < 2 * ARRAY_SIZE(folders); i++) {
		cleanup_free char *name =
			name_suggest("shell", folders[i / 2], i % 2 == 0 ? 1 : 100);

		if (name_check(name, &err) < 0)
			fail_msg("%s", err.message);
	}
}

TEST(names_in_hosts)
{
	static const char *const rows[][3] = {
		{ "*.sbx", "Demo.SBX", "demo" },
		{ "*.sbx", "a.sbx.sbx", "a.sbx" },
		{ "*.sbx", "demo", "demo" },
		{ "in-*.lab", "in-demo.lab", "demo" },
		{ "*.sbx", ".sbx", NULL },
		{ "*.sbx", "a/b.sbx", NULL },
		{ "*.sbx", "demo.fast.sbx", "demo" },
	};
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		cleanup_free char *name = NULL;

		assert_int_equal(name_from_host(rows[i][0], rows[i][1], &name, &err),
				 rows[i][2] != NULL ? 0 : -EINVAL);
		if (rows[i][2] != NULL)
			assert_string_equal(name, rows[i][2]);
	}
}

TEST(authorized_keys)
{
	static const struct {
		const char *line;
		bool admits;
	} rows[] = {
		{ "ssh-ed25519 AAAAkey", true },
		{ " sandboxes=\"a1,DEMO\"\tssh-rsa AAAAkey a comment", true },
		{ "sandboxes=\"demo2\" ssh-ed25519 AAAAkey", false },
		{ "sandboxes=\"\" ssh-ed25519 AAAAkey", false },
		{ "sandboxes=\"demo ssh-ed25519 AAAAkey", false },
		{ "sandboxes=\"demo\",from=\"x\" ssh-ed25519 AAAAkey", false },
		{ "restrict ssh-ed25519 AAAAkey", false },
		{ "ssh-ed25519 AAAAother AAAAkey", false },
	};
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct authorized_key key = { 0 };
		bool admits = authorized_key_parse(rows[i].line, &key, &err) == 0 &&
			      authorized_key_admits(&key, "AAAAkey", "demo");

		authorized_key_free(&key);
		if (admits != rows[i].admits)
			fail_msg("wrong verdict for %s", rows[i].line);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(environment),    cmocka_unit_test(forwards),
		cmocka_unit_test(mounts),         cmocka_unit_test(hidden_paths),
		cmocka_unit_test(ports),          cmocka_unit_test(suggested_names_are_valid),
		cmocka_unit_test(names_in_hosts), cmocka_unit_test(authorized_keys),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
