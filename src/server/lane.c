#include "server/lane.h"

#include <sys/wait.h>
#include <unistd.h>
#include <utlist.h>

#include "base/pipe.h"
#include "base/socket.h"
#include "base/text.h"
#include "config/login.h"
#include "server/caller.h"
#include "server/dial.h"
#include "server/stdio_relay.h"
#include "server/tunnel.h"

/* Towards both ssh and init. */
#define SESSION_ID 1
#define READ_SIZE (16 * KIB)

/* A client reads each answer before it asks again, so its socket always has room. */
static void send_packet(const struct lane *lane, const uint32_t *numbers, size_t count,
			const char *text)
{
	cleanup_buffer struct buffer packet = { 0 };

	mux_build(&packet, numbers, count, text);
	if (socket_send(lane->admission.fd, packet.data, packet.size, NULL, 0) !=
	    (ssize_t)packet.size)
		shutdown(lane->admission.fd, SHUT_RDWR);
}

static void send_number(const struct lane *lane, uint32_t type, uint32_t id, uint32_t number)
{
	send_packet(lane, (uint32_t[]){ type, id, number }, 3, NULL);
}

static void deny(const struct lane *lane, uint32_t id, const char *reason)
{
	cleanup_free char *text = text_printable(reason);

	send_packet(lane, (uint32_t[]){ MUX_DENIED, id }, 2, text);
}

static bool is_stdio_forward(const struct lane *lane)
{
	return lane->request.type == MUX_STDIO_FORWARD;
}

/* `how` goes into the events. */
static void free_lane(struct lane *lane, const char *how)
{
	struct worker *worker = lane->worker;

	link_close(&lane->link);
	tunnel_close_all(lane);
	if (lane->state >= LANE_STARTING) {
		struct stdio_state moved = stdio_state(lane->stdio);

		event_disconnect(&lane->events, how, moved.bytes_in + lane->tunnel_bytes_in,
				 moved.bytes_out + lane->tunnel_bytes_out);
	}
	watch_close(&lane->watch);
	close_fd(&lane->admission.fd);
	timer_close(&lane->deadline);
	stdio_close(&lane->stdio);
	for (size_t i = 0; i < lane->fd_count; i++)
		close_fd(&lane->fds[i]);
	buffer_clear(&lane->received);
	mux_request_free(&lane->request);
	job_free(&lane->job);
	free(lane->refusal);
	DL_DELETE(worker->lanes, lane);
	worker_admission_ended(worker, &lane->admission);
	free(lane);
}

/*
 * Before anything has run, ssh takes this for a refusal, and falls back unless it is a -W. Later it
 * takes it for a breach of the protocol: it prints the reason, and fails.
 */
static void fail(struct lane *lane, const char *reason)
{
	if (lane->state == LANE_WAITING && is_stdio_forward(lane))
		event_refusal(&lane->events, reason, "a connection");
	if (lane->state >= LANE_WAITING) {
		cleanup_free char *text = text_printable(reason);

		if (lane->state >= LANE_RUNNING ||
		    (lane->state == LANE_STARTING && !is_stdio_forward(lane)))
			send_packet(lane, (uint32_t[]){ MUX_FAILURE }, 1, text);
		else
			deny(lane, lane->request.id, reason);
	}
	free_lane(lane, reason);
}

/* The client is about to make its forwards and take its lease by itself, so ours go first. */
static void refuse_all(struct lane *lane, const char *reason)
{
	if (lane->refusal == NULL)
		lane->refusal = xstrdup(reason);
	tunnel_close_all(lane);
	link_close(&lane->link);
}

static void leave_to_ssh(struct lane *lane, const char *what)
{
	cleanup_free char *reason = xprintf("the fast lane leaves %s to SSH", what);

	refuse_all(lane, reason);
}

void lane_check_end(struct lane *lane)
{
	struct stdio_state streams;

	if (lane->state < LANE_RUNNING)
		return;
	streams = stdio_state(lane->stdio);
	if (streams.output_cut) {
		fail(lane, PIPE_CUT_REASON);
		return;
	}
	/* Like ssh's, a -W ends with what the far side sends. */
	if (is_stdio_forward(lane) && streams.output_ended) {
		lane->state = LANE_EXITED;
		stdio_finish(lane->stdio);
	}
	if (!streams.disconnect && (lane->state != LANE_EXITED || !streams.input_ended ||
				    !streams.output_ended || lane->tunnel_count > 0))
		return;
	if (!is_stdio_forward(lane))
		send_number(lane, MUX_EXIT, SESSION_ID,
			    streams.disconnect ? JOB_FAILED : lane->status);
	free_lane(lane, NULL);
}

static void on_stdio_changed(void *lane)
{
	lane_check_end(lane);
}

static struct winsize window_of(const struct lane *lane)
{
	struct winsize window = { 0 };

