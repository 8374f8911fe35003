#include "server/server.h"

#include <malloc.h>
#include <pthread.h>
#include <sys/param.h>
#include <unistd.h>
#include <utlist.h>

#include "base/mover.h"
#include "base/wire.h"
#include "config/log.h"
#include "server/connection.h"
#include "server/lane.h"
#include "server/share.h"

#define MAX_WORKERS_OF_A_SANDBOX 8
/* Past this many workers, only a sandbox that has none gets a new one. */
#define MANY_WORKERS 64
#define MAX_CHANNELS 1024
#define TRIM_DELAY_MS 2000

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static struct {
	size_t width; /* How many workers are resident, and the most that one sandbox has. */
	void (*on_idle)(void);
	uv_async_t tidy;
	struct timer *trim;

	/* The mutex guards the rest. */
	struct worker *workers;
	size_t connections;
	bool needs_trim, stopping;
} server;

void worker_settings(struct settings *settings)
{
	struct error err;

	if (settings_load(settings, &err) < 0)
		log_error(&err);
}

bool worker_has_room(const struct event_source *events, size_t channels)
{
	struct error err;
	int result = channels < MAX_CHANNELS
			     ? share_check(events->sandbox, SHARE_CHANNEL, &err)
			     : error_set(&err, EMFILE, "a connection has at most %d at once",
					 MAX_CHANNELS);

	if (result < 0)
		event_refusal(events, err.message, "a channel");
	return result == 0;
}

static void close_all(struct worker *worker, const char *reason)
{
	while (worker->connections != NULL)
		connection_close(worker->connections, reason);
	lane_close_all(worker, reason);
}

static void on_resized(uv_signal_t *handle, int signal_number)
{
	(void)signal_number;
	lane_resize_all(handle->data);
}

static void on_wake(uv_async_t *wake)
{
	struct worker *worker = wake->data;
	struct admission *admissions, *admission, *next;
	const char *reason;
	bool stopping;

	pthread_mutex_lock(&mutex);
	admissions = worker->admissions;
	reason = worker->disconnect_reason;
	stopping = worker->stopping;
	worker->admissions = NULL;
	worker->disconnect_reason = NULL;
	pthread_mutex_unlock(&mutex);

	if (reason != NULL)
		close_all(worker, reason);
	DL_FOREACH_SAFE(admissions, admission, next) {
		if (admission->by_lane)
			lane_start(worker, admission);
		else
			connection_start(worker, admission);
		free(admission);
	}
	if (!stopping)
		return;
	close_all(worker, "the sbx daemon was stopped");
	uv_close((uv_handle_t *)&worker->resized, NULL);
	uv_close((uv_handle_t *)wake, NULL);
}

static void run_worker(void *context)
{
	struct worker *worker = context;

	uv_run(&worker->loop, UV_RUN_DEFAULT);
	pthread_mutex_lock(&mutex);
	worker->finished = true;
	pthread_mutex_unlock(&mutex);
	uv_async_send(&server.tidy);
}

static void free_worker(struct worker *worker)
{
	uv_loop_close(&worker->loop);
	free(worker->chunk);
	free(worker);
}

/* With the mutex held, as for the next two. Only the loop takes descriptors. */
static struct worker *start_worker(struct error *err)
{
	struct worker *worker = xzalloc(sizeof(*worker));
	int result = uv_loop_init(&worker->loop);

	if (result < 0) {
		/* libuv 1.44 leaves this open. */
		close_fd(&(int){ uv_backend_fd(&worker->loop) });
		free(worker);
	} else {
		worker->chunk = xrealloc(NULL, MAX(WORKER_CHUNK_SIZE, MOVER_SCRATCH_SIZE));
		worker->wake.data = worker->resized.data = worker;
		uv_async_init(&worker->loop, &worker->wake, on_wake);
		uv_signal_init(&worker->loop, &worker->resized);
		uv_signal_start(&worker->resized, on_resized, SIGWINCH);
		if ((result = uv_thread_create(&worker->thread, run_worker, worker)) == 0) {
			DL_APPEND(server.workers, worker);
			return worker;
		}
		uv_close((uv_handle_t *)&worker->resized, NULL);
		uv_close((uv_handle_t *)&worker->wake, NULL);
		uv_run(&worker->loop, UV_RUN_DEFAULT);
		free_worker(worker);
	}
	error_remedy(
		err,
		error_set(err, -result, "the daemon cannot start a worker: %s", strerror(-result)),
		"close some connections");
	return NULL;
}

/* A worker closes its handle once it has seen this, so it is never woken again. */
static void stop_worker(struct worker *worker)
{
	if (!worker->stopping)
		uv_async_send(&worker->wake);
	worker->stopping = true;
}

static struct worker *choose_worker(const char *sandbox, struct error *err)
{
	struct worker *worker, *idle = NULL, *best = NULL;
	size_t all = 0, own = 0;

