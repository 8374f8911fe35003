#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "base/tree.h"
#include "base/wire.h"
#include "sandbox/events.h"
#include "unit.h"

static void check_rows(char *(*function)(const char *), const char *const (*rows)[2], size_t count)
{
	for (size_t i = 0; i < count; i++) {
		cleanup_free char *result = function(rows[i][0]);

		assert_string_equal(result, rows[i][1]);
	}
}

TEST(printable_text)
{
	static const char *const rows[][2] = {
		{ "plain é 日本 😀", "plain é 日本 😀" }, { "a\n\033[", "a\\x0a\\x1b[" },
		{ "\xc2\x9b", "\\xc2\\x9b" },           { "\xc0\xaf", "\\xc0\\xaf" },
		{ "\xed\xa0\x80", "\\xed\\xa0\\x80" },  { "\xe2\x82", "\\xe2\\x82" },
	};

	check_rows(text_printable, rows, ARRAY_SIZE(rows));
}

TEST(shell_words)
{
	static const char *const rows[][2] = {
		{ "/a/b-c", "/a/b-c" },   { "", "''" },   { "a b", "'a b'" },
		{ "it's", "'it'\\''s'" }, { "~", "'~'" },
	};

	check_rows(text_shell_word, rows, ARRAY_SIZE(rows));
}

TEST(paths_that_lead_through_a_directory)
{
	static const char *const links[][2] = {
		{ "open/out", "../safe" }, { "safe/in", "../open" }, { "safe/hop", "../open/out" },
		{ "safe/self", "." },      { "safe/loop", "loop" },
	};
	static const struct {
		const char *path;
		bool want;
	} rows[] = {
		{ "open", true },
		{ "open/new", true },
		{ "open/out/x", true },
		{ "safe/in/x", true },
		{ "safe/in/out/x", true },
		{ "safe/hop", true },
		{ "safe/hop/", true },
		{ "safe/hop/x", true },
		{ "safe/x", false },
		{ "safe/self/x", false },
		{ "safe/loop", false },
		{ "opener", false },
		{ "safe/../open", true },
		{ "safe/in/../safe", true },
		{ "safe/self/../safe/x", false },
		{ "absent/../open/x", true },
	};
	char top[] = "/tmp/sbx-unit-XXXXXX";
	cleanup_close int dir = open(mkdtemp(top), O_PATH | O_CLOEXEC);
	cleanup_free char *open_dir = xprintf("%s/open", top);
	cleanup_strlist struct strlist dirs = { 0 };
	struct error err;

	assert_int_equal(mkdirat(dir, "open", 0700) | mkdirat(dir, "safe", 0700), 0);
	for (size_t i = 0; i < ARRAY_SIZE(links); i++)
		assert_int_equal(symlinkat(links[i][1], dir, links[i][0]), 0);
	strlist_take(&dirs, path_resolve(open_dir));
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		cleanup_free char *path = xprintf("%s/%s", top, rows[i].path);

		if (path_leads_through(&dirs, path) != rows[i].want)
			fail_msg("wrong verdict for %s", rows[i].path);
	}
	assert_int_equal(tree_remove(AT_FDCWD, top, &err), 0);
}

TEST(a_process_cannot_forge_its_status_by_its_name)
{
	cleanup_close int fd = process_open_status(getpid());
	struct process_status status;

	assert_int_equal(prctl(PR_SET_NAME, "x) Z 1 1 1\n"), 0);
	assert_true(process_read_status(fd, &status));
	assert_int_equal(status.state, 'R');
	assert_int_equal(status.group, getpgrp());
}

TEST(programs_of_commands)
{
	static const char *const rows[][2] = {
		{ " make -C x", "make" },
		{ "true", "true" },
		{ "A=secret B=1 ./run;x", "./run" },
		{ "A=secret", "(script)" },
		{ "A='x secret' run", "(script)" },
		{ "A=x\\ secret run", "(script)" },
		{ "$(secret)", "(script)" },
		{ "", "(script)" },
	};

	check_rows(event_program_of, rows, ARRAY_SIZE(rows));
}

TEST(a_message_survives_short_reads)
{
	cleanup_wire struct wire receiver = WIRE_CLOSED;
	cleanup_message struct message received = { 0 };
	struct message sent = { .type = 7, .id = 9 };
	int recorded[2], replayed[2];
	char bytes[256];
	ssize_t size;

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, recorded), 0);
	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, replayed), 0);
	message_add_number(&sent, 99, 1);
	message_add_string(&sent, 1, "text");
	assert_int_equal(wire_post(recorded[0], sent), 0);
	size = read(recorded[1], bytes, sizeof(bytes));
	wire_open(&receiver, replayed[1], KIB);
	for (ssize_t i = 0; i < size; i++) {
		assert_int_equal(write(replayed[0], &bytes[i], 1), 1);
		assert_int_equal(wire_receive(&receiver, &received), i + 1 == size);
	}
	assert_int_equal(received.type, 7);
	assert_int_equal(received.id, 9);
	assert_string_equal(message_string(&received, 1), "text");
}

TEST(random_bodies_yield_only_strings_within_them)
{
	unsigned seed = 1;
	size_t found = 0;

	for (int round = 0; round < 20000; round++) {
		cleanup_message struct message message = { 0 };
		const char *text;

		for (int words = rand_r(&seed) % 8; words > 0; words--)
			buffer_add(&message.body, &(int){ rand_r(&seed) % 7 - 1 }, sizeof(int));
		text = message_string(&message, 1);
		found += text != NULL;
		assert_true(text == NULL ||
			    text + strlen(text) < message.body.data + message.body.size);
	}
	assert_true(found > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(printable_text),
		cmocka_unit_test(shell_words),
		cmocka_unit_test(paths_that_lead_through_a_directory),
		cmocka_unit_test(a_process_cannot_forge_its_status_by_its_name),
		cmocka_unit_test(programs_of_commands),
		cmocka_unit_test(a_message_survives_short_reads),
		cmocka_unit_test(random_bodies_yield_only_strings_within_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
