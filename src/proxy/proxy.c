#include "proxy/proxy.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/socket.h"
#include "config/known_hosts.h"
#include "control/client.h"
#include "proxy/handover.h"
#include "proxy/via.h"
#include "sandbox/bridge.h"
#include "sandbox/request.h"

/* libssh cannot read the modes that ssh sends. We run before ssh makes its terminal raw. */
static bool read_client_keys(struct terminal_keys *keys)
{
	cleanup_free char *path = xprintf("/proc/%d/fd/0", getppid());
	cleanup_close int fd = -1;
	struct stat status;

	if (stat(path, &status) == 0 && S_ISCHR(status.st_mode))
		fd = open(path, O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
	return fd >= 0 && terminal_keys_read(fd, keys);
}

/* Returns the socket. */
static int connect_locally(const char *name, const struct terminal_keys *keys, char **host_key,
			   struct error *err)
{
	cleanup_control struct control control = CONTROL_CLOSED;
	struct message request = { .type = CONTROL_SSH };
	const char *key;
	int result;

	bridge_note_agent(name, false);
	message_add_string(&request, CONTROL_FIELD_NAME, name);
	message_add_number(&request, CONTROL_FIELD_CLIENT_PID, (uint32_t)getppid());
	if (keys != NULL)
		message_add(&request, CONTROL_FIELD_TERMINAL_KEYS, keys, sizeof(*keys));
	result = control_call(&control, request, err);
	if (result < 0)
		return result;
	key = message_string(&control.reply, CONTROL_FIELD_HOST_KEY);
	*host_key = xstrdup(key != NULL ? key : "");
	return take_fd(&control.wire.fd);
}

int proxy_run(const struct proxy_target *target, struct error *err)
{
	struct terminal_keys keys;
	bool has_keys = target->announce ? via_decode_keys(target->keys_hex, &keys)
					 : read_client_keys(&keys);
	cleanup_free char *host_key = NULL;
	cleanup_close int stream =
		target->via != NULL
			? via_connect(target, has_keys ? &keys : NULL, &host_key, err)
			: connect_locally(target->name, has_keys ? &keys : NULL, &host_key, err);
	int result;

	if (stream < 0)
		return stream;
	socket_set_buffer(stream, SOCKET_BULK_BUFFER_SIZE);
	if (target->announce) {
		dprintf(STDOUT_FILENO, "\n" VIA_ANNOUNCEMENT "%s\n", host_key);
		return handover_relay(take_fd(&stream), err);
	}
	result = known_hosts_pin(target->via, host_key, err);
	return result < 0 ? result : handover(take_fd(&stream), err);
}