	ioctl(stdio_terminal(lane->stdio), TIOCGWINSZ, &window);
	return window;
}

static void start_session(struct lane *lane)
{
	const struct mux_request *request = &lane->request;
	bool has_command = !request->is_subsystem && request->command[0] != '\0';
	const char *command = has_command ? request->command : NULL;

	if (request->wants_pty) {
		lane->admission.has_keys =
			terminal_keys_read(stdio_terminal(lane->stdio), &lane->admission.keys);
		job_add_terminal(&lane->job, request->term, window_of(lane));
		stdio_expect_pty(lane->stdio, request->escape);
	}
	strlist_foreach(item, &request->env) {
		char *value = strchr(*item, '=');

		if (value == NULL)
			continue;
		*value = '\0';
		job_offer_variable(&lane->job, *item, value + 1);
	}
	link_send(lane->link, job_request(&lane->job, SESSION_ID,
					  has_command             ? INIT_RUN_SHELL_COMMAND
					  : request->is_subsystem ? INIT_RUN_SFTP
								  : INIT_RUN_LOGIN_SHELL,
					  command));
	send_number(lane, MUX_SESSION_OPENED, request->id, SESSION_ID);
	event_record(&lane->events, "connect", "the fast lane from pid %u",
		     lane->admission.client_pid);
	job_record(&lane->job, command);
	tunnel_open_doorways(lane);
}

/* Once both the request and the sandbox are there. */
static void start(struct lane *lane)
{
	lane->state = LANE_STARTING;
	if (!is_stdio_forward(lane)) {
		start_session(lane);
		return;
	}
	event_record(&lane->events, "connect", "the fast lane from pid %u",
		     lane->admission.client_pid);
	if (!dial_start(lane->link, &lane->events, SESSION_ID, lane->request.host,
			lane->request.port))
		fail(lane, DIAL_RULE);
}

static void note_exit(struct lane *lane, uint32_t status)
{
	lane->state = LANE_EXITED;
	lane->status = status;
	stdio_finish(lane->stdio);
	lane_check_end(lane);
}

static void on_started(struct lane *lane, struct message *message)
{
	struct streams streams = { -1, -1, -1 };
	cleanup_buffer struct buffer notice = { 0 };
	struct error err;
	int result = message->type == MESSAGE_FAILED ? message_to_error(message, &err)
						     : reply_take_streams(message, &streams, &err);

	if (is_stdio_forward(lane)) {
		dial_record(&lane->events, lane->request.host, lane->request.port,
			    result < 0 ? &err : NULL);
		if (result < 0) {
			fail(lane, err.message);
			return;
		}
		send_number(lane, MUX_SESSION_OPENED, lane->request.id, SESSION_ID);
	} else if (result < 0) {
		job_explain(&lane->job, &err, &notice);
	}
	lane->state = LANE_RUNNING;
	if (stdio_start(lane->stdio, streams, notice.data, &err) < 0)
		fail(lane, err.message);
	else if (result < 0)
		note_exit(lane, JOB_FAILED);
}

static void on_link_message(void *context, struct message *message)
{
	struct lane *lane = context;
	int status = (int)message_number(message, INIT_FIELD_STATUS);

	if (message->id != SESSION_ID)
		tunnel_deliver(lane, message);
	else if (lane->state == LANE_STARTING)
		on_started(lane, message);
	else if (lane->state == LANE_RUNNING && message->type == INIT_EXITED)
		note_exit(lane, WIFSIGNALED(status) ? JOB_FAILED : (uint32_t)WEXITSTATUS(status));
}

static void on_link_ready(void *context)
{
	struct lane *lane = context;

	lane->link_ready = true;
	if (lane->state == LANE_WAITING)
		start(lane);
}

static void on_link_lost(void *context, int result, const struct error *err)
{
	struct lane *lane = context;

	(void)result;
	if (lane->state == LANE_ASKING)
		refuse_all(lane, err->message);
	else
		fail(lane, err->message);
}

/* What a session needs that only SSH has, or NULL. */
static const char *beyond_the_lane(const struct lane *lane)
{
	const struct mux_request *request = &lane->request;

	if (request->wants_agent || request->wants_x11)
		return request->wants_agent ? "-A" : "-X";
	if (request->is_subsystem && !streq(request->command, "sftp"))
		return "other subsystems than sftp";
	/* This is also how -N arrives. */
	if (request->command[0] == '\0' && !request->wants_pty)
		return "a session with neither a command nor a terminal";
	if (caller_has_new_agent((pid_t)lane->admission.client_pid, lane->admission.sandbox))
		return "the first connection with a new agent";
	return NULL;
}

