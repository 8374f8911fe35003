#include "fuzz.h"

#include <fcntl.h>
#include <poll.h>
#include <seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "config/dirs.h"

#define MAX_CUTS 31
#define WATCHED_FDS 64
#define LATE_MS 4000

static int64_t late_from;

noreturn void fuzz_fail(const char *file, int line, const char *what)
{
	fprintf(stderr, "%s:%d: failed: %s\n", file, line, what);
	abort();
}

uint32_t fuzz_random(uint64_t *state)
{
	*state = *state * 6364136223846793005U + 1442695040888963407U;
	return (uint32_t)(*state >> 33);
}

struct cutter fuzz_whole(const char *data, size_t size)
{
	return (struct cutter){ .piece = data, .left = size };
}

struct cutter fuzz_cut(const char *data, size_t size)
{
	struct cutter cutter = { .piece = data, .left = size, .cuts_left = MAX_CUTS };

	for (size_t i = 0; i < size; i++)
		cutter.state = cutter.state * 257 + (unsigned char)data[i];
	return cutter;
}

/* Half of the pieces are single bytes. The others spread the cuts over all that is left. */
bool fuzz_next_piece(struct cutter *cutter)
{
	uint32_t choice = fuzz_random(&cutter->state);

	if (cutter->left == 0)
		return false;
	cutter->piece += cutter->size;
	cutter->size = cutter->left;
	if (cutter->cuts_left > 0) {
		size_t longest = choice % 2 == 0 ? 1 : 1 + 4 * cutter->left / cutter->cuts_left;

		cutter->size = size_min(1 + choice / 2 % longest, cutter->left);
		cutter->cuts_left--;
	}
	cutter->left -= cutter->size;
	return true;
}

int fuzz_socket_pair(int type, int *peer)
{
	int ends[2];

	REQUIRE(socketpair(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0);
	*peer = ends[1];
	return ends[0];
}

int fuzz_short_reads(struct cutter cutter, int *peer)
{
	int fd = fuzz_socket_pair(SOCK_SEQPACKET, peer);

	while (fuzz_next_piece(&cutter))
		REQUIRE(write(*peer, cutter.piece, cutter.size) == (ssize_t)cutter.size);
	shutdown(*peer, SHUT_WR);
	return fd;
}

void fuzz_drain(int fd, struct buffer *received)
{
	static char chunk[32 * KIB];

	while (fd_wait(fd, POLLIN, 0) != 0) {
		ssize_t got = read(fd, chunk, sizeof(chunk));

		/* A socket that was closed with input unread says so once, before its data. */
		if (got < 0 && errno == ECONNRESET)
			continue;
		if (got <= 0)
			return;
		buffer_add(received, chunk, (size_t)got);
	}
}

char *fuzz_file(const char *name, const void *data, size_t size)
{
	char *path = xprintf("%s/%s", dirs_home(), name);
	cleanup_close int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	REQUIRE(fd >= 0 && fd_write_all(fd, data, size) == 0);
	return path;
}

bool fuzz_same(const struct buffer *a, const struct buffer *b)
{
	return a->size == b->size && memcmp(buffer_string(a), buffer_string(b), a->size) == 0;
}

bool fuzz_is_late(void)
{
	return clock_ms() > late_from;
}

static void forbid_network(void)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	struct scmp_arg_cmp not_unix = { 0, SCMP_CMP_NE, AF_UNIX, 0 };

	REQUIRE(seccomp_rule_add(filter, SCMP_ACT_KILL_PROCESS, SCMP_SYS(socket), 1, not_unix) ==
		0);
	REQUIRE(seccomp_load(filter) == 0);
	seccomp_release(filter);
}

static void make_home(void)
{
	const char *base = getenv("TMPDIR");
	cleanup_free char *pattern = xprintf("%s/sbx-fuzz.XXXXXX", base != NULL ? base : "/tmp");
	cleanup_free char *home = NULL;
	struct error err;

	REQUIRE(mkdtemp(pattern) != NULL);
	home = path_resolve(pattern);
	setenv("HOME", home, true);
	setenv("SBX_HOME", home, true);
	REQUIRE_OK(dirs_init(NULL, NULL, &err), &err);
	REQUIRE_OK(dirs_prepare_state(&err), &err);
}

/* libFuzzer's own limit counts the time on the clock. At this signal, it reports and exits. */
static void on_cpu_limit(int signal_number)
{
	(void)signal_number;
	raise(SIGUSR1);
}

/* The first input is not counted, since libraries open some descriptors on first use. */
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	(void)argc;
	(void)argv;
	signal(SIGXCPU, on_cpu_limit);
	signal(SIGPIPE, SIG_IGN);
	forbid_network();
	make_home();
	fuzz_prepare();
	fuzz_one("", 0);
	return 0;
}

static int count_closed_fds(void)
{
	struct pollfd fds[WATCHED_FDS];
	int count = 0;

	for (int i = 0; i < WATCHED_FDS; i++)
		fds[i] = (struct pollfd){ .fd = i };
	REQUIRE(TEMP_FAILURE_RETRY(poll(fds, WATCHED_FDS, 0)) >= 0);
	for (int i = 0; i < WATCHED_FDS; i++)
		count += (fds[i].revents & POLLNVAL) != 0;
	return count;
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
	int closed_before = count_closed_fds();

	late_from = clock_ms() + LATE_MS;
	fuzz_one(data, size);
	REQUIRE(count_closed_fds() == closed_before);
	return 0;
}
