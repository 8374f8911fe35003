#include "server/caller.h"
#include "server/escape.h"
#include "server/mux.h"
#include "server/pace.h"
#include "server/socks.h"
#include "unit.h"

/* A literal that may hold zeros. */
#define BYTES(literal) literal, sizeof(literal) - 1

#define SESSION                                                                                    \
	"\0\0\0\x39\x10\0\0\2\0\0\0\7\0\0\0\0"                                                     \
	"\0\0\0\1\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0~"                                                  \
	"\0\0\0\5xterm\0\0\0\2ls\0\0\0\6TZ=UTC\0\0\0"

TEST(a_session_is_read_only_when_whole)
{
	cleanup_mux_request struct mux_request request = { 0 };

	for (size_t size = 0; size < sizeof(SESSION) - 1; size++) {
		assert_int_equal(mux_parse(SESSION, size, &request), 0);
		mux_request_free(&request);
	}
	assert_int_equal(mux_parse(BYTES(SESSION "next"), &request), sizeof(SESSION) - 1);
	assert_int_equal(request.id, 7);
	assert_int_equal(request.fd_count, 3);
	assert_true(request.wants_pty && !request.wants_x11 && request.wants_agent);
	assert_int_equal(request.escape, '~');
	assert_string_equal(request.term, "xterm");
	assert_string_equal(request.command, "ls");
	assert_int_equal(request.env.count, 1);
	assert_string_equal(request.env.items[0], "TZ=UTC");
}

TEST(a_pace_follows_reports_and_yields_to_silence)
{
	static const struct {
		uint32_t window, now;
		bool allows;
	} rows[] = {
		{ 1000, 0, true },
		{ 700, 0, false },
		{ 700, PACE_PATIENCE_MS - 1, false },
		{ 800, PACE_PATIENCE_MS, true },
		{ 700, PACE_PATIENCE_MS, false },
		{ 700, 2 * PACE_PATIENCE_MS, true },
		{ 400, 2 * PACE_PATIENCE_MS, false },
		{ 400, 3 * PACE_PATIENCE_MS, true },
		{ 1, 3 * PACE_PATIENCE_MS, true },
	};
	struct pace pace = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		assert_int_equal(pace_allows(&pace, rows[i].window, 300, rows[i].now),
				 rows[i].allows);
}

TEST(malformed_packets)
{
	static const struct {
		const char *data;
		size_t size;
	} rows[] = {
		{ BYTES("\0\0\0\0") },
		{ BYTES("\0\x10\0\1") },
		{ BYTES("\0\0\0\x08\x10\0\0\2\0\0\0\0") },
		{ BYTES("\0\0\0\x10\x10\0\0\6\0\0\0\0\0\0\0\1\xff\xff\xff\xff") },
		{ BYTES("\0\0\0\x15\x10\0\0\x08\0\0\0\0\0\0\0\0\0\0\0\1\0\0\0\0\x50\0\0") },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		cleanup_mux_request struct mux_request request = { 0 };

		if (mux_parse(rows[i].data, rows[i].size, &request) != -1)
			fail_msg("row %zu was not refused", i);
	}
}

TEST(socks_destinations)
{
	static const struct {
		const char *data;
		size_t size;
		const char *host; /* NULL if it is refused. */
	} rows[] = {
		{ BYTES("\4\1\1\2\x7f\0\0\1me\0"), "127.0.0.1" },
		{ BYTES("\4\1\1\2\0\0\0\1\0localhost\0"), "localhost" },
		{ BYTES("\4\2\1\2\x7f\0\0\1\0"), NULL },
		{ BYTES("\5\1\0\1\x7f\0\0\2\1\2"), "127.0.0.2" },
		{ BYTES("\5\1\0\3\x09localhost\1\2"), "localhost" },
		{ BYTES("\5\1\0\4\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\1\1\2"), "::1" },
		{ BYTES("\5\1\0\3\x0blocalhost\0x\1\2"), NULL },
		{ BYTES("\5\3\0\1\x7f\0\0\1\1\2"), NULL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		const unsigned char *data = (const unsigned char *)rows[i].data;
		struct socks socks = { .greeted = data[0] == 5 };
		cleanup_buffer struct buffer answer = { 0 };

		if (rows[i].host == NULL) {
			assert_int_equal(socks_parse(&socks, data, rows[i].size, &answer), -1);
			continue;
		}
		for (size_t size = 0; size <= rows[i].size; size++)
			assert_int_equal(socks_parse(&socks, data, size, &answer),
					 size == rows[i].size ? size : 0);
		assert_string_equal(socks.host, rows[i].host);
		assert_int_equal(socks.port, 258);
	}
}

TEST(escapes_across_reads)
{
	static const struct {
		const char *typed, *passed;
		bool disconnect;
	} rows[] = {
		{ "~.after", "", true },  { "a\r~.", "a\r", true }, { "a~.", "a~.", false },
		{ "~~.", "~.", false },   { "~/x", "~/x", false },  { "~R~.", "", true },
		{ "~\r~.", "~\r", true },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		cleanup_buffer struct buffer output = { 0 }, notice = { 0 };
		struct escape escape = { .character = '~' };

		for (const char *key = rows[i].typed; *key != '\0'; key++)
			escape_filter(&escape, key, 1, &output, &notice);
		assert_string_equal(output.size > 0 ? output.data : "", rows[i].passed);
		assert_int_equal(escape.disconnect, rows[i].disconnect);
	}
}

TEST(options_that_ssh_would_ignore)
{
	static const struct {
		const char *line;
		size_t size;
		const char *want;
	} rows[] = {
		{ BYTES("ssh\0host\0true\0"), "" },
		{ BYTES("ssh\0-vfT\0host\0true\0"), "-f" },
		{ BYTES("ssh\0host\0-N\0"), "-N" },
		{ BYTES("ssh\0host\0ls\0-f\0"), "" },
		{ BYTES("ssh\0host\0--\0-f\0"), "" },
		{ BYTES("ssh\0-lfred\0-F\0-g\0host\0"), "" },
		{ BYTES("ssh\0-o\0gatewayports yes\0host\0"), "GatewayPorts" },
		{ BYTES("ssh\0-oGatewayPorts=no\0host\0"), "" },
		{ BYTES("ssh\0-o\0"), "" },
		{ BYTES("ssh\0-N\0-W\0localhost:22\0host\0"), "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		const char *found = caller_option_in(rows[i].line, rows[i].size);

		assert_string_equal(found != NULL ? found : "", rows[i].want);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_session_is_read_only_when_whole),
		cmocka_unit_test(malformed_packets),
		cmocka_unit_test(a_pace_follows_reports_and_yields_to_silence),
		cmocka_unit_test(socks_destinations),
		cmocka_unit_test(escapes_across_reads),
		cmocka_unit_test(options_that_ssh_would_ignore),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
