#include "egress/http.h"

#include <http_parser.h>
#include <poll.h>
#include <sodium.h>
#include <strings.h>
#include <sys/socket.h>

#include "base/file.h"
#include "base/text.h"

#define TOKEN_CHARACTERS TEXT_LETTERS_AND_DIGITS "!#$%&'*+-.^_`|~"
#define MAX_HEADERS 256

struct http_reader {
	http_parser parser;
	http_head_handler *handler;
	void *context;
	struct http_request request;
	struct buffer name, value; /* Of the header being read. */
	bool in_value, in_body, is_raw;
	bool is_chunked; /* As the head said. A trailer can change the parser's own flag. */
	struct buffer *out;
	struct error *err;
	int failure;
};

const char *http_header(const struct http_request *request, const char *name)
{
	for (size_t i = 0; i < request->names.count; i++)
		if (strcasecmp(request->names.items[i], name) == 0)
			return request->values.items[i];
	return NULL;
}

static size_t count_headers(const struct http_request *request, const char *name)
{
	size_t count = 0;

	strlist_foreach(its, &request->names)
		count += strcasecmp(*its, name) == 0;
	return count;
}

/* A header with an empty name is not written out. */
void http_set_header(struct http_request *request, const char *name, const char *value)
{
	strlist_foreach(its, &request->names)
		if (strcasecmp(*its, name) == 0)
			(*its)[0] = '\0';
	if (value != NULL) {
		strlist_add(&request->names, name);
		strlist_add(&request->values, value);
	}
}

static int reject(struct http_reader *reader, const char *why)
{
	reader->failure = error_set(reader->err, EBADMSG, "the request is malformed: %s", why);
	return -1;
}

static int finish_header(struct http_reader *reader)
{
	const char *name = buffer_string(&reader->name);
	struct buffer *value = &reader->value;

	if (reader->name.size == 0)
		return 0;
	while (value->size > 0 && strchr(" \t", value->data[value->size - 1]) != NULL)
		value->data[--value->size] = '\0';
	if (strspn(name, TOKEN_CHARACTERS) != reader->name.size ||
	    strcspn(buffer_string(value), "\r\n") != value->size)
		return reject(reader, "a header has a character that it may not have");
	if (reader->request.names.count == MAX_HEADERS)
		return reject(reader, "it has more than 256 headers");
	strlist_take(&reader->request.names, buffer_take(&reader->name));
	strlist_take(&reader->request.values, buffer_take(value));
	reader->in_value = false;
	return 0;
}

static int on_url(http_parser *parser, const char *data, size_t size)
{
	buffer_add(&((struct http_reader *)parser->data)->request.target, data, size);
	return 0;
}

/* Trailers come this way too, and are dropped. */
static int on_name(http_parser *parser, const char *data, size_t size)
{
	struct http_reader *reader = parser->data;

	if (reader->in_value && finish_header(reader) < 0)
		return -1;
	buffer_add(&reader->name, data, reader->in_body ? 0 : size);
	return 0;
}

static int on_value(http_parser *parser, const char *data, size_t size)
{
	struct http_reader *reader = parser->data;

	buffer_add(&reader->value, data, reader->in_body ? 0 : size);
	reader->in_value = !reader->in_body;
	return 0;
}

bool http_is_trace(const struct http_request *request)
{
	strlist_foreach(value, &request->values)
		if (strcasecmp(*value, "TRACE") == 0)
			return true;
	return streq(request->method, "TRACE");
}

static bool has_body(const struct http_request *request)
{
	const char *length = http_header(request, "content-length");

	return http_header(request, "transfer-encoding") != NULL ||
	       (length != NULL && !streq(length, "0"));
}

