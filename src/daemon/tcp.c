#include "daemon/tcp.h"

#include "base/address.h"
#include "base/socket.h"
#include "base/watch.h"
#include "config/log.h"
#include "config/settings.h"
#include "server/server.h"

static struct {
	uv_loop_t *loop;
	int fd;
	struct watch *watch;
	char *address;
} tcp = { .fd = -1 };

void tcp_init(uv_loop_t *loop)
{
	tcp.loop = loop;
}

static void on_connection(void *context)
{
	static const int on = 1;
	struct admission admission = { .fd = socket_accept(tcp.fd), .over_tcp = true };

	(void)context;
	if (admission.fd < 0)
		return;
	/* Without this, a client whose machine vanished would hold its sandbox for ever. */
	setsockopt(admission.fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof(on));
	server_admit(&admission);
}

static void close_listener(void)
{
	watch_close(&tcp.watch);
	close_fd(&tcp.fd);
	free(tcp.address);
	tcp.address = NULL;
}

int tcp_apply_settings(struct error *err)
{
	cleanup_settings struct settings settings = { 0 };
	cleanup_free char *address = NULL;
	const char *host;
	unsigned port;

	if (settings_load(&settings, err) < 0)
		log_error(err);
	host = settings_string(&settings, SETTING_LISTEN_ADDRESS);
	port = settings_number(&settings, SETTING_PORT);
	address = xprintf("%s port %u", host, port);
	if (tcp.address != NULL && streq(tcp.address, address))
		return 0;
	close_listener();
	if (port == 0 || tcp.loop == NULL)
		return 0;
	tcp.fd = address_listen(host, port);
	tcp.watch = watch_new(tcp.loop, tcp.fd, on_connection, NULL);
	if (tcp.watch == NULL)
		return error_remedy(err, error_errno(err, "cannot listen on %s", address),
				    "change ssh.port or ssh.listenAddress");
	watch_set(tcp.watch, UV_READABLE);
	tcp.address = xstrdup(address);
	log_line("listening on %s", address);
	return 0;
}

const char *tcp_address(void)
{
	return tcp.address;
}

void tcp_stop(void)
{
	close_listener();
	tcp.loop = NULL;
}
