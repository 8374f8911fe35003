#include "egress/upstream.h"

#include <netdb.h>
#include <netinet/tcp.h>

#include "base/address.h"
#include "base/file.h"
#include "base/text.h"
#include "base/url.h"
#include "egress/http.h"

#define PROXY_TIMEOUT_MS 20000

void upstream_keep_alive(int fd)
{
	static const int on = 1, seconds = 60;

	setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof(on));
	setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &seconds, sizeof(seconds));
}

static int dial(const char *address, int port, int timeout_ms, struct error *err)
{
	int fd = address_dial(address, (unsigned)port, timeout_ms);

	/* Not the cause's own number, lest an EACCES pass for a refusal by policy. */
	if (fd < 0)
		return error_set(err, EHOSTUNREACH, "cannot reach %s port %d: %s", address, port,
				 strerror(errno));
	upstream_keep_alive(fd);
	return fd;
}

int upstream_dial(const struct in6_addr *address, int port, int timeout_ms, struct error *err)
{
	cleanup_free char *text = ip_text(address);

	return dial(text, port, timeout_ms, err);
}

char *upstream_authorization(const char *proxy)
{
	cleanup_url struct url url = { 0 };

	return url_parse(proxy, &url) && url.user != NULL ? http_basic(url.user) : NULL;
}

static int reach_proxy(const char *proxy, struct error *err)
{
	cleanup_url struct url url = { 0 };
	struct addrinfo *found = NULL;
	int result;

	if (!url_parse(proxy, &url) || (url.scheme[0] != '\0' && !streq(url.scheme, "http")))
		return error_set(err, ENOTSUP,
				 "the host's proxy is not an http:// URL; correct the setting "
				 "network.proxy");
	result = error_set(err, ENOENT, "cannot resolve the host's proxy, %s", url.host);
	if (getaddrinfo(url.host, NULL, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &found) !=
	    0)
		return result;
	for (const struct addrinfo *at = found; at != NULL && result < 0; at = at->ai_next) {
		char address[NI_MAXHOST];

		if (getnameinfo(at->ai_addr, at->ai_addrlen, address, sizeof(address), NULL, 0,
				NI_NUMERICHOST) == 0)
			result =
				dial(address, url.port != 0 ? url.port : 80, PROXY_TIMEOUT_MS, err);
	}
	if (found != NULL)
		freeaddrinfo(found);
	return result;
}

int upstream_dial_proxy(const char *proxy, const char *host, int port, struct error *err)
{
	cleanup_close int fd = reach_proxy(proxy, err);
	cleanup_free char *authority = host != NULL ? url_authority(host, port) : NULL;
	cleanup_free char *authorization = upstream_authorization(proxy);
	cleanup_buffer struct buffer request = { 0 };
	cleanup_buffer struct buffer reply = { 0 };

	if (fd < 0 || host == NULL)
		return take_fd(&fd);
	buffer_printf(&request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", authority, authority);
	if (authorization != NULL)
		buffer_printf(&request, "Proxy-Authorization: %s\r\n", authorization);
	buffer_add_string(&request, "\r\n");
	if (fd_write_all(fd, request.data, request.size) < 0 ||
	    http_take_head(fd, &reply, PROXY_TIMEOUT_MS) < 0)
		return error_set(err, EIO, "the host's proxy did not answer");
	if (strncmp(reply.data + strcspn(reply.data, " "), " 2", 2) != 0)
		return error_set(err, EIO, "the host's proxy answered: %.*s",
				 (int)size_min(strcspn(reply.data, "\r\n"), 100), reply.data);
	return take_fd(&fd);
}

bool upstream_is_exempt(const struct strlist *no_proxy, const char *host)
{
	strlist_foreach(item, no_proxy) {
		cleanup_free char *domain = text_lower(*item + strspn(*item, "*."));
		cleanup_free char *below = xprintf(".%s", domain);

		if (streq(*item, "*") || streq(host, domain) || text_ends_with(host, below))
			return true;
	}
	return false;
}
