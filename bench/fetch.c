/*
 * fetch PROXY_PORT HOST PORT PATH SIZE COUNT CLIENTS [COPY]
 *
 * An HTTP client that costs less than the proxies that it measures, which curl does not. Each of
 * CLIENTS threads gets PATH COUNT times, on a new connection each time, and checks that SIZE bytes
 * come. With COPY, they must equal that file's. A PROXY_PORT of 0 means none. It prints the
 * seconds.
 */
#include <err.h>
#include <fcntl.h>
#include <netdb.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define BUFFER_SIZE ((size_t)256 * 1024)
#define MAX_CLIENTS 64

static struct addrinfo *first_hop;
static char *tunnel_request, *request;
static const char *copy;
static size_t size, count;

/* Returns how much of the body came with the head, and moves that to the buffer's start. */
static size_t ask(int fd, const char *text, char *buffer)
{
	const char *end = NULL;
	size_t held = 0;

	if (write(fd, text, strlen(text)) < 0)
		err(1, "cannot send");
	while (end == NULL) {
		ssize_t got = read(fd, buffer + held, BUFFER_SIZE - held);

		if (got <= 0)
			errx(1, "no reply to %s", text);
		held += (size_t)got;
		end = memmem(buffer, held, "\r\n\r\n", 4);
	}
	if (memcmp(buffer + strlen("HTTP/1.1"), " 200", 4) != 0)
		errx(1, "refused: %.*s", (int)held, buffer);
	held -= (size_t)(end + 4 - buffer);
	memmove(buffer, end + 4, held);
	return held;
}

static void fetch(char *buffer)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	size_t total = 0;
	ssize_t got;

	if (fd < 0 || connect(fd, first_hop->ai_addr, first_hop->ai_addrlen) < 0)
		err(1, "cannot connect");
	if (tunnel_request != NULL)
		ask(fd, tunnel_request, buffer);
	got = (ssize_t)ask(fd, request, buffer);
	do {
		if (total + (size_t)got > size ||
		    (copy != NULL && memcmp(buffer, copy + total, (size_t)got) != 0))
			errx(1, "wrong bytes after %zu", total);
		total += (size_t)got;
	} while ((got = read(fd, buffer, BUFFER_SIZE)) > 0);
	if (got < 0 || total != size)
		errx(1, "got %zu bytes of %zu", total, size);
	close(fd);
}

static void *run_client(void *context)
{
	char buffer[BUFFER_SIZE];

	for (size_t i = 0; i < count; i++)
		fetch(buffer);
	return context;
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	static const struct addrinfo hints = { .ai_family = AF_INET, .ai_socktype = SOCK_STREAM };
	size_t clients = argc >= 8 ? strtoul(argv[7], NULL, 10) : 0;
	pthread_t threads[MAX_CLIENTS];
	double began;
	int is_direct;

	if (clients == 0 || clients > MAX_CLIENTS)
		errx(2, "usage: fetch PROXY_PORT HOST PORT PATH SIZE COUNT CLIENTS [COPY]");
	is_direct = strcmp(argv[1], "0") == 0;
	size = strtoul(argv[5], NULL, 10);
	count = strtoul(argv[6], NULL, 10);
	if (getaddrinfo(is_direct ? argv[2] : "127.0.0.1", argv[is_direct ? 3 : 1], &hints,
			&first_hop) != 0)
		errx(1, "cannot resolve %s", argv[2]);
	if (asprintf(&request, "GET /%s HTTP/1.0\r\n\r\n", argv[4]) < 0 ||
	    (!is_direct &&
	     asprintf(&tunnel_request, "CONNECT %s:%s HTTP/1.1\r\nHost: %s:%s\r\n\r\n", argv[2],
		      argv[3], argv[2], argv[3]) < 0))
		err(1, "cannot make the request");
	if (argc > 8 && (copy = mmap(NULL, size, PROT_READ, MAP_SHARED, open(argv[8], O_RDONLY),
				     0)) == MAP_FAILED)
		err(1, "cannot read %s", argv[8]);
	began = now();
	for (size_t i = 0; i < clients; i++)
		if (pthread_create(&threads[i], NULL, run_client, NULL) != 0)
			errx(1, "cannot start a thread");
	for (size_t i = 0; i < clients; i++)
		pthread_join(threads[i], NULL);
	printf("%f\n", now() - began);
	return 0;
}
