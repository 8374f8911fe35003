#include "server/session.h"

#include <signal.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include "base/text.h"
#include "server/channel.h"
#include "server/job.h"
#include "server/listener.h"

/* Queue mode has no other way to read a pty request. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

enum session_state {
	SESSION_NEW,
	SESSION_RUNNING,
	SESSION_EXITED,
};

struct session {
	struct channel channel;
	enum session_state state;
	struct job job;
	bool wants_agent;
	bool resized; /* The pty has yet to be given spawn.window. */
	bool hung_up;
	unsigned pending_signals; /* Bits index signal_names. */
};

/* The signals that have a name in SSH. sshd passes on only some of them. */
static const struct {
	const char *name;
	int number;
	bool deliverable;
} signal_names[] = {
	{ "HUP", SIGHUP, true },    { "INT", SIGINT, true },    { "QUIT", SIGQUIT, true },
	{ "TERM", SIGTERM, true },  { "USR1", SIGUSR1, true },  { "USR2", SIGUSR2, true },
	{ "KILL", SIGKILL, true },  { "ABRT", SIGABRT, false }, { "ALRM", SIGALRM, false },
	{ "FPE", SIGFPE, false },   { "ILL", SIGILL, false },   { "PIPE", SIGPIPE, false },
	{ "SEGV", SIGSEGV, false },
};

static struct session *session_of(struct channel *channel)
{
	return CONTAINER_OF(channel, struct session, channel);
}

/* These two callbacks can overtake queued requests, so they only take note. */
static void on_signal(ssh_session ssh, ssh_channel ssh_side, const char *name, void *channel)
{
	(void)ssh;
	(void)ssh_side;
	for (size_t i = 0; i < ARRAY_SIZE(signal_names); i++)
		if (signal_names[i].deliverable && streq(signal_names[i].name, name))
			session_of(channel)->pending_signals |= 1U << i;
}

static void on_agent_request(ssh_session ssh, ssh_channel ssh_side, void *channel)
{
	(void)ssh;
	(void)ssh_side;
	session_of(channel)->wants_agent = true;
}

static struct winsize window_of(ssh_message request)
{
	return (struct winsize){
		.ws_col = (unsigned short)ssh_message_channel_request_pty_width(request),
		.ws_row = (unsigned short)ssh_message_channel_request_pty_height(request),
		.ws_xpixel = (unsigned short)ssh_message_channel_request_pty_pxwidth(request),
		.ws_ypixel = (unsigned short)ssh_message_channel_request_pty_pxheight(request),
	};
}

static bool request_pty(struct session *session, ssh_message request)
{
	if (session->job.spawn.pty)
		return false;
	session->channel.has_terminal = true;
	job_add_terminal(&session->job, ssh_message_channel_request_pty_term(request),
			 window_of(request));
	return true;
}

/* Not through init, where it could come after input that the client sent later. */
static void apply_size(struct session *session)
{
	if (!session->resized || session->channel.output.fd < 0)
		return;
	session->resized = false;
	ioctl(session->channel.output.fd, TIOCSWINSZ, &session->job.spawn.window);
}

static bool resize(struct session *session, ssh_message request)
{
	session->job.spawn.window = window_of(request);
	session->resized = session->state == SESSION_RUNNING && session->job.spawn.pty;
	apply_size(session);
	return true;
}

/* As with sshd, this is granted at once, and a failure to start shows as output and a status. */
static bool start(struct session *session, enum init_program program, const char *command)
{
	struct connection *connection = session->channel.connection;

	if ((session->wants_agent || listener_has_agent(connection)) &&
	    listener_lend_agent(connection))
		strlist_add(&session->job.spawn.env, "SSH_AUTH_SOCK=" INIT_AGENT_SOCKET);
	link_send(connection->link,
		  job_request(&session->job, session->channel.id, program, command));
	session->state = SESSION_RUNNING;
	job_record(&session->job, command);
	return true;
}

/*
 * libssh does not pass on the name of a request that it does not know. Without a terminal, the only
 * such request that OpenSSH sends is eow@openssh.com: nothing reads the output any more.
 */
static bool end_of_write(struct session *session)
{
	const char *client = ssh_get_clientbanner(session->channel.connection->ssh);

	if (session->state != SESSION_NEW && !session->job.spawn.pty &&
	    text_after(client, "SSH-2.0-OpenSSH"))
		flow_end(&session->channel.output);
	return false;
}

