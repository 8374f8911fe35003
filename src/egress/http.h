/*
 * Reads HTTP/1 requests from a sandbox, and writes them out afresh.
 *
 * No byte of a head, or of chunked framing, is passed on as it came, and a request that two parsers
 * could read differently is refused. So a server cannot be led to take a later request, with a real
 * secret in it, for the body of an earlier one. Bodies are streamed.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/strlist.h"

#define HTTP_MAX_HEAD (64 * KIB)

struct http_request {
	const char *method;
	struct buffer target;
	struct strlist names, values;
	bool upgrades; /* What follows it is another protocol, and is passed on untouched. */
};

struct http_reader;

/* May change the request before it is written out, or fail, which ends the connection. */
typedef int http_head_handler(struct http_request *request, void *context, struct error *err);

struct http_reader *http_reader_new(http_head_handler *handler, void *context);
/* Appends to `out` what is ready to be sent. EBADMSG for a malformed request. */
int http_reader_feed(struct http_reader *reader, const char *data, size_t size, struct buffer *out,
		     struct error *err);
void http_reader_free(struct http_reader *reader);

/* A server answers such a request with the request itself. */
bool http_is_trace(const struct http_request *request);
/* Fails for a body that some servers skip, and then read as the next request. */
int http_check_body_is_read(const struct http_request *request, struct error *err);

/* NULL if absent. */
const char *http_header(const struct http_request *request, const char *name);
/* Replaces every header of that name. A NULL value only removes them. */
void http_set_header(struct http_request *request, const char *name, const char *value);
/* "Basic …" for USER:PASSWORD, and back again or NULL. Both are allocated. */
char *http_basic(const char *credentials);
char *http_basic_decode(const char *value);

/* Reads one head from a socket, and no further. Returns 0 or a negative errno. */
int http_take_head(int fd, struct buffer *head, int timeout_ms);
