#include "cli/attach.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/file.h"
#include "base/pipe.h"
#include "base/process.h"
#include "base/relay.h"
#include "base/text.h"
#include "cli/work.h"
#include "config/settings.h"
#include "control/client.h"
#include "sandbox/events.h"
#include "sandbox/secrets.h"

#define PROCESS_ID 1
#define START_TIMEOUT_MS 10000
#define CONTROL_D "\004"

struct attachment {
	struct wire init;
	bool pty, is_last;
	int signals;
	int terminal; /* Ours, to take the size from, or -1. */
	struct relay output, error;
};

static struct termios cooked_modes;
static bool is_raw;

static void make_raw(void)
{
	struct termios raw;

	if (tcgetattr(STDIN_FILENO, &cooked_modes) < 0)
		return;
	raw = cooked_modes;
	cfmakeraw(&raw);
	is_raw = tcsetattr(STDIN_FILENO, TCSADRAIN, &raw) == 0;
}

static void restore_terminal(void)
{
	if (is_raw)
		tcsetattr(STDIN_FILENO, TCSADRAIN, &cooked_modes);
	is_raw = false;
}

static void close_source(struct relay *relay)
{
	close_fd(&relay->from);
}

/* A terminal has no half-close. The first Ctrl-D ends an unfinished line, the second the input. */
static void end_input(struct relay *relay)
{
	if (isatty(relay->to))
		fd_write_all(relay->to, CONTROL_D CONTROL_D, 2);
	close_fd(&relay->to);
}

