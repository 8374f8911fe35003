/*
 * sbx-api: answers one request of the runs API. sbxd starts it for each connection, once it has
 * checked the peer, so a slow request or a long run never holds the daemon up, and outlives it.
 */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/pidfd.h>

#include "api/exchange.h"
#include "api/supervisor.h"
#include "base/file.h"
#include "base/text.h"
#include "config/invocation.h"
#include "workspace/runs.h"

#define RUNS_PATH "/api/runs"
/* Not inotify, of which a user has only 128. */
#define LOG_INTERVAL_MS 20

static json_t *describe(const json_t *record)
{
	json_t *shown = json_deep_copy(record);

	json_object_del(shown, "version");
	json_object_del(shown, "supervisor");
	return shown;
}

static void answer_started(const json_t *record)
{
	json_auto_t *shown = describe(record);

	exchange_answer(201, shown);
	exchange_close();
}

static int create(const struct buffer *body, struct error *err)
{
	cleanup_order struct order order = { 0 };
	int result = order_read(body, &order, err);

	return result < 0 ? result : supervisor_run(&order, answer_started, err) < 0 ? -EIO : 0;
}

static int list(struct error *err)
{
	cleanup_strlist struct strlist ids = { 0 };
	json_auto_t *runs = json_array();

	if (runs_list(&ids, err) < 0)
		return -EIO;
	strlist_foreach(id, &ids) {
		json_auto_t *record = NULL;

		if (run_load(*id, &record, err) == 0)
			json_array_append_new(runs, describe(record));
	}
	exchange_answer(200, runs);
	return 0;
}

/* Returns whether the run has ended, or the client has gone. */
static bool await_end(int supervisor, int timeout_ms)
{
	struct pollfd events[] = { { supervisor, POLLIN, 0 }, { EXCHANGE_SOCKET, 0, 0 } };

	return supervisor < 0 || poll(events, ARRAY_SIZE(events), timeout_ms) > 0;
}

static int show(const char *id, struct error *err)
{
	json_auto_t *record = NULL;
	int result = run_load(id, &record, err);
	json_auto_t *shown = result == 0 ? describe(record) : NULL;

	if (result == 0)
		exchange_answer(200, shown);
	return result;
}

static int stream_log(const char *id, int supervisor, struct error *err)
{
	cleanup_free char *path = run_path(id, RUN_LOG);
	cleanup_close int log = open(path, O_RDONLY | O_CLOEXEC);
	char block[64 * KIB];

	if (log < 0)
		return error_errno(err, "cannot read %s", path);
	exchange_begin_stream();
	for (bool has_ended = false;; has_ended = await_end(supervisor, LOG_INTERVAL_MS)) {
		ssize_t count;

		while ((count = read(log, block, sizeof(block))) > 0)
			if (fd_write_all(EXCHANGE_SOCKET, block, (size_t)count) < 0)
				return 0;
		if (has_ended)
			return 0;
	}
}

static int refuse_method(const char *allowed, struct error *err)
{
	return error_set(err, ENOSYS, "this path takes %s", allowed);
}

static int serve_run(const char *method, const char *id, bool wants_log, bool waits,
		     struct error *err)
{
	json_auto_t *record = NULL;
	int result = run_load(id, &record, err);
	cleanup_close int supervisor = result == 0 ? run_open_supervisor(record) : -1;
	bool cancels = streq(method, "DELETE") && !wants_log;

	if (result < 0)
		return result;
	if (!cancels && !streq(method, "GET"))
		return refuse_method(wants_log ? "GET" : "GET and DELETE", err);
	if (wants_log)
		return stream_log(id, supervisor, err);
	if (cancels && supervisor >= 0)
		pidfd_send_signal(supervisor, SIGTERM, NULL, 0);
	if (cancels || waits)
		await_end(supervisor, -1);
	return show(id, err);
}

static int serve(struct request *request, struct error *err)
{
	char *query = request->target.data;
	const char *path = strsep(&query, "?"), *rest = text_after(path, RUNS_PATH);
	bool waits = query != NULL && (streq(query, "wait=1") || streq(query, "wait=true"));
	cleanup_strlist struct strlist parts = { 0 };

	strlist_split(&parts, rest != NULL ? rest : "", "/");
	if (rest == NULL || (rest[0] != '\0' && rest[0] != '/') || parts.count > 2 ||
	    (parts.count == 2 && !streq(parts.items[1], "log")))
		return error_set(err, ENOENT,
				 "the paths are " RUNS_PATH ", " RUNS_PATH "/ID and " RUNS_PATH
				 "/ID/log");
	if (query != NULL && !(waits && parts.count > 0) && !streq(query, "wait=0") &&
	    !streq(query, "wait=false") && query[0] != '\0')
		return error_set(err, EINVAL, "the only query is " RUNS_PATH "/ID?wait=1");
	if (parts.count > 0)
		return serve_run(request->method, parts.items[0], parts.count == 2, waits, err);
	if (streq(request->method, "POST"))
		return create(&request->body, err);
	return streq(request->method, "GET") ? list(err) : refuse_method("GET and POST", err);
}

int main(int argc, char **argv)
{
	struct request request = { 0 };
	struct error err;
	int result = invocation_accept(&argc, &argv, &err);

	if (result < 0 || argc != 1 || !streq(argv[0], "--serve")) {
		fputs("sbx-api is run by sbxd\n", stderr);
		return 2;
	}
	signal(SIGPIPE, SIG_IGN);
	if ((result = exchange_read(&request, &err)) < 0 || (result = serve(&request, &err)) < 0)
		exchange_refuse(result, &err);
	request_free(&request);
	return 0;
}