int http_check_body_is_read(const struct http_request *request, struct error *err)
{
	static const char *const methods[] = { "GET", "HEAD", "OPTIONS", "TRACE" };

	for (size_t i = 0; i < ARRAY_SIZE(methods); i++)
		if (streq(request->method, methods[i]) && has_body(request))
			return error_set(err, EBADMSG,
					 "a %s request to this host cannot have a body",
					 methods[i]);
	return 0;
}

/* Clients offer HTTP/2 unasked. Declining it keeps their later requests readable. */
static void decline_http2(http_parser *parser, struct http_request *request)
{
	const char *offer = http_header(request, "upgrade");

	if (offer == NULL || !streq(offer, "h2c") || parser->method == HTTP_CONNECT)
		return;
	http_set_header(request, "Upgrade", NULL);
	http_set_header(request, "HTTP2-Settings", NULL);
	http_set_header(request, "Connection", NULL);
	parser->upgrade = 0;
}

static const char *framing_fault(const http_parser *parser, const struct http_request *request)
{
	const char *encoding = http_header(request, "transfer-encoding"),
		   *length = http_header(request, "content-length");

	if (parser->http_major != 1 || strpbrk(buffer_string(&request->target), "\t\f") != NULL)
		return "it is not HTTP/1";
	if (count_headers(request, "host") > 1 ||
	    count_headers(request, "transfer-encoding") + count_headers(request, "content-length") >
		    1)
		return "it has two hosts, or two lengths";
	if (encoding != NULL ? strcasecmp(encoding, "chunked") != 0 || parser->http_minor == 0 ||
				       !(parser->flags & F_CHUNKED)
			     : (parser->flags & F_CHUNKED) != 0)
		return "the only transfer encoding is chunked, in HTTP/1.1";
	if (length != NULL && (length[0] == '\0' || !text_only(length, "0123456789")))
		return "its length is not a number";
	if (has_body(request) && parser->upgrade)
		return "a request of this kind has no body";
	/* A proxy further on drops whatever headers Connection names. */
	strlist_foreach(value, &request->values)
		if (strcasecmp(request->names.items[value - request->values.items], "connection") ==
			    0 &&
		    (strcasestr(*value, "content-length") != NULL ||
		     strcasestr(*value, "transfer-encoding") != NULL))
			return "Connection names a header that frames it";
	return NULL;
}

static int on_head(http_parser *parser)
{
	struct http_reader *reader = parser->data;
	struct http_request *request = &reader->request;
	const char *fault;

	if (finish_header(reader) < 0)
		return -1;
	decline_http2(parser, request);
	if ((fault = framing_fault(parser, request)) != NULL)
		return reject(reader, fault);
	request->method = http_method_str((enum http_method)parser->method);
	request->upgrades = parser->upgrade;
	if ((reader->failure = reader->handler(request, reader->context, reader->err)) < 0)
		return -1;
	reader->in_body = true;
	reader->is_chunked = (parser->flags & F_CHUNKED) != 0;
	buffer_printf(reader->out, "%s %s HTTP/1.%d\r\n", request->method,
		      buffer_string(&request->target), parser->http_minor != 0);
	for (size_t i = 0; i < request->names.count; i++)
		if (request->names.items[i][0] != '\0')
			buffer_printf(reader->out, "%s: %s\r\n", request->names.items[i],
				      request->values.items[i]);
	buffer_add_string(reader->out, "\r\n");
	return 0;
}

static int on_body(http_parser *parser, const char *data, size_t size)
{
	const struct http_reader *reader = parser->data;
	bool is_chunk = reader->is_chunked && size > 0;

	if (is_chunk)
		buffer_printf(reader->out, "%zx\r\n", size);
	buffer_add(reader->out, data, size);
	buffer_add_string(reader->out, is_chunk ? "\r\n" : "");
	return 0;
}

static void clear_request(struct http_request *request)
{
	buffer_clear(&request->target);
	strlist_free(&request->names);
	strlist_free(&request->values);
}

