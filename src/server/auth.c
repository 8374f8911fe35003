#include "server/auth.h"

#include <stdatomic.h>
#include <stdio.h>

#include "base/address.h"
#include "base/text.h"
#include "config/authorized_keys.h"

/* Queue mode has no other way to read a request, and only queue mode can answer later. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#define MAX_ATTEMPTS 10

static atomic_uint strangers;

int auth_admit_stranger(struct connection *connection, struct error *err)
{
	connection->is_stranger = true;
	if (++strangers > SERVER_MAX_STRANGERS)
		return error_set(err, EUSERS, "%d TCP clients have yet to log in",
				 SERVER_MAX_STRANGERS);
	return 0;
}

static void on_deadline(void *context)
{
	struct connection *connection = context;

	event_refusal(&connection->events, "it did not log in within ssh.loginTimeout",
		      "a connection");
	connection_close(connection, "the time for logging in has run out");
}

void auth_begin(struct connection *connection)
{
	cleanup_settings struct settings settings = { 0 };

	worker_settings(&settings);
	ssh_set_auth_methods(
		connection->ssh,
		SSH_AUTH_METHOD_PUBLICKEY |
			(connection->admission.over_tcp ? 0 : SSH_AUTH_METHOD_PASSWORD));
	connection->login_deadline =
		timer_new(&connection->worker->loop,
			  (uint64_t)settings_number(&settings, SETTING_LOGIN_TIMEOUT) * 1000,
			  on_deadline, connection);
}

void auth_end(struct connection *connection)
{
	timer_close(&connection->login_deadline);
	ssh_message_free(connection->held_login);
	connection->held_login = NULL;
	if (connection->is_stranger)
		strangers--;
	connection->is_stranger = false;
}

static void accept_login(struct connection *connection, ssh_message request)
{
	struct endpoint peer = address_peer(connection->admission.fd);

	ssh_message_auth_reply_success(request, 0);
	connection->logged_in = true;
	auth_end(connection);
	if (connection->admission.over_tcp)
		event_record(&connection->events, "connect", "SSH over TCP from %s port %u",
			     peer.host, peer.port);
	else
		event_record(&connection->events, "connect", "SSH from pid %u",
			     connection->admission.client_pid);
}

void auth_sandbox_ready(struct connection *connection)
{
	accept_login(connection, connection->held_login);
}

static bool key_is_authorized(ssh_key key, const char *sandbox)
{
	cleanup_settings struct settings settings = { 0 };
	char *base64 = NULL;
	bool authorized;

	worker_settings(&settings);
	authorized =
		ssh_pki_export_pubkey_base64(key, &base64) == SSH_OK &&
		authorized_keys_admit(&settings.values[SETTING_AUTHORIZED_KEYS], base64, sandbox);
	ssh_string_free_char(base64);
	return authorized;
}

/* The rule that refuses a TCP client's request, or NULL. */
static const char *tcp_refusal(ssh_message request, const char *sandbox)
{
	struct error ignored;

	if (ssh_message_subtype(request) != SSH_AUTH_METHOD_PUBLICKEY)
		return "only public keys log in over TCP";
	if (name_check(sandbox, &ignored) < 0)
		return "the user name must be a sandbox's name";
	if (!key_is_authorized(ssh_message_auth_pubkey(request), sandbox))
		return "ssh.authorizedKeys does not admit the key to this sandbox";
	if (ssh_message_auth_publickey_state(request) != SSH_PUBLICKEY_STATE_NONE &&
	    ssh_message_auth_publickey_state(request) != SSH_PUBLICKEY_STATE_VALID)
		return "the signature is wrong";
	return NULL;
}

static void refuse(struct connection *connection, ssh_message request, const char *sandbox,
		   const char *rule)
{
	/* Clients open with `none` to learn the methods. */
	if (ssh_message_subtype(request) != SSH_AUTH_METHOD_NONE)
		event_refusal(&connection->events, rule, "a log-in as '%.80s' from %s", sandbox,
			      address_peer(connection->admission.fd).host);
	ssh_message_reply_default(request);
}

void auth_request(struct connection *connection, ssh_message request)
{
	struct admission *admission = &connection->admission;
	const char *user = ssh_message_auth_user(request);
	cleanup_free char *sandbox = text_lower(user != NULL ? user : "");
	bool only_asks = ssh_message_subtype(request) == SSH_AUTH_METHOD_PUBLICKEY &&
			 ssh_message_auth_publickey_state(request) == SSH_PUBLICKEY_STATE_NONE;
	const char *rule;

	if (++connection->login_attempts > MAX_ATTEMPTS || connection->held_login != NULL) {
		connection_abort(connection, "too many attempts to log in");
	} else if (admission->over_tcp && (rule = tcp_refusal(request, sandbox)) != NULL) {
		refuse(connection, request, sandbox, rule);
	} else if (only_asks) {
		ssh_message_auth_reply_pk_ok_simple(request);
	} else if (!admission->over_tcp) {
		accept_login(connection, request);
	} else {
		snprintf(admission->sandbox, sizeof(admission->sandbox), "%s", sandbox);
		connection->held_login = request;
		connection->must_move = true;
		return;
	}
	ssh_message_free(request);
}
