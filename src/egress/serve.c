#include "egress/serve.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/process.h"
#include "base/socket.h"
#include "config/log.h"
#include "egress/client.h"
#include "egress/dns.h"
#include "egress/gate.h"
#include "egress/inject.h"
#include "egress/journal.h"
#include "egress/knowledge.h"
#include "egress/names.h"
#include "egress/upstream.h"
#include "sandbox/egress.h"

#define MAX_CONNECTIONS 1024
#define IDLE_EXIT_MS 60000
#define REVIEW_INTERVAL_MS 250

static struct {
	pthread_mutex_t mutex;
	int arrivals; /* The epoll instance on which free threads wait. */
	int threads, busy;
	int64_t last_used;
	const char *sandbox;
} pool = { PTHREAD_MUTEX_INITIALIZER };

static void *work(void *context);

/* With the mutex held. */
static void add_thread(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, work, NULL) == 0) {
		pthread_detach(thread);
		pool.threads++;
	}
}

/* Returns whether there is room. One thread always stays free, if only to turn clients away. */
static bool count_busy(int change)
{
	bool has_room;

	pthread_mutex_lock(&pool.mutex);
	pool.busy += change;
	pool.last_used = clock_ms();
	if (pool.busy == pool.threads && pool.threads <= MAX_CONNECTIONS)
		add_thread();
	has_room = pool.busy < pool.threads;
	pthread_mutex_unlock(&pool.mutex);
	return has_room;
}

/* The next connection wakes one thread: the last to have become free, whose cache is warm. */
static void await_one(int operation)
{
	if (epoll_ctl(pool.arrivals, operation, EGRESS_FD_TCP,
		      &(struct epoll_event){ .events = EPOLLIN | EPOLLONESHOT }) < 0)
		_exit(1);
}

/* A thread counts as busy before it accepts, so we never exit with a connection in hand. */
static void *work(void *context)
{
	for (;;) {
		bool has_room;
		int fd;

		if (epoll_wait(pool.arrivals, &(struct epoll_event){ 0 }, 1, -1) != 1)
			continue;
		has_room = count_busy(1);
		fd = socket_accept(EGRESS_FD_TCP);
		await_one(EPOLL_CTL_MOD);
		if (fd >= 0 && has_room) {
			client_serve(fd);
		} else if (fd >= 0) {
			close(fd);
			log_line("%s: refused a connection: it has %d open already", pool.sandbox,
				 MAX_CONNECTIONS);
		}
		count_busy(-1);
	}
	return context;
}

/* _exit(), since other threads are still running. */
static void exit_if_idle(void)
{
	pthread_mutex_lock(&pool.mutex);
	if (pool.busy == 0 && clock_ms() > pool.last_used + IDLE_EXIT_MS && !inject_keeps_outputs())
		_exit(0);
	pthread_mutex_unlock(&pool.mutex);
}

noreturn void serve(const char *sandbox)
{
	int64_t next_review = 0;

	for (int fd = EGRESS_FD_INIT; fd < EGRESS_FD_END; fd++)
		fcntl(fd, F_SETFD, FD_CLOEXEC);
	/* No core file is to hold a secret. */
	prctl(PR_SET_DUMPABLE, 0);
	signal(SIGPIPE, SIG_IGN);
	process_limit_files(ULONG_MAX);
	knowledge_init(sandbox);
	names_init(sandbox);
	journal_init(sandbox);
	upstream_keep_alive(EGRESS_FD_TCP); /* Accepted sockets inherit it. */
	pool.sandbox = sandbox;
	pool.arrivals = epoll_create1(EPOLL_CLOEXEC);
	await_one(EPOLL_CTL_ADD);
	count_busy(0);
	for (;;) {
		struct pollfd watched[] = { { EGRESS_FD_INIT, POLLIN, 0 },
					    { EGRESS_FD_DNS, POLLIN, 0 } };

		poll(watched, ARRAY_SIZE(watched), REVIEW_INTERVAL_MS);
		if (watched[0].revents != 0)
			_exit(0);
		if (watched[1].revents != 0) {
			dns_serve_datagram(EGRESS_FD_DNS);
			count_busy(0);
		}
		if (clock_ms() >= next_review) {
			gate_review();
			exit_if_idle();
			next_review = clock_ms() + REVIEW_INTERVAL_MS;
		}
	}
}
