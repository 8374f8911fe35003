#include "api/supervisor.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/document.h"
#include "base/file.h"
#include "base/text.h"
#include "config/invocation.h"
#include "config/log.h"
#include "sandbox/lifecycle.h"
#include "workspace/runs.h"

/* How long a cancelled command has to end by itself. */
#define GRACE_MS 2000
#define MAX_MESSAGE (64 * KIB)

struct run {
	char id[17];
	char *sandbox;
	json_t *record;
	pid_t runner;
	int log, output, messages, signals;
	int log_result;
	bool is_cancelled;
};

static int spawn_runner(const struct order *order, struct run *run, int output, struct error *err)
{
	cleanup_invocation struct invocation runner = invocation_of("sbx");
	struct process_options options;

	strlist_split(&runner.argv, "run --rm --from-api --no-progress", " ");
	strlist_take(&runner.argv, xprintf("--name=%s", run->sandbox));
	strlist_take(&runner.argv, xprintf("--strategy=%s", strategy_names[order->strategy]));
	if (order->ref != NULL)
		strlist_take(&runner.argv, xprintf("--ref=%s", order->ref));
	strlist_add(&runner.argv, "shell");
	strlist_add(&runner.argv, order->workspace);
	strlist_add(&runner.argv, "--");
	strlist_extend(&runner.argv, &order->command);
	options = invocation_options(&runner, run->messages);
	options.stdio[STDOUT_FILENO] = output;
	return process_spawn(&options, &run->runner, err);
}

static int start(const struct order *order, struct run *run, struct error *err)
{
	cleanup_free char *dir = run_path(run->id, "");
	cleanup_free char *log = run_path(run->id, RUN_LOG);
	cleanup_free char *identity = process_identity(getpid());
	cleanup_free char *now = text_time(time(NULL));
	cleanup_close int runners_end = -1;
	int ends[2], result = file_make_dirs(dir, err);
	sigset_t cancel;

	if (result < 0)
		return result;
	sigemptyset(&cancel);
	sigaddset(&cancel, SIGTERM);
	sigprocmask(SIG_BLOCK, &cancel, NULL);
	if ((run->signals = signalfd(-1, &cancel, SFD_CLOEXEC)) < 0 ||
	    (run->log = open(log, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) < 0 ||
	    (run->messages = memfd_create("messages", MFD_CLOEXEC)) < 0 ||
	    pipe2(ends, O_CLOEXEC) < 0)
		return error_errno(err, "cannot start a run");
	run->output = ends[0];
	runners_end = ends[1];
	run->record = json_pack("{s:s, s:s, s:n, s:s, s:s, s:s, s:s}", "id", run->id, "status",
				"running", "exit_code", "sandbox", run->sandbox, "workspace",
				order->workspace, "created_at", now, "supervisor", identity);
	result = run_save(run->id, run->record, err);
	return result < 0 ? result : spawn_runner(order, run, runners_end, err);
}

/* Returns false at the end of the output. */
static bool keep_output(struct run *run)
{
	char block[64 * KIB];
	ssize_t count = read(run->output, block, sizeof(block));

	if (count > 0 && run->log_result == 0)
		run->log_result = fd_write_all(run->log, block, (size_t)count);
	return count > 0;
}

/* The output ends with the runner, which by then has removed the sandbox. */
static void follow(struct run *run)
{
	struct pollfd events[] = { { run->output, POLLIN, 0 }, { run->signals, POLLIN, 0 } };
	int64_t stop_at = 0;
	struct error ignored;

	do {
		poll(events, ARRAY_SIZE(events), run->is_cancelled ? clock_left(stop_at) : -1);
		if (events[1].revents != 0) {
			events[1].fd = -1;
			run->is_cancelled = true;
			stop_at = clock_ms() + GRACE_MS;
			kill(run->runner, SIGTERM);
		} else if (run->is_cancelled && clock_left(stop_at) == 0) {
			sandbox_stop(run->sandbox, true, &ignored);
			stop_at = clock_ms() + GRACE_MS;
		}
	} while (events[0].revents == 0 || keep_output(run));
}

static json_t *read_messages(const struct run *run)
{
	cleanup_buffer struct buffer text = { 0 };
	cleanup_strlist struct strlist lines = { 0 };
	cleanup_free char *joined = NULL;
	struct error ignored;

	lseek(run->messages, 0, SEEK_SET);
	file_read_fd(run->messages, "messages", MAX_MESSAGE, &text, &ignored);
	if (run->log_result < 0)
		buffer_printf(&text, "\nwarning: the log is incomplete: %s",
			      strerror(-run->log_result));
	strlist_split(&lines, buffer_string(&text), "\n");
	joined = strlist_join(&lines, ". ");
	return lines.count > 0 ? document_printable(joined) : NULL;
}

static void finish(struct run *run)
{
	int code = process_wait(run->runner);
	const char *status = run->is_cancelled ? "cancelled" : code == 0 ? "succeeded" : "failed";
	cleanup_free char *now = text_time(time(NULL));
	struct error err;

	json_object_del(run->record, "supervisor");
	json_object_update_new(run->record,
			       json_pack("{s:s, s:i, s:s, s:o*}", "status", status, "exit_code",
					 code, "ended_at", now, "message", read_messages(run)));
	if (run_save(run->id, run->record, &err) < 0)
		log_error(&err);
}

int supervisor_run(const struct order *order, void (*started)(const json_t *record),
		   struct error *err)
{
	cleanup_free char *random = text_random_id();
	struct run run = { .log = -1, .output = -1, .messages = -1, .signals = -1 };
	int result;

	memcpy(run.id, random, sizeof(run.id) - 1);
	run.sandbox = xprintf("run-%s", run.id);
	if ((result = start(order, &run, err)) == 0) {
		started(run.record);
		follow(&run);
		finish(&run);
	}
	free(run.sandbox);
	json_decref(run.record);
	close_fd(&run.log);
	close_fd(&run.output);
	close_fd(&run.messages);
	close_fd(&run.signals);
	return result;
}
