/*
 * bare_proxy PORT SERVER_PORT
 *
 * The least that a proxy can do for fetch.c, as a floor. It parses, checks and logs nothing, always
 * goes to one port of the loopback, and never polls, since it knows who speaks next.
 */
#include <arpa/inet.h>
#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define THREADS 8

static int listener;
static struct sockaddr_in server_address;

static struct sockaddr_in loopback(const char *port)
{
	return (struct sockaddr_in){ .sin_family = AF_INET,
				     .sin_port = htons((uint16_t)strtoul(port, NULL, 10)),
				     .sin_addr = { htonl(INADDR_LOOPBACK) } };
}

static int pass(int from, int to)
{
	char data[4096];
	ssize_t got = read(from, data, sizeof(data));

	return got > 0 && write(to, data, (size_t)got) == got;
}

static void *serve(void *context)
{
	static const char established[] = "HTTP/1.1 200 OK\r\n\r\n";
	char request[4096];

	for (int client; (client = accept(listener, NULL, NULL)) >= 0; close(client)) {
		int server = socket(AF_INET, SOCK_STREAM, 0);

		if (read(client, request, sizeof(request)) > 0 &&
		    connect(server, (struct sockaddr *)&server_address, sizeof(server_address)) ==
			    0 &&
		    write(client, established, strlen(established)) > 0 && pass(client, server))
			while (pass(server, client))
				continue;
		close(server);
	}
	return context;
}

int main(int argc, char **argv)
{
	struct sockaddr_in own;
	pthread_t thread;

	if (argc != 3)
		errx(2, "usage: bare_proxy PORT SERVER_PORT");
	own = loopback(argv[1]);
	server_address = loopback(argv[2]);
	listener = socket(AF_INET, SOCK_STREAM, 0);
	if (bind(listener, (struct sockaddr *)&own, sizeof(own)) < 0 ||
	    listen(listener, SOMAXCONN) < 0)
		err(1, "cannot listen");
	for (int i = 1; i < THREADS; i++)
		if (pthread_create(&thread, NULL, serve, NULL) != 0)
			errx(1, "cannot start a thread");
	serve(NULL);
	err(1, "cannot accept");
}