static int on_end(http_parser *parser)
{
	struct http_reader *reader = parser->data;

	buffer_add_string(reader->out, reader->is_chunked ? "0\r\n\r\n" : "");
	reader->in_body = false;
	reader->is_raw = parser->upgrade;
	clear_request(&reader->request);
	return 0;
}

/* The library has one limit for the whole process. */
__attribute__((constructor)) static void limit_heads(void)
{
	http_parser_set_max_header_size(HTTP_MAX_HEAD);
}

struct http_reader *http_reader_new(http_head_handler *handler, void *context)
{
	struct http_reader *reader = xzalloc(sizeof(*reader));

	http_parser_init(&reader->parser, HTTP_REQUEST);
	reader->parser.data = reader;
	reader->handler = handler;
	reader->context = context;
	return reader;
}

int http_reader_feed(struct http_reader *reader, const char *data, size_t size, struct buffer *out,
		     struct error *err)
{
	static const http_parser_settings settings = {
		.on_url = on_url,
		.on_header_field = on_name,
		.on_header_value = on_value,
		.on_headers_complete = on_head,
		.on_body = on_body,
		.on_message_complete = on_end,
	};
	size_t used = 0;

	reader->out = out;
	reader->err = err;
	if (!reader->is_raw)
		used = http_parser_execute(&reader->parser, &settings, data, size);
	if (reader->failure == 0 && HTTP_PARSER_ERRNO(&reader->parser) == HPE_HEADER_OVERFLOW)
		reject(reader, "its head has more than 64 KiB");
	if (reader->failure == 0 && HTTP_PARSER_ERRNO(&reader->parser) != HPE_OK)
		reject(reader, http_errno_description(HTTP_PARSER_ERRNO(&reader->parser)));
	if (reader->failure == 0 && reader->is_raw)
		buffer_add(out, data + used, size - used);
	return reader->failure;
}

void http_reader_free(struct http_reader *reader)
{
	clear_request(&reader->request);
	buffer_clear(&reader->name);
	buffer_clear(&reader->value);
	free(reader);
}

char *http_basic(const char *credentials)
{
	size_t size =
		sodium_base64_encoded_len(strlen(credentials), sodium_base64_VARIANT_ORIGINAL);
	cleanup_free char *encoded = xzalloc(size);

	return xprintf("Basic %s",
		       sodium_bin2base64(encoded, size, (const unsigned char *)credentials,
					 strlen(credentials), sodium_base64_VARIANT_ORIGINAL));
}

char *http_basic_decode(const char *value)
{
	size_t skipped = strlen("basic "), length = strlen(value);
	cleanup_free char *decoded = xzalloc(length + 1);

	if (strncasecmp(value, "basic ", skipped) != 0 ||
	    sodium_base642bin((unsigned char *)decoded, length, value + skipped, length - skipped,
			      " ", NULL, NULL, sodium_base64_VARIANT_ORIGINAL) != 0)
		return NULL;
	return xstrdup(decoded);
}

int http_take_head(int fd, struct buffer *head, int timeout_ms)
{
	int64_t deadline = clock_ms() + timeout_ms;

	while (head->size < HTTP_MAX_HEAD) {
		char *room = buffer_reserve(head, 4 * KIB);
		ssize_t got = recv(fd, room, 4 * KIB, MSG_PEEK);
		size_t from = head->size - size_min(head->size, 3);
		const char *end = got > 0 ? memmem(head->data + from,
						   head->size + (size_t)got - from, "\r\n\r\n", 4)
					  : NULL;

		if (got < 0 && errno == EAGAIN && fd_wait(fd, POLLIN, clock_left(deadline)) != 0)
			continue;
		if (got <= 0 ||
		    (got = recv(fd, room, end != NULL ? (size_t)(end + 4 - room) : (size_t)got,
				0)) <= 0)
			return -ECONNRESET;
		buffer_commit(head, (size_t)got);
		if (end != NULL)
			return 0;
	}
	return -EMSGSIZE;
}
