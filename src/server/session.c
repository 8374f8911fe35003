#include "server/session.h"

#include <signal.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include "base/address.h"
#include "base/text.h"
#include "policy/env.h"
#include "sandbox/secrets.h"
#include "server/channel.h"
#include "server/listener.h"

/* Queue mode has no other way to read a pty request. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#define MAX_VARIABLES 128
#define MAX_ENV_SIZE (256 * KIB)
#define STATUS_NOT_STARTED W_EXITCODE(255, 0)

enum session_state {
	SESSION_NEW,
	SESSION_RUNNING,
	SESSION_EXITED,
};

struct session {
	struct channel channel;
	enum session_state state;
	struct settings settings; /* As they were when the channel opened. */
	struct spawn_request spawn;
	struct strlist variable_names[ENV_PROTECTED + 1]; /* By verdict, for the events. */
	size_t env_size;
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
	const struct admission *admission = &session->channel.connection->admission;
	const char *term = ssh_message_channel_request_pty_term(request);

	if (session->spawn.pty)
		return false;
	session->spawn.pty = true;
	session->channel.input_keeps_order = true;
	session->spawn.window = window_of(request);
	session->spawn.keys = admission->has_keys ? &admission->keys : NULL;
	if (term != NULL && term[0] != '\0')
		strlist_take(&session->spawn.env, xprintf("TERM=%.256s", term));
	return true;
}

/* Not through init, where it could come after input that the client sent later. */
static void apply_size(struct session *session)
{
	if (!session->resized || session->channel.output.fd < 0)
		return;
	session->resized = false;
	ioctl(session->channel.output.fd, TIOCSWINSZ, &session->spawn.window);
}

static bool resize(struct session *session, ssh_message request)
{
	session->spawn.window = window_of(request);
	session->resized = session->state == SESSION_RUNNING && session->spawn.pty;
	apply_size(session);
	return true;
}

/* A variable that does not pass is still acknowledged, since some clients give up otherwise. */
static bool offer_variable(struct session *session, ssh_message request)
{
	const char *name = ssh_message_channel_request_env_name(request);
	const char *value = ssh_message_channel_request_env_value(request);
	enum env_verdict verdict = env_decide(&session->settings.values[SETTING_ACCEPT_ENV], name);
	struct strlist *names = &session->variable_names[verdict];

	if (verdict == ENV_ACCEPTED) {
		session->env_size += strlen(name) + strlen(value);
		if (names->count == MAX_VARIABLES || session->env_size > MAX_ENV_SIZE) {
			event_refusal(&session->channel.connection->events,
				      "a session takes at most 128 variables, of 256 KiB in all",
				      "variable %s", name);
			return false;
		}
		strlist_take(&session->spawn.env, xprintf("%s=%s", name, value));
	}
	if (names->count < MAX_VARIABLES)
		strlist_add(names, env_is_name(name) ? name : "(invalid)");
	return true;
}

static void describe_connection(const struct admission *admission, struct strlist *env)
{
	struct endpoint client = { "127.0.0.1", 1024 + admission->client_pid % 64000 };
	struct endpoint server = { "127.0.0.1", 22 };

	if (admission->over_tcp) {
		client = address_peer(admission->fd);
		server = address_local(admission->fd);
	}
	strlist_take(env, xprintf("SSH_CLIENT=%s %u %u", client.host, client.port, server.port));
	strlist_take(env, xprintf("SSH_CONNECTION=%s %u %s %u", client.host, client.port,
				  server.host, server.port));
}

static void record_start(const struct session *session, const char *command)
{
	const struct event_source *events = &session->channel.connection->events;

	for (enum env_verdict verdict = 0; verdict <= ENV_PROTECTED; verdict++) {
		cleanup_free char *names = strlist_join(&session->variable_names[verdict], " ");

		if (names[0] != '\0' && verdict == ENV_ACCEPTED)
			event_record(events, "variables", "%s", names);
		else if (names[0] != '\0')
			event_refusal(events, env_explain(verdict), "variables %s", names);
	}
	if (command != NULL)
		event_command(events, command,
			      settings_bool(&session->settings, SETTING_COMMAND_ARGUMENTS));
	else if (session->spawn.program == INIT_RUN_SFTP)
		event_record(events, "transfer", "sftp");
	else
		event_record(events, "shell",
			     session->spawn.pty ? "with a terminal" : "without a terminal");
}

