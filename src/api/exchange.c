#include "api/exchange.h"

#include <http_parser.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/document.h"
#include "base/file.h"

#define MAX_REQUEST (128 * KIB)
#define READ_TIMEOUT_MS 10000
#define LINGER_MS 1000

struct reading {
	struct request *request;
	bool is_complete;
};

static int on_target(http_parser *parser, const char *text, size_t size)
{
	buffer_add(&((struct reading *)parser->data)->request->target, text, size);
	return 0;
}

static int on_body(http_parser *parser, const char *text, size_t size)
{
	buffer_add(&((struct reading *)parser->data)->request->body, text, size);
	return 0;
}

/* Whatever follows the first request is not read. */
static int on_complete(http_parser *parser)
{
	((struct reading *)parser->data)->is_complete = true;
	http_parser_pause(parser, 1);
	return 0;
}

/* Returns 0 at the end, or at the deadline. */
static size_t receive(char *block, size_t size, int64_t deadline)
{
	ssize_t count = fd_wait(EXCHANGE_SOCKET, POLLIN, clock_left(deadline)) != 0
				? read(EXCHANGE_SOCKET, block, size)
				: 0;

	return count > 0 ? (size_t)count : 0;
}

int exchange_read(struct request *request, struct error *err)
{
	static const http_parser_settings callbacks = { .on_url = on_target,
							.on_body = on_body,
							.on_message_complete = on_complete };
	int64_t deadline = clock_ms() + READ_TIMEOUT_MS;
	struct reading reading = { request };
	http_parser parser = { .data = &reading };
	char block[16 * KIB];

	http_parser_init(&parser, HTTP_REQUEST);
	for (size_t total = 0; !reading.is_complete;) {
		size_t count = receive(block, sizeof(block), deadline);

		if (count == 0)
			return error_set(err, ETIMEDOUT, "the request is incomplete");
		if ((total += count) > MAX_REQUEST)
			return error_set(err, E2BIG, "a request has at most %zu KiB",
					 MAX_REQUEST / KIB);
		http_parser_execute(&parser, &callbacks, block, count);
		if (!reading.is_complete && HTTP_PARSER_ERRNO(&parser) != HPE_OK)
			return error_set(err, EINVAL, "this is not an HTTP request: %s",
					 http_errno_description(HTTP_PARSER_ERRNO(&parser)));
	}
	request->method = http_method_str((enum http_method)parser.method);
	return 0;
}

void request_free(struct request *request)
{
	buffer_clear(&request->target);
	buffer_clear(&request->body);
}

static void add_head(struct buffer *answer, int status, const char *type)
{
	buffer_printf(answer, "HTTP/1.1 %d %s\r\nConnection: close\r\nContent-Type: %s\r\n", status,
		      http_status_str((enum http_status)status), type);
}

void exchange_answer(int status, const json_t *body)
{
	cleanup_free char *text = json_dumps(body, 0);
	cleanup_buffer struct buffer answer = { 0 };

	add_head(&answer, status, "application/json");
	buffer_printf(&answer, "Content-Length: %zu\r\n\r\n%s\n", strlen(text) + 1, text);
	fd_write_all(EXCHANGE_SOCKET, answer.data, answer.size);
}

static int status_of(int result)
{
	switch (-result) {
	case EINVAL:
		return HTTP_STATUS_BAD_REQUEST;
	case ENOENT:
		return HTTP_STATUS_NOT_FOUND;
	case ENOSYS:
		return HTTP_STATUS_METHOD_NOT_ALLOWED;
	case ETIMEDOUT:
		return HTTP_STATUS_REQUEST_TIMEOUT;
	case E2BIG:
		return HTTP_STATUS_PAYLOAD_TOO_LARGE;
	default:
		return HTTP_STATUS_INTERNAL_SERVER_ERROR;
	}
}

void exchange_refuse(int result, const struct error *err)
{
	int64_t deadline = clock_ms() + LINGER_MS;
	char ignored[16 * KIB];
	json_auto_t *body =
		json_pack("{s:o, s:o*}", "message", document_printable(err->message), "hint",
			  err->remedy[0] != '\0' ? document_printable(err->remedy) : NULL);

	exchange_answer(status_of(result), body);
	/* A client that is still sending would see a broken pipe, and not the answer. */
	shutdown(EXCHANGE_SOCKET, SHUT_WR);
	while (clock_left(deadline) > 0 && receive(ignored, sizeof(ignored), deadline) > 0)
		continue;
}

void exchange_begin_stream(void)
{
	cleanup_buffer struct buffer answer = { 0 };

	add_head(&answer, HTTP_STATUS_OK, "application/octet-stream");
	buffer_add_string(&answer, "\r\n");
	fd_write_all(EXCHANGE_SOCKET, answer.data, answer.size);
}

void exchange_close(void)
{
	shutdown(EXCHANGE_SOCKET, SHUT_RDWR);
}