/* Signals are taken before any thread starts, so that every thread has them blocked. */
static int take_signals(sigset_t *taken)
{
	static const int passed_on[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGWINCH };

	sigemptyset(taken);
	for (size_t i = 0; i < ARRAY_SIZE(passed_on); i++) {
		struct sigaction action;

		/* Under nohup, a hang-up must stay ignored. */
		if (sigaction(passed_on[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
			sigaddset(taken, passed_on[i]);
	}
	signal(SIGPIPE, SIG_IGN);
	sigprocmask(SIG_BLOCK, taken, NULL);
	return signalfd(-1, taken, SFD_CLOEXEC);
}

/* Returns a signal that should end us, or 0. Leaving hangs a pty up, as with ssh. */
static int pass_signal_on(struct attachment *attachment)
{
	struct signalfd_siginfo info;
	struct winsize window;

	if (read(attachment->signals, &info, sizeof(info)) != sizeof(info))
		return 0;
	if (info.ssi_signo == SIGWINCH) {
		if (ioctl(attachment->terminal, TIOCGWINSZ, &window) == 0)
			wire_post(attachment->init.fd, request_resize(PROCESS_ID, &window));
		return 0;
	}
	if (attachment->pty && (info.ssi_signo == SIGTERM || info.ssi_signo == SIGHUP))
		return (int)info.ssi_signo;
	wire_post(attachment->init.fd, request_signal(PROCESS_ID, (int)info.ssi_signo));
	return 0;
}

static int await_exit(struct attachment *attachment, struct error *err)
{
	for (;;) {
		struct pollfd watched[] = { { attachment->init.fd, POLLIN, 0 },
					    { attachment->signals, POLLIN, 0 } };
		int fatal_signal;

		if (poll(watched, ARRAY_SIZE(watched), -1) <= 0)
			continue;
		if (watched[1].revents != 0 && (fatal_signal = pass_signal_on(attachment)) != 0) {
			restore_terminal();
			_exit(128 + fatal_signal);
		}
		if (watched[0].revents != 0)
			return attach_wait(&attachment->init, START_TIMEOUT_MS, err);
	}
}

int attach_start(struct wire *init, const struct spawn_request *spawn, struct streams *streams,
		 struct error *err)
{
	struct message request = request_spawn(PROCESS_ID, spawn);
	cleanup_message struct message reply = { 0 };
	int result = wire_call(init, &request, &reply, START_TIMEOUT_MS);

	if (result < 0)
		return error_set(err, -result, "the sandbox did not start the command: %s",
				 strerror(-result));
	return reply.type == INIT_STARTED ? reply_take_streams(&reply, streams, err)
					  : message_to_error(&reply, err);
}

int attach_wait(struct wire *init, int timeout_ms, struct error *err)
{
	cleanup_message struct message message = { 0 };
	int result = wire_wait(init, &message, timeout_ms);

	if (result == -ETIMEDOUT)
		return error_set(err, ETIMEDOUT, "the sandbox does not answer");
	if (result < 0 || message.type != INIT_EXITED)
		return error_set(err, ECONNRESET, "the sandbox stopped");
	return process_exit_code((int)message_number(&message, INIT_FIELD_STATUS));
}

static int relay_streams(struct attachment *attachment, struct streams *streams, bool pass_input,
			 const sigset_t *taken, struct error *err)
{
	/* This thread is never joined: it may be waiting for input when the program ends. */
	static struct relay input;
	cleanup_close int exited = attachment->pty || attachment->is_last
					   ? timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)
					   : -1;
	struct itimerspec grace = { .it_value = { !attachment->pty, 1 } };
	int status;

	input = (struct relay){ STDIN_FILENO, streams->input, -1, .finished = end_input };
	attachment->output =
		(struct relay){ streams->output, STDOUT_FILENO, exited, .finished = close_source };
	attachment->error =
		(struct relay){ streams->error, STDERR_FILENO, exited, .finished = close_source };
	attachment->output.mover.may_splice = true;
	if (attachment->is_last) {
		fcntl(streams->output, F_SETFL, O_NONBLOCK);
		fcntl(streams->error, F_SETFL, O_NONBLOCK);
	}
	if (!pass_input)
		close_fd(&input.to);
	if ((pass_input && relay_start(&input, err) < 0) ||
	    relay_start(&attachment->output, err) < 0 ||
	    (!attachment->pty && relay_start(&attachment->error, err) < 0))
		return -EAGAIN;
	if (pass_input)
		pthread_detach(input.thread);
	status = await_exit(attachment, err);
	timerfd_settime(exited, 0, &grace, NULL);
	/* A background job may hold the output open, and Ctrl-C must still end the wait. */
	if (!attachment->pty)
		sigprocmask(SIG_UNBLOCK, taken, NULL);
	relay_join(&attachment->output);
	if (!attachment->pty)
		relay_join(&attachment->error);
	if (attachment->output.write_result < 0 && attachment->output.write_result != -EPIPE)
		return error_set(err, EIO, "cannot write the output: %s",
				 strerror(-attachment->output.write_result));
	if (status >= 0 && (attachment->output.was_cut || attachment->error.was_cut))
		return error_set(err, ECONNRESET, PIPE_CUT_REASON);
	return status;
}

static void describe_terminal(struct attachment *attachment, struct spawn_request *spawn,
			      struct terminal_keys *keys)
{
	struct strlist env = { 0 };
	const char *term = getenv("TERM");

	attachment->terminal = isatty(STDIN_FILENO) ? STDIN_FILENO : STDOUT_FILENO;
	ioctl(attachment->terminal, TIOCGWINSZ, &spawn->window);
	spawn->keys = terminal_keys_read(STDIN_FILENO, keys) ? keys : NULL;
	/* First, so that the caller's own TERM wins. */
	strlist_take(&env, xprintf("TERM=%s", term != NULL ? term : "xterm"));
	strlist_extend(&env, &spawn->env);
	strlist_free(&spawn->env);
	spawn->env = env;
}

static void record_command(const char *name, const struct spawn_request *spawn)
{
	cleanup_free char *lower = text_lower(name);
	struct event_source source = { lower, event_new_connection() };
	cleanup_settings struct settings settings = { 0 };
	cleanup_free char *whole = strlist_join(&spawn->arguments, " ");
	struct error ignored;

	settings_load(&settings, &ignored);
	if (spawn->program == INIT_RUN_LOGIN_SHELL)
		event_record(&source, "shell", "from sbx run");
	else
		event_command(&source, whole, settings_bool(&settings, SETTING_COMMAND_ARGUMENTS));
}

static int run(const char *name, struct spawn_request *spawn, bool pass_input, bool is_last,
	       struct error *err)
{
	static struct attachment attachment;
	static struct terminal_keys keys;
	cleanup_close int lease = -1;
	struct streams streams = { -1, -1, -1 };
	sigset_t taken, before;
	int result;

	attachment = (struct attachment){
		.init = WIRE_CLOSED, .pty = spawn->pty, .is_last = is_last, .terminal = -1
	};
	if ((result = control_attach(name, &attachment.init, &lease, err)) < 0)
		return result;
	record_command(name, spawn);
	secrets_prepend_variables(name, &spawn->env);
	sigprocmask(SIG_BLOCK, NULL, &before);
	attachment.signals = take_signals(&taken);
	if (spawn->pty)
		describe_terminal(&attachment, spawn, &keys);
	result = attach_start(&attachment.init, spawn, &streams, err);
	if (result == 0 && spawn->pty && pass_input)
		make_raw();
	if (result == 0)
		result = relay_streams(&attachment, &streams, pass_input, &taken, err);
	restore_terminal();
	sigprocmask(SIG_SETMASK, &before, NULL);
	close_fd(&attachment.signals);
	wire_close(&attachment.init);
	work_show_reports(name);
	return result;
}

int attach_run(const char *name, struct spawn_request *spawn, bool pass_input, struct error *err)
{
	return run(name, spawn, pass_input, false, err);
}

int attach_run_last(const char *name, struct spawn_request *spawn, struct error *err)
{
	return run(name, spawn, true, true, err);
}

int attach_script(const char *name, const struct git *exchange, const char *const *words,
		  struct error *err)
{
	struct spawn_request spawn = { .program = INIT_RUN_ARGV };
	cleanup_buffer struct buffer said = { 0 };
	cleanup_wire struct wire init = WIRE_CLOSED;
	cleanup_close int lease = -1;
	struct streams streams = { -1, -1, -1 };
	int result = control_attach(name, &init, &lease, err);

	strlist_split(&spawn.arguments, "/bin/sh -c", " ");
	for (; *words != NULL; words++)
		strlist_add(&spawn.arguments, *words);
	if (result == 0)
		result = attach_start(&init, &spawn, &streams, err);
	spawn_request_free(&spawn);
	if (result < 0)
		return result;
	signal(SIGPIPE, SIG_IGN);
	fcntl(streams.input, F_SETFL, O_NONBLOCK);
	result = git_exchange(exchange, &streams.input, streams.output, streams.error, &said, err);
	close_fd(&streams.input);
	close_fd(&streams.output);
	close_fd(&streams.error);
	if (result == 0)
		result = attach_wait(&init, exchange->timeout_ms, err);
	return result > 0 ? git_failure(result, &said, err) : result;
}
