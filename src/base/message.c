#include "base/message.h"

#include <assert.h>

enum {
	FAILED_ERRNO,
	FAILED_MESSAGE,
	FAILED_REMEDY,
	PROGRESS_TEXT,
};

struct field_header {
	uint32_t tag;
	uint32_t size;
};

void message_add(struct message *message, uint32_t tag, const void *data, size_t size)
{
	struct field_header header = { tag, (uint32_t)size };

	buffer_add(&message->body, &header, sizeof(header));
	buffer_add(&message->body, data, size);
}

void message_add_string(struct message *message, uint32_t tag, const char *text)
{
	if (text != NULL)
		message_add(message, tag, text, strlen(text) + 1);
}

void message_add_strings(struct message *message, uint32_t tag, const struct strlist *list)
{
	strlist_foreach(item, list)
		message_add_string(message, tag, *item);
}

void message_add_number(struct message *message, uint32_t tag, uint32_t number)
{
	message_add(message, tag, &number, sizeof(number));
}

void message_add_fd(struct message *message, int fd)
{
	assert(message->fd_count < MESSAGE_MAX_FDS);
	message->fds[message->fd_count++] = fd;
}

/* Finds the next field with this tag at or after *offset, and moves *offset past it. */
static const char *next_field(const struct message *message, uint32_t tag, size_t *offset,
			      size_t *size)
{
	const struct buffer *body = &message->body;
	struct field_header header;

	while (body->size - *offset >= sizeof(header)) {
		size_t start = *offset + sizeof(header);

		memcpy(&header, body->data + *offset, sizeof(header));
		if (header.size > body->size - start)
			break;
		*offset = start + header.size;
		*size = header.size;
		if (header.tag == tag)
			return body->data + start;
	}
	return NULL;
}

static const char *next_string(const struct message *message, uint32_t tag, size_t *offset)
{
	size_t size;
	const char *text = next_field(message, tag, offset, &size);

	return text != NULL && size > 0 && text[size - 1] == '\0' ? text : NULL;
}

bool message_copy(const struct message *message, uint32_t tag, void *data, size_t size)
{
	size_t offset = 0, found_size;
	const char *field = next_field(message, tag, &offset, &found_size);

	if (field == NULL || found_size != size)
		return false;
	memcpy(data, field, size);
	return true;
}

const char *message_string(const struct message *message, uint32_t tag)
{
	size_t offset = 0;

	return next_string(message, tag, &offset);
}

void message_strings(const struct message *message, uint32_t tag, struct strlist *list)
{
	size_t offset = 0;
	const char *text;

	while ((text = next_string(message, tag, &offset)) != NULL)
		strlist_add(list, text);
}

uint32_t message_number(const struct message *message, uint32_t tag)
{
	uint32_t number = 0;

	message_copy(message, tag, &number, sizeof(number));
	return number;
}

int message_take_fd(struct message *message, size_t index)
{
	return index < message->fd_count ? take_fd(&message->fds[index]) : -1;
}

struct message message_from_error(uint32_t id, int result, const struct error *err)
{
	struct message message = { .type = MESSAGE_FAILED, .id = id };

	message_add_number(&message, FAILED_ERRNO, (uint32_t)-result);
	message_add_string(&message, FAILED_MESSAGE, err->message);
	message_add_string(&message, FAILED_REMEDY, err->remedy);
	return message;
}

int message_to_error(const struct message *message, struct error *err)
{
	const char *text = message_string(message, FAILED_MESSAGE);
	const char *remedy = message_string(message, FAILED_REMEDY);
	int code = (int)(message_number(message, FAILED_ERRNO) & 0xfff);
	int result = error_set(err, code, "%s", text != NULL ? text : "no reason was given");

	return error_remedy(err, result, "%s", remedy != NULL ? remedy : "");
}

struct message message_from_progress(const char *text)
{
	struct message message = { .type = MESSAGE_PROGRESS };

	message_add_string(&message, PROGRESS_TEXT, text);
	return message;
}

const char *message_to_progress(const struct message *message)
{
	const char *text = message_string(message, PROGRESS_TEXT);

	return text != NULL ? text : "";
}

void message_free(struct message *message)
{
	buffer_clear(&message->body);
	while (message->fd_count > 0)
		close_fd(&message->fds[--message->fd_count]);
}
