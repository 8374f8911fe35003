#include "egress/client.h"

#include <poll.h>
#include <sys/socket.h>

#include "base/file.h"
#include "base/text.h"
#include "base/url.h"
#include "egress/dns.h"
#include "egress/gate.h"
#include "egress/inject.h"
#include "egress/names.h"
#include "egress/tls.h"
#include "sandbox/egress.h"

/* From linux/netfilter_ipv4.h, which cannot be included beside the C library's headers. */
#define SO_ORIGINAL_DST 80
#define DNS_PORT 53
#define HEAD_TIMEOUT_MS 30000
/* How long a refused connection has to show that it is HTTP, and can be told why. */
#define SNIFF_TIMEOUT_MS 100

struct client {
	struct passage passage;
	struct pump pump;
};

static const char *status_for(int result)
{
	switch (-result) {
	case EACCES:
		return "403 Forbidden";
	case EBADMSG:
		return "400 Bad Request";
	case EXDEV:
		return "421 Misdirected Request";
	default:
		return "502 Bad Gateway";
	}
}

static void send_failure(struct client *client, int result, const struct error *err)
{
	cleanup_free char *message = text_printable(err->message);
	cleanup_free char *body = result == -EACCES
					  ? xprintf("Blocked by sbx's network policy: %s.\nTo "
						    "allow it, run this on the host:\n%s\n",
						    message, err->remedy)
					  : xprintf("sbx: %s\n", message);
	cleanup_free char *reply =
		xprintf("HTTP/1.1 %s\r\nContent-Type: text/plain\r\nContent-Length: "
			"%zu\r\nConnection: close\r\n\r\n%s",
			status_for(result), strlen(body), body);

	side_say_last(&client->pump.client, reply);
}

static int pump_requests(struct client *client, http_head_handler *handler, struct error *err)
{
	int result;

	client->pump.reader = http_reader_new(handler, client);
	result = pump_run(&client->pump, err);
	http_reader_free(client->pump.reader);
	return result;
}

/* The CONNECT, the TLS session and each request must all name the one host. */
static int on_private_request(struct http_request *request, void *context, struct error *err)
{
	const struct passage *passage = &((struct client *)context)->passage;
	const char *host = http_header(request, "host"), *target = buffer_string(&request->target);
	cleanup_url struct url url = { 0 };

	if (host == NULL || strpbrk(host, "/?#@") != NULL || !url_parse(host, &url) ||
	    !streq(url.host, passage->host) || (url.port != 0 && url.port != passage->port) ||
	    (target[0] != '/' && !streq(target, "*")))
		return error_set(err, EXDEV,
				 "this connection is to %s, and the request names another host",
				 passage->host);
	if (http_check_body_is_read(request, err) < 0)
		return -EBADMSG;
	return inject(request, passage->host, passage->port, err);
}

static int tunnel(struct client *client, struct error *err)
{
	const struct passage *passage = &client->passage;
	int result;

	if (!passage->has_secret)
		return pump_run(&client->pump, err);
	if (tls_accept(&client->pump.client, passage->host, err) < 0)
		return -ECONNRESET;
	result = tls_connect(&client->pump.server, passage->host, err);
	return result < 0 ? result : pump_requests(client, on_private_request, err);
}

static int open_server(struct client *client, const char *host, int port, bool is_plain_http,
		       struct error *err)
{
	int fd;

	side_close(&client->pump.server);
	fd = gate_open(&client->passage, host, port, is_plain_http, err);
	client->pump.server.fd = fd < 0 ? -1 : fd;
	return fd < 0 ? fd : 0;
}

/* Plain HTTP through the proxy. It never carries a secret. */
static int on_plain_request(struct http_request *request, void *context, struct error *err)
{
	struct client *client = context;
	const struct passage *passage = &client->passage;
	cleanup_free char *target = buffer_take(&request->target);
	cleanup_url struct url url = { 0 };
	cleanup_free char *authority = NULL;
	int result;

	if (!url_parse(target, &url) || !streq(url.scheme, "http"))
		return error_set(
			err, EBADMSG,
			"this is a proxy; it takes CONNECT, and requests for http:// URLs");
	if (client->pump.server.fd < 0 || !streq(url.host, passage->host) ||
	    url.port != passage->port) {
		if (client->pump.to_server.size > 0)
			return error_set(err, EBADMSG, "requests for two hosts were sent at once");
		if ((result = open_server(client, url.host, url.port, true, err)) < 0)
			return result;
	}
	/* What follows an upgrade is not read, so it must not reach an unrestricted proxy. */
	if (passage->speaks_to_proxy && request->upgrades)
		return error_set(err, EBADMSG,
				 "behind the host's proxy, an upgrade has to go through CONNECT");
	if (passage->speaks_to_proxy && http_is_trace(request))
		return error_set(err, EBADMSG,
				 "TRACE would reveal the password of the host's proxy");
	if (passage->speaks_to_proxy && http_check_body_is_read(request, err) < 0)
		return -EBADMSG;
	authority = url_authority(url.host, url.port == 80 ? 0 : url.port);
	buffer_printf(&request->target, "%s%s%s%s", passage->speaks_to_proxy ? "http://" : "",
		      passage->speaks_to_proxy ? authority : "", url.path[0] == '/' ? "" : "/",
		      url.path);
	http_set_header(request, "Host", authority);
	http_set_header(request, "Proxy-Connection", NULL);
	http_set_header(request, "Proxy-Authorization",
			passage->speaks_to_proxy ? passage->proxy_authorization : NULL);
	return 0;
}