	DL_FOREACH(server.workers, worker) {
		all++;
		if (worker->load == 0 && worker->is_resident && idle == NULL)
			idle = worker;
		if (worker->load == 0 || !streq(worker->sandbox, sandbox))
			continue;
		own++;
		if (best == NULL || worker->load < best->load)
			best = worker;
	}
	if (own >= server.width || (own > 0 && idle == NULL && all >= MANY_WORKERS))
		return best;
	return idle != NULL ? idle : start_worker(err);
}

static size_t share_of(const struct admission *admission)
{
	return admission->by_lane ? SHARE_LANE : SHARE_CONNECTION;
}

int worker_admit(const struct admission *admission, const struct event_source *events,
		 struct error *err)
{
	struct worker *worker = NULL;
	struct admission *queued;

	pthread_mutex_lock(&mutex);
	if (server.stopping)
		error_set(err, ECANCELED, "the sbx daemon was stopped");
	else if (share_check(admission->sandbox, share_of(admission), err) == 0)
		worker = choose_worker(admission->sandbox, err);
	if (worker != NULL) {
		share_take(admission->sandbox, share_of(admission));
		if (worker->load++ == 0)
			memcpy(worker->sandbox, admission->sandbox, sizeof(worker->sandbox));
		server.connections++;
		queued = xzalloc(sizeof(*queued));
		*queued = *admission;
		DL_APPEND(worker->admissions, queued);
		uv_async_send(&worker->wake);
	}
	pthread_mutex_unlock(&mutex);
	if (worker == NULL)
		event_refusal(events, err->message, "a connection");
	return worker != NULL ? 0 : -EUSERS;
}

void worker_admission_ended(struct worker *worker, const struct admission *admission)
{
	pthread_mutex_lock(&mutex);
	share_give_back(worker->sandbox, share_of(admission));
	if (--worker->load == 0 && !worker->is_resident)
		stop_worker(worker);
	if (!server.needs_trim)
		uv_async_send(&server.tidy);
	server.needs_trim = true;
	if (--server.connections == 0)
		server.on_idle();
	pthread_mutex_unlock(&mutex);
}

/* By itself, malloc gives back only the end of a heap. */
static void trim(void *context)
{
	(void)context;
	timer_close(&server.trim);
	pthread_mutex_lock(&mutex);
	server.needs_trim = false;
	pthread_mutex_unlock(&mutex);
	malloc_trim(0);
}

/* Joins the workers that have finished, or all. Only the main thread takes any off the list. */
static void join_workers(bool all)
{
	for (;;) {
		struct worker *worker;

		pthread_mutex_lock(&mutex);
		DL_FOREACH(server.workers, worker)
			if (all || worker->finished)
				break;
		if (worker != NULL)
			DL_DELETE(server.workers, worker);
		pthread_mutex_unlock(&mutex);
		if (worker == NULL)
			return;
		uv_thread_join(&worker->thread);
		free_worker(worker);
	}
}

static void on_tidy(uv_async_t *tidy)
{
	join_workers(false);
	if (server.trim == NULL)
		server.trim = timer_new(tidy->loop, TRIM_DELAY_MS, trim, NULL);
}

int server_start(uv_loop_t *loop, void (*on_idle)(void), struct error *err)
{
	struct worker *worker = NULL;

	server.width = size_min(uv_available_parallelism(), MAX_WORKERS_OF_A_SANDBOX);
	server.on_idle = on_idle;
	uv_async_init(loop, &server.tidy, on_tidy);
	pthread_mutex_lock(&mutex);
	for (size_t i = 0; i < server.width && (worker = start_worker(err)) != NULL; i++)
		worker->is_resident = true;
	pthread_mutex_unlock(&mutex);
	return worker != NULL ? 0 : -EAGAIN;
}

/* A client of the lane that is sent away turns to the proxy, and so learns why. */
void server_admit(const struct admission *admission)
{
	struct error err;
	int result = worker_admit(
		admission, &(struct event_source){ admission->sandbox, event_new_connection() },
		&err);

	if (result == 0)
		return;
	if (!admission->by_lane && !admission->over_tcp)
		wire_post(admission->fd, message_from_error(0, result, &err));
	close(admission->fd);
}

size_t server_connection_count(void)
{
	size_t count;

	pthread_mutex_lock(&mutex);
	count = server.connections;
	pthread_mutex_unlock(&mutex);
	return count;
}

void server_disconnect_all(const char *reason)
{
	struct worker *worker;

	pthread_mutex_lock(&mutex);
	DL_FOREACH(server.workers, worker) {
		worker->disconnect_reason = reason;
		if (!worker->stopping)
			uv_async_send(&worker->wake);
	}
	pthread_mutex_unlock(&mutex);
}

void server_stop(void)
{
	struct worker *worker;

	pthread_mutex_lock(&mutex);
	server.stopping = true;
	DL_FOREACH(server.workers, worker)
		stop_worker(worker);
	pthread_mutex_unlock(&mutex);
	join_workers(true);
	timer_close(&server.trim);
	uv_close((uv_handle_t *)&server.tidy, NULL);
}