/* As with sshd, this is granted at once, and a failure to start shows as output and a status. */
static bool start(struct session *session, enum init_program program, const char *command)
{
	struct connection *connection = session->channel.connection;
	struct spawn_request *spawn = &session->spawn;

	spawn->program = program;
	spawn->directory = program == INIT_RUN_LOGIN_SHELL && spawn->pty ? "." : NULL;
	if (command != NULL)
		strlist_add(&spawn->arguments, command);
	describe_connection(&connection->admission, &spawn->env);
	secrets_prepend_variables(connection->admission.sandbox, &spawn->env);
	if ((session->wants_agent || listener_has_agent(connection)) &&
	    listener_lend_agent(connection))
		strlist_add(&spawn->env, "SSH_AUTH_SOCK=" INIT_AGENT_SOCKET);
	link_send(connection->link, request_spawn(session->channel.id, spawn));
	session->state = SESSION_RUNNING;
	spawn_request_free(spawn);
	record_start(session, command);
	return true;
}

/*
 * libssh does not pass on the name of a request that it does not know. Without a terminal, the only
 * such request that OpenSSH sends is eow@openssh.com: nothing reads the output any more.
 */
static bool end_of_write(struct session *session)
{
	const char *client = ssh_get_clientbanner(session->channel.connection->ssh);

	if (session->state != SESSION_NEW && !session->spawn.pty &&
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
		return offer_variable(session, request);
	case SSH_CHANNEL_REQUEST_SHELL:
		return start(session, INIT_RUN_LOGIN_SHELL, NULL);
	case SSH_CHANNEL_REQUEST_EXEC:
		return start(session, INIT_RUN_SHELL_COMMAND,
			     ssh_message_channel_request_command(request));
	case SSH_CHANNEL_REQUEST_SUBSYSTEM:
		if (streq(ssh_message_channel_request_subsystem(request), "sftp"))
			return start(session, INIT_RUN_SFTP, NULL);
		event_refusal(events, "the only subsystem is sftp", "subsystem %.80s",
			      ssh_message_channel_request_subsystem(request));
		return false;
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
	channel->drain_output = session->spawn.pty;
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
	cleanup_free char *message = text_printable(err->message);

	flow_end(&channel->output);
	flow_end(&channel->error);
	buffer_printf(&channel->error.backlog, "sbx: %s%s", message,
		      session->spawn.pty ? "\r\n" : "\n");
	report_exit(session, STATUS_NOT_STARTED);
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
		session->state == SESSION_RUNNING && session->spawn.program != INIT_RUN_SFTP;

	/* The request counts for the connection, even if this session never starts. */
	if (session->wants_agent && session->state == SESSION_NEW)
		listener_lend_agent(channel->connection);
	session->wants_agent = false;
	for (size_t i = 0; session->pending_signals != 0; i++, session->pending_signals >>= 1)
		if ((session->pending_signals & 1) != 0 && takes_signals)
			link_send(link, request_signal(channel->id, signal_names[i].number));
	if (!session->spawn.pty || session->state != SESSION_RUNNING)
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

	for (size_t i = 0; i < ARRAY_SIZE(session->variable_names); i++)
		strlist_free(&session->variable_names[i]);
	settings_free(&session->settings);
	spawn_request_free(&session->spawn);
	free(session);
}

void session_open(struct connection *connection, ssh_message request)
{
	static const struct channel_kind kind = { on_request, on_message, prepare, may_close,
						  free_session };
	struct session *session = xzalloc(sizeof(*session));

	channel_add(&session->channel, &kind, connection);
	session->channel.callbacks.channel_signal_function = on_signal;
	session->channel.callbacks.channel_auth_agent_req_function = on_agent_request;
	channel_bind(&session->channel, ssh_message_channel_request_open_reply_accept(request));
	connection_settings(&session->settings);
}
