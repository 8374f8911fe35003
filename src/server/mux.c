#include "server/mux.h"

#include <arpa/inet.h>

#include "base/cursor.h"

static uint32_t take_number(struct cursor *cursor)
{
	return (uint32_t)cursor_number(cursor, sizeof(uint32_t));
}

static char *take_string(struct cursor *cursor)
{
	uint32_t length = take_number(cursor);
	const char *bytes = cursor_take(cursor, length);

	if (bytes != NULL && memchr(bytes, '\0', length) == NULL)
		return xstrndup(bytes, length);
	cursor->failed = true;
	return xstrdup("");
}

/* PROTOCOL.mux calls the four flags booleans, but they are sent as numbers. */
static void read_session(struct cursor *cursor, struct mux_request *request)
{
	cursor_take(cursor, take_number(cursor));
	request->wants_pty = take_number(cursor) != 0;
	request->wants_x11 = take_number(cursor) != 0;
	request->wants_agent = take_number(cursor) != 0;
	request->is_subsystem = take_number(cursor) != 0;
	request->escape = take_number(cursor);
	request->term = take_string(cursor);
	request->command = take_string(cursor);
	while (cursor->left > 0 && !cursor->failed)
		strlist_take(&request->env, take_string(cursor));
	request->fd_count = 3;
}

static void read_forward(struct cursor *cursor, struct mux_request *request)
{
	if (request->type == MUX_STDIO_FORWARD) {
		cursor_take(cursor, take_number(cursor));
		request->fd_count = 2;
	} else {
		request->forward = take_number(cursor);
		request->listen_host = take_string(cursor);
		request->listen_port = take_number(cursor);
	}
	request->host = take_string(cursor);
	request->port = take_number(cursor);
}

ssize_t mux_parse(const char *data, size_t size, struct mux_request *request)
{
	struct cursor all = { data, size }, body;
	uint32_t length = take_number(&all);

	if (length > MUX_MAX_PACKET)
		return -1;
	body = cursor_part(&all, length);
	if (all.failed)
		return 0;
	request->type = take_number(&body);
	request->id = take_number(&body);
	if (request->type == MUX_NEW_SESSION)
		read_session(&body, request);
	else if (request->type == MUX_OPEN_FORWARD || request->type == MUX_STDIO_FORWARD)
		read_forward(&body, request);
	cursor_take(&all, request->fd_count);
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
