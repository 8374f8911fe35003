/*
 * The two ends of a forwarded connection, which cost less than the forward between them.
 *
 * `flood` prints its port, and sends each client the number of bytes that it asks for, until stdin
 * ends. `flood PORT SOCKS_TARGET SIZE COUNT` asks COUNT times, on a new connection each time,
 * checks the bytes and prints the seconds. A SOCKS_TARGET of 0 means that the port is no SOCKS
 * server.
 */
#include <arpa/inet.h>
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* A prime, so that a lost or repeated packet shows. */
#define PERIOD 262139

static char pattern[2 * PERIOD];

static struct sockaddr_in loopback(const char *port)
{
	return (struct sockaddr_in){ AF_INET,
				     htons((uint16_t)strtoul(port, NULL, 10)),
				     { htonl(INADDR_LOOPBACK) } };
}

static void *serve(void *listener)
{
	for (int fd; (fd = accept(*(int *)listener, NULL, NULL)) >= 0; close(fd)) {
		size_t size = 0, sent = 0;
		ssize_t step = recv(fd, &size, sizeof(size), MSG_WAITALL);

		for (; step > 0 && sent < size; sent += (size_t)step)
			step = send(fd, pattern + sent % PERIOD,
				    size - sent < PERIOD ? size - sent : PERIOD, MSG_NOSIGNAL);
	}
	err(1, "cannot accept");
}

static void run_server(void)
{
	static int listener;
	struct sockaddr_in address = loopback("0");
	socklen_t size = sizeof(address);
	pthread_t thread;

	listener = socket(AF_INET, SOCK_STREAM, 0);
	if (bind(listener, (struct sockaddr *)&address, size) < 0 || listen(listener, 64) < 0 ||
	    getsockname(listener, (struct sockaddr *)&address, &size) < 0 ||
	    pthread_create(&thread, NULL, serve, &listener) != 0)
		err(1, "cannot listen");
	dprintf(STDOUT_FILENO, "%d\n", ntohs(address.sin_port));
	while (getchar() != EOF)
		continue;
}

static void fetch(struct sockaddr_in near, struct sockaddr_in far, size_t size)
{
	static char data[PERIOD];
	char socks[9] = "\4\1";
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	ssize_t got;

	memcpy(socks + 2, &far.sin_port, 2);
	memcpy(socks + 4, &far.sin_addr, 4);
	if (connect(fd, (struct sockaddr *)&near, sizeof(near)) < 0 ||
	    (far.sin_port != 0 && (write(fd, socks, 9) < 0 || read(fd, socks, 8) != 8)) ||
	    write(fd, &size, sizeof(size)) < 0)
		err(1, "cannot connect");
	for (size_t total = 0; total < size; total += (size_t)got)
		if ((got = read(fd, data, sizeof(data))) <= 0 ||
		    memcmp(data, pattern + total % PERIOD, (size_t)got) != 0)
			errx(1, "wrong bytes after %zu", total);
	close(fd);
}

int main(int argc, char **argv)
{
	struct timespec began, ended;

	for (size_t i = 0; i < sizeof(pattern); i++)
		pattern[i] = (char)(i % PERIOD * 2654435761U >> 24);
	if (argc != 5) {
		run_server();
		return 0;
	}
	clock_gettime(CLOCK_MONOTONIC, &began);
	for (size_t left = strtoul(argv[4], NULL, 10); left > 0; left--)
		fetch(loopback(argv[1]), loopback(argv[2]), strtoul(argv[3], NULL, 10));
	clock_gettime(CLOCK_MONOTONIC, &ended);
	printf("%f\n", (double)(ended.tv_sec - began.tv_sec) +
			       (double)(ended.tv_nsec - began.tv_nsec) / 1e9);
	return 0;
}
