#include "server/server.h"

#include <config.h>
#include <sys/param.h>
#include <utlist.h>

#include "base/mover.h"
#include "config/log.h"
#include "server/connection.h"
#include "server/host_key.h"
#include "server/lane.h"

#define MAX_WORKERS 8
#define MAX_CHANNELS 1024

/*
 * OpenSSH tells a server that nobody reads a command's output any more, as in `ssh H yes | head`,
 * only if the server's name starts like this. Libraries also take it to mean OpenSSH's SFTP.
 */
#define SOFTWARE_NAME "OpenSSH_compatible_sbx_" PACKAGE_VERSION

static struct worker workers[MAX_WORKERS];
static size_t worker_count;
static void (*idle_callback)(void);

size_t server_connection_count(void)
{
	size_t count = 0;

	for (size_t i = 0; i < worker_count; i++)
		count += workers[i].load;
	return count;
}

void worker_connection_ended(struct worker *worker)
{
	if (--worker->load == 0 && server_connection_count() == 0)
		idle_callback();
}

void worker_settings(struct settings *settings)
{
	struct error err;

	if (settings_load(settings, &err) < 0)
		log_error(&err);
}

bool worker_has_room(const struct event_source *events, size_t channels)
{
	if (channels < MAX_CHANNELS)
		return true;
	event_refusal(events, "a connection has at most 1024 at once", "a channel");
	return false;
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

	uv_mutex_lock(&worker->mutex);
	admissions = worker->admissions;
	reason = worker->disconnect_reason;
	stopping = worker->stopping;
	worker->admissions = NULL;
	worker->disconnect_reason = NULL;
	uv_mutex_unlock(&worker->mutex);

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
}

static int make_bind(struct worker *worker, struct error *err)
{
	static const bool no = false;

	worker->bind = ssh_bind_new();
	if (worker->bind == NULL || !host_keys_install(worker->bind) ||
	    ssh_bind_options_set(worker->bind, SSH_BIND_OPTIONS_PROCESS_CONFIG, &no) < 0 ||
	    ssh_bind_options_set(worker->bind, SSH_BIND_OPTIONS_BANNER, SOFTWARE_NAME) < 0)
		return error_set(err, EIO, "cannot set up the SSH server");
	return 0;
}

int server_start(void (*on_idle)(void), struct error *err)
{
	size_t wanted = size_min(uv_available_parallelism(), MAX_WORKERS);

	idle_callback = on_idle;
	while (worker_count < wanted) {
		struct worker *worker = &workers[worker_count];
		int result = make_bind(worker, err);

		if (result < 0)
			return result;
		worker->chunk = xzalloc(MAX(WORKER_CHUNK_SIZE, MOVER_SCRATCH_SIZE));
		worker->wake.data = worker->resized.data = worker;
		if ((result = uv_loop_init(&worker->loop)) < 0 ||
		    (result = uv_mutex_init(&worker->mutex)) < 0 ||
		    (result = uv_async_init(&worker->loop, &worker->wake, on_wake)) < 0 ||
		    (result = uv_signal_init(&worker->loop, &worker->resized)) < 0 ||
		    (result = uv_signal_start(&worker->resized, on_resized, SIGWINCH)) < 0 ||
		    (result = uv_thread_create(&worker->thread, run_worker, worker)) < 0)
			return error_set(err, -result, "cannot start a worker: %s",
					 uv_strerror(result));
		worker_count++;
	}
	return 0;
}

void server_admit(const struct admission *admission)
{
	struct admission *queued = xzalloc(sizeof(*queued));
	struct worker *worker = &workers[0];

	for (size_t i = 1; i < worker_count; i++)
		if (workers[i].load < worker->load)
			worker = &workers[i];
	*queued = *admission;
	worker->load++;
	uv_mutex_lock(&worker->mutex);
	DL_APPEND(worker->admissions, queued);
	uv_mutex_unlock(&worker->mutex);
	uv_async_send(&worker->wake);
}

static void tell_workers(const char *reason, bool stop)
{
	for (size_t i = 0; i < worker_count; i++) {
		uv_mutex_lock(&workers[i].mutex);
		workers[i].disconnect_reason = reason;
		workers[i].stopping = stop;
		/* Sent under the lock, or a stopping worker could close the handle first. */
		uv_async_send(&workers[i].wake);
		uv_mutex_unlock(&workers[i].mutex);
	}
}

void server_disconnect_all(const char *reason)
{
	tell_workers(reason, false);
}

void server_stop(void)
{
	tell_workers(NULL, true);
	for (size_t i = 0; i < worker_count; i++) {
		uv_thread_join(&workers[i].thread);
		uv_loop_close(&workers[i].loop);
		ssh_bind_free(workers[i].bind);
		free(workers[i].chunk);
	}
}
