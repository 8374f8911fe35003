#include "server/unseen.h"

#include <libssh/callbacks.h>
#include <setjmp.h>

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

/* The loop that logs this has no other way out, and holds nothing between two packets. */
static void on_write_log(int priority, const char *function, const char *line, void *way_out)
{
	(void)priority;
	/* Other functions log a client's own text. */
	if (streq(function, "channel_write_common") && strstr(line, " wrote 0 bytes") != NULL)
		longjmp(*(jmp_buf *)way_out, 1);
}

int unseen_first_write(struct connection *connection, channel_writer *writer, ssh_channel channel,
		       const void *data, uint32_t size)
{
	jmp_buf way_out;
	int sent;

	if (setjmp(way_out) != 0) {
		unseen_listen(NULL);
		connection_abort(connection, "the client's packet size leaves no room for data");
		return SSH_ERROR;
	}
	ssh_set_log_callback(on_write_log);
	ssh_set_log_userdata(&way_out);
	ssh_set_log_level(SSH_LOG_PACKET);
	sent = writer(channel, data, size);
	unseen_listen(NULL);
	return sent;
}
