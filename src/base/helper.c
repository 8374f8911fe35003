#include "base/helper.h"

#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/path.h"
#include "base/progress.h"

int helper_start(struct process_options options, pid_t *pid, struct wire *report, struct error *err)
{
	int ends[2], result;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_errno(err, "cannot run %s", options.argv[0]);
	wire_open(report, ends[0], HELPER_MAX_MESSAGE);
	options.stdio[STDOUT_FILENO] = ends[1];
	result = process_spawn(&options, pid, err);
	close(ends[1]);
	return result;
}

int helper_await(struct wire *report, struct message *reply, int timeout_ms)
{
	int result;

	while ((result = wire_wait(report, reply, timeout_ms)) == 0 &&
	       reply->type == MESSAGE_PROGRESS) {
		progress_report("%s", message_to_progress(reply));
		message_free(reply);
	}
	progress_end();
	return result;
}

int helper_run(struct process_options options, int timeout_ms, struct message *done,
	       struct error *err)
{
	cleanup_wire struct wire report = WIRE_CLOSED;
	cleanup_message struct message ignored = { 0 };
	struct message *reply = done != NULL ? done : &ignored;
	pid_t pid;
	int result = helper_start(options, &pid, &report, err);

	if (result < 0)
		return result;
	result = helper_await(&report, reply, timeout_ms);
	if (result == -ETIMEDOUT)
		kill(pid, SIGKILL);
	process_wait(pid);
	if (result < 0)
		return error_remedy(err,
				    error_set(err, EIO, "%s %s", path_last(options.argv[0]),
					      result == -ETIMEDOUT ? "did not answer in time"
								   : "ended unexpectedly"),
				    "see: sbx daemon logs");
	return reply->type == MESSAGE_DONE ? 0 : message_to_error(reply, err);
}

int helper_finish(int result, const struct error *err)
{
	wire_post(STDOUT_FILENO, result < 0 ? message_from_error(0, result, err)
					    : (struct message){ .type = MESSAGE_DONE });
	return result < 0;
}

void helper_detach(void)
{
	pid_t child = fork();

	if (child != 0)
		_exit(child < 0);
}