static bool on_request(struct channel *channel, ssh_message request)
{
	struct session *session = session_of(channel);
	const struct event_source *events = &channel->connection->events;
	int type = ssh_message_subtype(request);

	if (type == SSH_CHANNEL_REQUEST_WINDOW_CHANGE)
		return resize(session, request);
	if (type == SSH_CHANNEL_REQUEST_UNKNOWN)
		return end_of_write(session);
	if (session->state != SESSION_NEW)
		return false;
	switch (type) {
	case SSH_CHANNEL_REQUEST_PTY:
		return request_pty(session, request);
	case SSH_CHANNEL_REQUEST_ENV:
		/* One that is dropped is still acknowledged, or some clients would give up. */
		return job_offer_variable(&session->job,
					  ssh_message_channel_request_env_name(request),
					  ssh_message_channel_request_env_value(request));
	case SSH_CHANNEL_REQUEST_SHELL:
		return start(session, INIT_RUN_LOGIN_SHELL, NULL);
	case SSH_CHANNEL_REQUEST_EXEC:
		return start(session, INIT_RUN_SHELL_COMMAND,
			     ssh_message_channel_request_command(request));
	case SSH_CHANNEL_REQUEST_SUBSYSTEM:
		return job_has_subsystem(&session->job,
					 ssh_message_channel_request_subsystem(request)) &&
		       start(session, INIT_RUN_SFTP, NULL);
	default:
		event_refusal(events, "X11 would let the sandbox watch and type on the desktop",
			      "X11 forwarding");
		return false;
	}
}

/* The status goes out at once, ahead of any output that is still to be read. */
static void report_exit(struct session *session, int status)
{
	struct channel *channel = &session->channel;
	const char *name = "SIG@openssh.com";

	session->state = SESSION_EXITED;
	flow_end(&channel->input);
	channel->drain_output = session->job.spawn.pty;
	if (!WIFSIGNALED(status)) {
		ssh_channel_request_send_exit_status(channel->ssh, WEXITSTATUS(status));
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(signal_names); i++)
		if (signal_names[i].number == WTERMSIG(status))
			name = signal_names[i].name;
	ssh_channel_request_send_exit_signal(channel->ssh, name, WCOREDUMP(status) != 0, "", "");
}

static void fail_to_start(struct session *session, const struct error *err)
{
	struct channel *channel = &session->channel;

	flow_end(&channel->output);
	flow_end(&channel->error);
	job_explain(&session->job, err, &channel->error.backlog);
	report_exit(session, W_EXITCODE(JOB_FAILED, 0));
}

static void on_message(struct channel *channel, struct message *message)
{
	struct session *session = session_of(channel);
	struct error err;

	if (session->state != SESSION_RUNNING)
		return;
	if (message->type == INIT_EXITED)
		report_exit(session, (int)message_number(message, INIT_FIELD_STATUS));
	else if (message->type == INIT_STARTED ? channel_take_streams(channel, message, &err) < 0
					       : message_to_error(message, &err) < 0)
		fail_to_start(session, &err);
}

static bool prepare(struct channel *channel)
{
	struct session *session = session_of(channel);
	struct link *link = channel->connection->link;
	bool takes_signals =
		session->state == SESSION_RUNNING && session->job.spawn.program != INIT_RUN_SFTP;

	/* The request counts for the connection, even if this session never starts. */
	if (session->wants_agent && session->state == SESSION_NEW)
		listener_lend_agent(channel->connection);
	session->wants_agent = false;
	for (size_t i = 0; session->pending_signals != 0; i++, session->pending_signals >>= 1)
		if ((session->pending_signals & 1) != 0 && takes_signals)
			link_send(link, request_signal(channel->id, signal_names[i].number));
	if (!session->job.spawn.pty || session->state != SESSION_RUNNING)
		return true;
	apply_size(session);
	/* A terminal that nothing has open, or that the client has left, takes no more input. */
	if (channel->output.ended || channel->client_closed)
		flow_end(&channel->input);
	if (channel->client_closed && !session->hung_up) {
		session->hung_up = true;
		link_send(link, (struct message){ .type = INIT_HANG_UP, .id = channel->id });
	}
	return true;
}

/* OpenSSH closes its side once both directions have ended, and still waits for the status. */
static bool may_close(const struct channel *channel)
{
	return CONTAINER_OF(channel, struct session, channel)->state != SESSION_RUNNING;
}

static void free_session(struct channel *channel)
{
	struct session *session = session_of(channel);

	job_free(&session->job);
	free(session);
}

void session_open(struct connection *connection, ssh_message request)
{
	static const struct channel_kind kind = { on_request, on_message,   prepare,
						  may_close,  free_session, .needs_release = true };
	struct session *session = xzalloc(sizeof(*session));

	channel_add(&session->channel, &kind, connection);
	session->channel.callbacks.channel_signal_function = on_signal;
	session->channel.callbacks.channel_auth_agent_req_function = on_agent_request;
	channel_bind(&session->channel, ssh_message_channel_request_open_reply_accept(request));
	job_open(&session->job, &connection->admission, &connection->events);
}
