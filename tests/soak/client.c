/*
 * client row|hold FIRST COUNT STATE_DIR SSH_CONFIG SANDBOX...
 *
 * Makes COUNT connections, each in a process of its own and seeded by its number, from FIRST on.
 * Each sends noise to an echo, and compares every byte that comes back. With `row`, one follows
 * another, and some are killed. With `hold`, all stay open until stdin ends, and then echo again.
 * Prints "held" when they are all open, and at the end a line of JSON with the counts.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "ways.h"

/* One in so many. */
#define STOCK 20
#define KILLED 10
#define BULK 500

#define SMALL_SIZE 16384
/* Past the point at which pipes grow and output is spliced. */
#define BULK_SIZE (6 << 20)
#define MAX_STEPS 14
#define HANG_SECONDS 120

static struct counts {
	_Atomic unsigned long long by_way[2][2], bytes;
} * counts;

static uint64_t dice;
static long steps_to_live = -1, kill_delay_ns;

/* SplitMix64 */
static uint64_t next(void)
{
	uint64_t z = dice += 0x9e3779b97f4a7c15U;

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9U;
	z = (z ^ z >> 27) * 0x94d049bb133111ebU;
	return z ^ z >> 31;
}

static size_t roll(size_t sides)
{
	return next() % sides;
}

/* The delay lets the signal fall within a call, such as a key exchange. */
void step(void)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL };
	struct itimerspec when = { .it_value.tv_nsec = kill_delay_ns };
	timer_t timer;

	if (steps_to_live-- == 0)
		CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 &&
		      timer_settime(timer, 0, &when, NULL) == 0);
}

int connect_to(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	CHECK(strlen(path) < sizeof(address.sun_path));
	memcpy(address.sun_path, path, strlen(path));
	CHECK(connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0);
	return fd;
}

static void echo(const struct way *way, size_t size)
{
	static char block[65536];
	uint64_t *words = calloc(size / 8 + 1, 8);
	const char *noise = (char *)words;
	size_t sent = 0, received = 0, count;

	CHECK(words != NULL);
	for (size_t i = 0; i <= size / 8; i++)
		words[i] = next();
	for (; received < size; received += count) {
		while (sent < size &&
		       (count = way->put(noise + sent, size - sent, sent == received)) > 0)
			sent += count;
		step();
		count = way->get(block, MIN(sizeof(block), size - received));
		if (count == 0 || memcmp(block, noise + received, count) != 0)
			errx(1, "%s after %zu of %zu bytes", count == 0 ? "the end" : "wrong data",
			     received, size);
		counts->bytes += count;
	}
	free(words);
}

/* `report` is where a connection that is to be held says that it is open, or -1. */
static void converse(struct target target, bool doomed, int report)
{
	bool is_stock = roll(STOCK) == 0, is_bulk = roll(BULK) == 0;
	size_t size = 1 + roll(is_bulk ? BULK_SIZE : SMALL_SIZE), kind = roll(10);
	size_t later = report >= 0 ? 1 + roll(SMALL_SIZE) : 0;
	const struct way *way;
	char command[80], byte;
	int status;

	target.by_lane = roll(2) == 0;
	target.has_terminal = kind == 0;
	target.on_stderr = kind == 1;
	snprintf(command, sizeof(command), "stty raw -echo; printf R; exec stdbuf -o0 head -c %zu",
		 size + later);
	target.command = target.has_terminal ? command
			 : target.on_stderr  ? "exec >&2; printf R; exec cat"
			 : kind < 7          ? "printf R; exec cat"
					     : NULL;
	way = is_stock ? &way_stock : target.by_lane ? &way_mux : &way_libssh;
	counts->by_way[is_stock][target.by_lane]++;
	if (doomed) {
		steps_to_live = (long)roll(is_stock ? 3 : MAX_STEPS);
		kill_delay_ns = 1 + (long)roll(is_stock || is_bulk ? 10000000 : 500000);
	}
	alarm(HANG_SECONDS);
	way->open(&target);
	step();
	if (way->get(&byte, 1) != 1 || byte != 'R')
		errx(1, "no greeting");
	echo(way, size);
	if (report >= 0) {
		alarm(0);
		CHECK(write(report, "", 1) == 1 && close(report) == 0);
		CHECK(read(STDIN_FILENO, &byte, 1) == 0);
		alarm(HANG_SECONDS);
		echo(way, later);
	}
	step();
	way->end_input();
	step();
	if (way->get(&byte, 1) != 0)
		errx(1, "more data than was sent");
	if (doomed)
		raise(SIGKILL);
	if ((status = way->close()) != 0)
		errx(1, "status %d", status);
}

static void reap(bool doomed, unsigned long number)
{
	int status;

	CHECK(wait(&status) > 0);
	if (status != (doomed ? SIGKILL : 0))
		errx(1, "connection %lu ended with wait status %#x", number, (unsigned)status);
}

int main(int argc, char **argv)
{
	unsigned long first, count, killed = 0;
	bool hold;

	if (argc < 7)
		errx(2, "usage: client row|hold FIRST COUNT STATE_DIR SSH_CONFIG SANDBOX...");
	hold = strcmp(argv[1], "hold") == 0;
	first = strtoul(argv[2], NULL, 10);
	count = strtoul(argv[3], NULL, 10);
	counts = mmap(NULL, sizeof(*counts), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	CHECK(counts != MAP_FAILED);
	way_libssh_warm_up();
	for (unsigned long number = first; number < first + count; number++) {
		struct target target = { argv[4], argv[5],
					 argv[6 + number % (unsigned)(argc - 6)] };
		int report[] = { -1, -1 };
		bool doomed;
		pid_t pid;

		dice = number;
		dice = next();
		killed += doomed = !hold && roll(KILLED) == 0;
		CHECK((!hold || pipe2(report, O_CLOEXEC) == 0) && (pid = fork()) >= 0);
		if (pid == 0) {
			converse(target, doomed, report[1]);
			_exit(0);
		}
		if (!hold || close(report[1]) < 0 || read(report[0], &(char){ 0 }, 1) != 1)
			reap(doomed, number);
		if (hold)
			close(report[0]);
	}
	if (hold)
		dprintf(STDOUT_FILENO, "held\n");
	for (unsigned long i = 0; hold && i < count; i++)
		reap(false, first);
	printf("{\"libssh\": %llu, \"own lane client\": %llu, \"ssh\": %llu, \"ssh on the lane\": "
	       "%llu, "
	       "\"killed\": %lu, \"bytes compared\": %llu}\n",
	       counts->by_way[0][0], counts->by_way[0][1], counts->by_way[1][0],
	       counts->by_way[1][1], killed, counts->bytes);
	return 0;
}