static int on_connect_request(struct http_request *request, void *context, struct error *err)
{
	cleanup_url struct url url = { 0 };

	if (!url_parse(buffer_string(&request->target), &url) || url.port == 0 ||
	    url.path[0] != '\0' || url.user != NULL)
		return error_set(err, EBADMSG, "CONNECT takes HOST:PORT");
	return open_server(context, url.host, url.port, false, err);
}

static int serve_connect(struct client *client, struct error *err)
{
	static const char established[] = "HTTP/1.1 200 Connection established\r\n\r\n";
	cleanup_buffer struct buffer head = { 0 };
	struct http_reader *reader;
	int result = http_take_head(client->passage.client, &head, HEAD_TIMEOUT_MS);

	if (result < 0)
		return error_set(err, EBADMSG, "the request did not end in time, or within 64 KiB");
	reader = http_reader_new(on_connect_request, client);
	result = http_reader_feed(reader, head.data, head.size, &client->pump.to_server, err);
	http_reader_free(reader);
	if (result < 0 || client->pump.server.fd < 0)
		return result < 0 ? result : error_set(err, EBADMSG, "the request is malformed");
	return fd_write_all(client->passage.client, established, strlen(established)) < 0
		       ? -ECONNRESET
		       : tunnel(client, err);
}

/* Looks at how the connection starts, without taking anything from it. */
static bool peek(int fd, char *start, size_t room, int timeout_ms)
{
	return fd_wait(fd, POLLIN, timeout_ms) != 0 && recv(fd, start, room - 1, MSG_PEEK) > 0;
}

static int serve_proxy(struct client *client, struct error *err)
{
	char start[4] = "";

	client->passage.kind = "forward";
	if (!peek(client->passage.client, start, sizeof(start), HEAD_TIMEOUT_MS))
		return 0;
	return text_after("CON", start) != NULL ? serve_connect(client, err)
						: pump_requests(client, on_plain_request, err);
}

static int serve_redirected(struct client *client, uint32_t address, int port, struct error *err)
{
	struct in6_addr numeric = ip_from_v4(address);
	const char *name = names_lookup(address);
	cleanup_free char *host = name != NULL ? xstrdup(name) : ip_text(&numeric);
	char start[16] = "";
	int result;

	client->passage.kind = "transparent";
	result = open_server(client, host, port, false, err);
	if (result == 0)
		return tunnel(client, err);
	peek(client->passage.client, start, sizeof(start), SNIFF_TIMEOUT_MS);
	return text_after(start + strspn(start, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"), " /") != NULL
		       ? result
		       : -ECONNRESET;
}

void client_serve(int fd)
{
	struct client client = { .passage.client = fd,
				 .pump = { .client.fd = fd, .server.fd = -1 } };
	struct sockaddr_in original = { AF_INET, htons(EGRESS_PORT), { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(original);
	struct error err;
	uint32_t address;
	int result = 0;

	getsockopt(fd, SOL_IP, SO_ORIGINAL_DST, &original, &size);
	address = ntohl(original.sin_addr.s_addr);
	if (address == INADDR_LOOPBACK)
		result = serve_proxy(&client, &err);
	else if (original.sin_addr.s_addr == inet_addr(EGRESS_NAME_SERVER) &&
		 ntohs(original.sin_port) == DNS_PORT)
		dns_serve_stream(fd);
	else
		result = serve_redirected(&client, address, ntohs(original.sin_port), &err);
	if (result == -ECONNRESET)
		setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ .l_onoff = 1 },
			   sizeof(struct linger));
	else if (result < 0)
		send_failure(&client, result, &err);
	gate_close(&client.passage);
	side_close(&client.pump.client);
	side_close(&client.pump.server);
	buffer_clear(&client.pump.to_server);
}