/* The lane may be gone afterwards. */
static void take_session(struct lane *lane, struct mux_request *request)
{
	const char *beyond;

	lane->request = *request;
	*request = (struct mux_request){ 0 };
	lane->state = LANE_WAITING;
	timer_close(&lane->deadline);
	lane->stdio =
		stdio_new(&lane->worker->loop, lane->fds, lane->fd_count, on_stdio_changed, lane);
	if (!is_stdio_forward(lane) && (beyond = beyond_the_lane(lane)) != NULL)
		leave_to_ssh(lane, beyond);
	if (stdio_has_own_terminal(lane->stdio))
		leave_to_ssh(lane, "the daemon's own terminal");
	if (!stdio_check_terminal(lane->stdio, (pid_t)lane->admission.client_pid))
		leave_to_ssh(lane, "a terminal that the daemon cannot open");
	if (lane->refusal != NULL)
		fail(lane, lane->refusal);
	else if (lane->link_ready)
		start(lane);
}

static void answer(struct lane *lane, const struct mux_request *request)
{
	const char *beyond;

	if (request->type == MUX_HELLO)
		return;
	if (request->type == MUX_ALIVE_CHECK) {
		/* Here ssh expects a reason with no id before it. */
		if (lane->is_control_command)
			send_packet(lane, (uint32_t[]){ MUX_FAILURE }, 1, lane->refusal);
		else
			send_number(lane, MUX_ALIVE, request->id, (uint32_t)getpid());
		return;
	}
	if (request->type != MUX_OPEN_FORWARD)
		leave_to_ssh(lane, "-O");
	else if (lane->refusal == NULL && (beyond = tunnel_add_doorway(lane, request)) != NULL)
		leave_to_ssh(lane, beyond);
	if (lane->refusal != NULL)
		deny(lane, request->id, lane->refusal);
	else
		send_packet(lane, (uint32_t[]){ MUX_OK, request->id }, 2, NULL);
}

static void on_client(void *context)
{
	struct lane *lane = context;
	struct buffer *received = &lane->received;
	ssize_t length =
		socket_receive(lane->admission.fd, buffer_reserve(received, READ_SIZE), READ_SIZE,
			       lane->fds, &lane->fd_count, ARRAY_SIZE(lane->fds));

	if (length < 0 && errno == EAGAIN)
		return;
	if (length > 0)
		buffer_commit(received, (size_t)length);
	while (length > 0 && lane->state == LANE_ASKING) {
		cleanup_mux_request struct mux_request request = { 0 };

		length = mux_parse(received->data, received->size, &request);
		if (length == 0)
			return;
		if (length < 0 || (request.fd_count > 0 && request.fd_count != lane->fd_count))
			break;
		if (request.fd_count > 0) {
			buffer_clear(received);
			take_session(lane, &request);
			return;
		}
		answer(lane, &request);
		buffer_drop(received, (size_t)length);
	}
	free_lane(lane, NULL);
}

static void on_deadline(void *lane)
{
	free_lane(lane, NULL);
}

void lane_start(struct worker *worker, const struct admission *admission)
{
	static const struct link_handler handler = { .ready = on_link_ready,
						     .message = on_link_message,
						     .lost = on_link_lost };
	struct lane *lane = xzalloc(sizeof(*lane));
	const char *option = caller_ignored_option((pid_t)admission->client_pid);
	struct error err;

	lane->worker = worker;
	lane->admission = *admission;
	lane->events = (struct event_source){ lane->admission.sandbox, event_new_connection() };
	lane->last_id = SESSION_ID;
	lane->is_control_command = option != NULL && streq(option, "-O");
	DL_APPEND(worker->lanes, lane);
	lane->watch = watch_new(&worker->loop, admission->fd, on_client, lane);
	if (lane->watch == NULL) {
		free_lane(lane, NULL);
		return;
	}
	watch_set(lane->watch, UV_READABLE);
	send_packet(lane, (uint32_t[]){ MUX_HELLO, MUX_VERSION }, 2, NULL);
	if (login_check(&err) < 0)
		refuse_all(lane, err.message);
	else if (option != NULL)
		leave_to_ssh(lane, option);
	else
		lane->link = link_open(&worker->loop, admission->sandbox, LEASE_SSH,
				       admission->client_pid, &handler, lane);
	job_open(&lane->job, &lane->admission, &lane->events);
	lane->deadline = timer_new(
		&worker->loop,
		(uint64_t)settings_number(&lane->job.settings, SETTING_LOGIN_TIMEOUT) * 1000,
		on_deadline, lane);
}

void lane_close_all(struct worker *worker, const char *reason)
{
	while (worker->lanes != NULL)
		fail(worker->lanes, reason);
}

void lane_resize_all(struct worker *worker)
{
	struct lane *lane;

	DL_FOREACH(worker->lanes, lane) {
		struct winsize window;

		if (!lane->job.spawn.pty)
			continue;
		window = window_of(lane);
		if (memcmp(&window, &lane->job.spawn.window, sizeof(window)) == 0)
			continue;
		lane->job.spawn.window = window;
		link_send(lane->link, request_resize(SESSION_ID, &window));
	}
}
