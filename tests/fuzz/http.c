/* Requests to the proxy. A strict reader of our own takes the server's place. */
#include <strings.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/url.h"
#include "egress/client.h"
#include "egress/gate.h"
#include "egress/inject.h"
#include "egress/tls.h"
#include "fuzz.h"

#define PASSWORD "Basic upstream"

/* The proxy's last connection. */
static struct {
	int fd;
	char *host;
	int port;
	bool is_plain_http, speaks_to_proxy, has_secret;
} server = { .fd = -1 };

void fuzz_prepare(void)
{
}

/* No bare CR, LF or NUL is in a line. */
static char *take_line(struct buffer *rest)
{
	const char *end = memmem(buffer_string(rest), rest->size, "\r\n", 2);
	size_t length = end != NULL ? (size_t)(end - rest->data) : 0;
	char *line;

	REQUIRE(end != NULL);
	line = xstrndup(rest->data, length);
	REQUIRE(strcspn(line, "\r\n") == length);
	buffer_drop(rest, length + 2);
	return line;
}

static void take_bytes(struct buffer *rest, size_t size, struct buffer *meaning)
{
	size = size_min(size, rest->size);
	buffer_add(meaning, rest->data, size);
	buffer_drop(rest, size);
}

static void take_chunks(struct buffer *rest, struct buffer *meaning)
{
	while (rest->size > 0) {
		cleanup_free char *line = take_line(rest), *after = NULL;
		size_t size = strtoul(line, NULL, 16);

		REQUIRE(line[0] != '\0' && text_only(line, "0123456789abcdef"));
		take_bytes(rest, size, meaning);
		after = take_line(rest);
		REQUIRE(after[0] == '\0');
		if (size == 0) {
			buffer_add_string(meaning, "(last chunk)");
			return;
		}
	}
}

struct head {
	char *line, *host, *password;
	unsigned framings;
	size_t length;
	bool is_chunked, may_upgrade;
};

static void take_header(char *line, struct head *head)
{
	char *value = strstr(line, ": ");

	REQUIRE(value != NULL && value > line && line + strcspn(line, ": \t") == value);
	*value = '\0';
	value += 2;
	if (strcasecmp(line, "content-length") == 0) {
		REQUIRE(head->framings++ == 0 && text_to_number(value, SIZE_MAX, &head->length));
	} else if (strcasecmp(line, "transfer-encoding") == 0) {
		REQUIRE(head->framings++ == 0 && strcasecmp(value, "chunked") == 0);
		head->is_chunked = true;
	} else if (strcasecmp(line, "host") == 0) {
		REQUIRE(head->host == NULL);
		head->host = xstrdup(value);
	} else if (strcasecmp(line, "proxy-authorization") == 0) {
		free(head->password);
		head->password = xstrdup(value);
	}
	head->may_upgrade |= strcasecmp(line, "upgrade") == 0;
}

static void free_head(struct head *head)
{
	free(head->line);
	free(head->host);
	free(head->password);
}

#define cleanup_head __attribute__((cleanup(free_head)))

/* Adds to `meaning` all of a request but where its chunks end. */
static void take_request(struct buffer *rest, struct head *head, struct buffer *meaning)
{
	head->line = take_line(rest);
	head->may_upgrade = text_after(head->line, "CONNECT ") != NULL;
	REQUIRE(text_ends_with(head->line, " HTTP/1.1") || text_ends_with(head->line, " HTTP/1.0"));
	REQUIRE(strchr(strchr(head->line, ' ') + 1, ' ') == strrchr(head->line, ' '));
	buffer_printf(meaning, "%s\n", head->line);
	for (;;) {
		cleanup_free char *line = take_line(rest);

		buffer_printf(meaning, "%s\n", line);
		if (line[0] == '\0')
			break;
		take_header(line, head);
	}
	if (head->is_chunked)
		take_chunks(rest, meaning);
	else
		take_bytes(rest, head->length, meaning);
}

struct reading {
	struct buffer out, meaning;
	size_t heads;
	bool upgraded;
	int result;
};

static void free_reading(struct reading *reading)
{
	buffer_clear(&reading->out);
	buffer_clear(&reading->meaning);
}

static int on_head(struct http_request *request, void *context, struct error *err)
{
	struct reading *reading = context;

	(void)err;
	REQUIRE(!reading->upgraded);
	reading->heads++;
	reading->upgraded = request->upgrades;
	return 0;
}

/* The server finds the very requests that the handler saw, and no other. */
static void read_all(struct cutter cutter, struct reading *reading)
{
	struct http_reader *reader = http_reader_new(on_head, reading);
	cleanup_buffer struct buffer rest = { 0 };
	struct error err;

	while (reading->result == 0 && fuzz_next_piece(&cutter))
		reading->result =
			http_reader_feed(reader, cutter.piece, cutter.size, &reading->out, &err);
	http_reader_free(reader);
	buffer_add(&rest, reading->out.data, reading->out.size);
	for (size_t i = 0; i < reading->heads; i++) {
		cleanup_head struct head head = { 0 };

		take_request(&rest, &head, &reading->meaning);
	}
	REQUIRE(rest.size == 0 || reading->upgraded);
	buffer_add(&reading->meaning, rest.data, rest.size);
}

