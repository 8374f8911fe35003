#include "server/unseen.h"

#include <libssh/callbacks.h>

static void on_log(int priority, const char *function, const char *line, void *context)
{
	const struct connection *connection = context;

	(void)priority;
	(void)function;
	if (strstr(line, "GLOBAL_REQUEST streamlocal-forward@openssh.com") != NULL)
		event_refusal(&connection->events,
			      "only TCP ports can be forwarded, not Unix sockets",
			      "a remote forward");
}

/* libssh keeps all three of these for each thread. */
void unseen_listen(struct connection *connection)
{
	bool listening =
		connection != NULL && connection->logged_in && connection->channel_count == 0;

	ssh_set_log_callback(on_log);
	ssh_set_log_userdata(connection);
	ssh_set_log_level(listening ? SSH_LOG_PACKET : SSH_LOG_NOLOG);
}
