#include "control/daemon.h"

#include <stdio.h>

#include "base/document.h"
#include "base/logfile.h"
#include "base/text.h"
#include "cli/output.h"
#include "config/dirs.h"
#include "config/host_env.h"
#include "config/log.h"
#include "control/client.h"

static int report_running(struct error *err)
{
	cleanup_control struct control control = CONTROL_CLOSED;
	int result = control_call(&control, (struct message){ .type = CONTROL_STATUS }, err);

	if (result == 0)
		printf("Daemon running (pid %d)\n", control.daemon);
	return result;
}

static int run_start(const struct args *args, struct error *err)
{
	host_env_note(NULL);
	return args_has(args, "detach") ? report_running(err) : daemon_exec(err);
}

static int run_stop(const struct args *args, struct error *err)
{
	int count = daemon_stop(err);

	(void)args;
	if (count < 0)
		return count;
	puts(count > 0 ? "Daemon stopped" : "Daemon not running");
	return 0;
}

static int run_restart(const struct args *args, struct error *err)
{
	int result;

	(void)args;
	host_env_note(NULL);
	result = daemon_restart(err);
	return result < 0 ? result : report_running(err);
}

static int run_status(const struct args *args, struct error *err)
{
	cleanup_control struct control control = CONTROL_CLOSED;
	cleanup_free char *socket = state_path(CONTROL_SOCKET);
	cleanup_free char *api = state_path(API_SOCKET);
	cleanup_free char *log = state_path(LOG_FILE);
	json_auto_t *status = NULL;
	enum format format;
	int result;

	if (output_format(args, &format, err) < 0)
		return -EINVAL;
	result = control_call_running(&control, (struct message){ .type = CONTROL_STATUS }, err);
	if (result < 0 && result != -ESRCH)
		return result;
	status = json_pack("{s:s, s:o*, s:s*, s:o, s:o, s:s*, s:o}", "status",
			   result == 0 ? "running" : "stopped", "pid",
			   result == 0 ? json_integer(control.daemon) : NULL, "version",
			   message_string(&control.reply, CONTROL_FIELD_VERSION), "socket",
			   document_printable(socket), "api_socket", document_printable(api), "tcp",
			   message_string(&control.reply, CONTROL_FIELD_TCP_ADDRESS), "logs",
			   document_printable(log));
	output_object(status, format);
	return 0;
}

static void print_line(const char *line, void *context)
{
	cleanup_free char *printable = text_printable(line);

	(void)context;
	puts(printable);
}

static int run_logs(const struct args *args, struct error *err)
{
	cleanup_free char *path = state_path(LOG_FILE);
	const char *lines = args_value(args, "lines");
	unsigned long count = 100;
	int result;

	if (lines != NULL && !text_to_number(lines, SIZE_MAX, &count))
		return error_set(err, EINVAL, "-n takes a number of lines, not '%s'", lines);
	result = dirs_prepare_state(err);
	return result < 0
		       ? result
		       : logfile_read(path, count, args_has(args, "follow"), print_line, NULL, err);
}

const struct command cmd_daemon_start = {
	.name = "daemon start",
	.usage = "[-d]",
	.summary = "Run the daemon, in the foreground unless -d is given",
	.details = "Commands that need the daemon start it by themselves.",
	.example = "sbx daemon start -d",
	.flags = (const struct flag[]){ { "detach", 'd', .help = "Run it in the background" },
					{ "policy", .refusal = "run: sbx policy init PRESET" },
					{ 0 } },
	.run = run_start,
};

const struct command cmd_daemon_stop = {
	.name = "daemon stop",
	.usage = "",
	.summary = "Stop the daemon and its SSH connections; sandboxes keep running",
	.example = "sbx daemon stop",
	.run = run_stop,
};

const struct command cmd_daemon_restart = {
	.name = "daemon restart",
	.usage = "",
	.summary = "Start a new daemon; the old one finishes its connections",
	.example = "sbx daemon restart",
	.run = run_restart,
};

const struct command cmd_daemon_status = {
	.name = "daemon status",
	.usage = "[--json]",
	.summary = "Show whether the daemon runs, without starting it",
	.example = "sbx daemon status --json",
	.flags = (const struct flag[]){ FLAGS_FORMAT, { 0 } },
	.run = run_status,
};

const struct command cmd_daemon_logs = {
	.name = "daemon logs",
	.usage = "[--follow] [-n COUNT]",
	.summary = "Print the daemon's log",
	.example = "sbx daemon logs -n 20",
	.flags =
		(const struct flag[]){
			{ "follow", 'f', .help = "Keep printing new lines" },
			{ "lines", 'n', "COUNT",
			  .help = "How many of the last lines (default: 100)" },
			{ 0 },
		},
	.run = run_logs,
};