static void check_reader(const char *data, size_t size)
{
	__attribute__((cleanup(free_reading))) struct reading whole = { 0 }, cut = { 0 },
							      again = { 0 };

	read_all(fuzz_whole(data, size), &whole);
	read_all(fuzz_cut(data, size), &cut);
	read_all(fuzz_whole(whole.out.data, whole.out.size), &again);
	REQUIRE(whole.result == cut.result && fuzz_same(&whole.meaning, &cut.meaning));
	REQUIRE(whole.result < 0 || (again.result == 0 && fuzz_same(&again.out, &whole.out)));
}

static void check_names_server(const char *text)
{
	cleanup_url struct url url = { 0 };

	REQUIRE(text != NULL && url_parse(text, &url) && url.user == NULL);
	REQUIRE(streq(url.host, server.host) && (url.port == 0 || url.port == server.port));
}

/* Each request that reached a server names that server. */
static void check_server(void)
{
	cleanup_buffer struct buffer rest = { 0 }, meaning = { 0 };

	fuzz_drain(server.fd, &rest);
	while (rest.size > 0 && (server.is_plain_http || server.has_secret)) {
		cleanup_head struct head head = { 0 };
		char *target;

		take_request(&rest, &head, &meaning);
		*strrchr(head.line, ' ') = '\0';
		target = strchr(head.line, ' ') + 1;
		check_names_server(head.host);
		if (server.speaks_to_proxy) {
			check_names_server(target);
			REQUIRE(head.password != NULL && streq(head.password, PASSWORD));
			continue;
		}
		REQUIRE(target[0] == '/' || streq(target, "*"));
		REQUIRE(head.password == NULL || !server.is_plain_http);
		if (head.may_upgrade)
			break;
	}
	close_fd(&server.fd);
	free(server.host);
	server.host = NULL;
}

/* A host's first letter says whether it is denied, behind a proxy, or has a secret. */
int dial(struct passage *passage, const char *host, int port, bool is_plain_http, struct error *err)
	IN_PLACE_OF(gate_open);
int dial(struct passage *passage, const char *host, int port, bool is_plain_http, struct error *err)
{
	int fd;

	check_server();
	REQUIRE(text_only(host, "abcdefghijklmnopqrstuvwxyz0123456789.-_:"));
	REQUIRE(port > 0 && port <= UINT16_MAX);
	if (host[0] == 'd')
		return error_set(err, EACCES, "%s is denied", host);
	passage->host = server.host = xstrdup(host);
	passage->port = server.port = port;
	passage->speaks_to_proxy = server.speaks_to_proxy = is_plain_http && host[0] == 'p';
	passage->has_secret = server.has_secret = host[0] == 's';
	passage->proxy_authorization = PASSWORD;
	server.is_plain_http = is_plain_http;
	fd = fuzz_socket_pair(SOCK_STREAM, &server.fd);
	shutdown(server.fd, SHUT_WR);
	return fd;
}

void hang_up(struct passage *passage) IN_PLACE_OF(gate_close);
void hang_up(struct passage *passage)
{
	(void)passage;
}

/* Requests that would come over TLS come in the clear. */
int skip_tls(struct side *side, const char *host, struct error *err) IN_PLACE_OF(tls_accept);
int skip_tls(struct side *side, const char *host, struct error *err)
{
	(void)side;
	(void)err;
	REQUIRE(streq(host, server.host));
	return 0;
}

int skip_tls_too(struct side *side, const char *host, struct error *err) IN_PLACE_OF(tls_connect);
int skip_tls_too(struct side *side, const char *host, struct error *err)
{
	return skip_tls(side, host, err);
}

int add_secret(struct http_request *request, const char *host, int port, struct error *err)
	IN_PLACE_OF(inject);
int add_secret(struct http_request *request, const char *host, int port, struct error *err)
{
	const char *value = http_header(request, "authorization");
	cleanup_free char *decoded = value != NULL ? http_basic_decode(value) : NULL;
	cleanup_free char *encoded = decoded != NULL ? http_basic(decoded) : NULL;
	cleanup_free char *again = encoded != NULL ? http_basic_decode(encoded) : NULL;

	(void)err;
	REQUIRE(!server.is_plain_http && streq(host, server.host) && port == server.port);
	REQUIRE(decoded == NULL || (again != NULL && streq(decoded, again)));
	return 0;
}

static void check_proxy(const char *data, size_t size)
{
	cleanup_buffer struct buffer reply = { 0 };
	cleanup_close int client = -1;
	int fd = fuzz_socket_pair(SOCK_STREAM, &client);

	REQUIRE(fd_write_all(client, data, size) == 0 && shutdown(client, SHUT_WR) == 0);
	client_serve(fd);
	check_server();
	fuzz_drain(client, &reply);
	REQUIRE(reply.size == 0 || text_after(reply.data, "HTTP/1.1 ") != NULL);
	REQUIRE(strstr(buffer_string(&reply), PASSWORD) == NULL);
}

void fuzz_one(const char *data, size_t size)
{
	check_reader(data, size);
	check_proxy(data, size);
}
