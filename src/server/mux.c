#include "server/mux.h"

#include <arpa/inet.h>

/* Reading past the end gives zeros and empty strings, and is remembered. */
struct reader {
	const char *at;
	size_t left;
	bool failed;
};

static const char *take(struct reader *reader, size_t size)
{
	const char *taken = reader->at;

	if (reader->failed || size > reader->left) {
		reader->failed = true;
		return NULL;
	}
	reader->at += size;
	reader->left -= size;
	return taken;
}

static uint32_t take_number(struct reader *reader)
{
	const char *bytes = take(reader, sizeof(uint32_t));
	uint32_t number = 0;

	if (bytes != NULL)
		memcpy(&number, bytes, sizeof(number));
	return ntohl(number);
}

static char *take_string(struct reader *reader)
{
	uint32_t length = take_number(reader);
	const char *bytes = take(reader, length);

	if (bytes != NULL && memchr(bytes, '\0', length) == NULL)
		return xstrndup(bytes, length);
	reader->failed = true;
	return xstrdup("");
}

/* PROTOCOL.mux calls the four flags booleans, but they are sent as numbers. */
static void read_session(struct reader *reader, struct mux_request *request)
{
	take(reader, take_number(reader));
	request->wants_pty = take_number(reader) != 0;
	request->wants_x11 = take_number(reader) != 0;
	request->wants_agent = take_number(reader) != 0;
	request->is_subsystem = take_number(reader) != 0;
	request->escape = take_number(reader);
	request->term = take_string(reader);
	request->command = take_string(reader);
	while (reader->left > 0 && !reader->failed)
		strlist_take(&request->env, take_string(reader));
	request->fd_count = 3;
}

static void read_forward(struct reader *reader, struct mux_request *request)
{
	if (request->type == MUX_STDIO_FORWARD) {
		take(reader, take_number(reader));
		request->fd_count = 2;
	} else {
		request->forward = take_number(reader);
		request->listen_host = take_string(reader);
		request->listen_port = take_number(reader);
	}
	request->host = take_string(reader);
	request->port = take_number(reader);
}

ssize_t mux_parse(const char *data, size_t size, struct mux_request *request)
{
	struct reader all = { data, size }, body;
	uint32_t length = take_number(&all);

	if (length > MUX_MAX_PACKET)
		return -1;
	body = (struct reader){ take(&all, length), length };
	if (all.failed)
		return 0;
	request->type = take_number(&body);
	request->id = take_number(&body);
	if (request->type == MUX_NEW_SESSION)
		read_session(&body, request);
	else if (request->type == MUX_OPEN_FORWARD || request->type == MUX_STDIO_FORWARD)
		read_forward(&body, request);
	take(&all, request->fd_count);
	return body.failed ? -1 : all.failed ? 0 : all.at - data;
}

void mux_request_free(struct mux_request *request)
{
	free(request->term);
	free(request->command);
	strlist_free(&request->env);
	free(request->listen_host);
	free(request->host);
	*request = (struct mux_request){ 0 };
}

static void add_number(struct buffer *packet, size_t number)
{
	uint32_t bytes = htonl((uint32_t)number);

	buffer_add(packet, &bytes, sizeof(bytes));
}

void mux_build(struct buffer *packet, const uint32_t *numbers, size_t count, const char *text)
{
	add_number(packet,
		   count * sizeof(*numbers) + (text != NULL ? sizeof(uint32_t) + strlen(text) : 0));
	for (size_t i = 0; i < count; i++)
		add_number(packet, numbers[i]);
	if (text == NULL)
		return;
	add_number(packet, strlen(text));
	buffer_add_string(packet, text);
}
