#include "sandbox/request.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

struct message request_spawn(uint32_t id, const struct spawn_request *spawn)
{
	struct message request = { .type = INIT_SPAWN, .id = id };

	message_add_number(&request, INIT_FIELD_PROGRAM, spawn->program);
	message_add_strings(&request, INIT_FIELD_ARGUMENT, &spawn->arguments);
	message_add_strings(&request, INIT_FIELD_ENV, &spawn->env);
	message_add_string(&request, INIT_FIELD_DIRECTORY, spawn->directory);
	if (spawn->pty)
		message_add(&request, INIT_FIELD_WINDOW, &spawn->window, sizeof(spawn->window));
	if (spawn->pty && spawn->keys != NULL)
		message_add(&request, INIT_FIELD_TERMINAL_KEYS, spawn->keys, sizeof(*spawn->keys));
	return request;
}

struct message request_resize(uint32_t id, const struct winsize *window)
{
	struct message request = { .type = INIT_RESIZE, .id = id };

	message_add(&request, INIT_FIELD_WINDOW, window, sizeof(*window));
	return request;
}

struct message request_signal(uint32_t id, int signal_number)
{
	struct message request = { .type = INIT_SIGNAL, .id = id };

	message_add_number(&request, INIT_FIELD_SIGNAL, (uint32_t)signal_number);
	return request;
}

struct message request_socket(enum init_message type, uint32_t id, const struct strlist *addresses,
			      unsigned port)
{
	struct message request = { .type = (uint16_t)type, .id = id };

	message_add_strings(&request, INIT_FIELD_ADDRESS, addresses);
	message_add_number(&request, INIT_FIELD_PORT, port);
	return request;
}

void spawn_request_free(struct spawn_request *spawn)
{
	strlist_free(&spawn->arguments);
	strlist_free(&spawn->env);
}

bool terminal_keys_read(int fd, struct terminal_keys *keys)
{
	struct termios modes;

	if (tcgetattr(fd, &modes) < 0)
		return false;
	memcpy(keys->control, modes.c_cc, sizeof(keys->control));
	keys->utf8 = (modes.c_iflag & IUTF8) != 0;
	return true;
}

static bool is_stream(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode) ||
					   (S_ISCHR(status.st_mode) && isatty(fd)));
}

int reply_take_streams(struct message *reply, struct streams *streams, struct error *err)
{
	bool valid = reply->fd_count == 1 || reply->fd_count == 3;

	for (size_t i = 0; i < reply->fd_count; i++)
		valid = valid && is_stream(reply->fds[i]);
	if (!valid)
		return error_set(err, EPROTO, "the sandbox sent something other than a stream");
	streams->output = reply->fd_count == 1 ? fcntl(reply->fds[0], F_DUPFD_CLOEXEC, 0)
					       : message_take_fd(reply, 1);
	if (streams->output < 0)
		return error_errno(err, "cannot take a stream from the sandbox");
	streams->input = message_take_fd(reply, 0);
	streams->error = message_take_fd(reply, 2);
	return 0;
}

int reply_take_socket(struct message *reply, struct error *err)
{
	struct stat status;

	if (reply->fd_count != 1 || fstat(reply->fds[0], &status) < 0 || !S_ISSOCK(status.st_mode))
		return error_set(err, EPROTO, "the sandbox sent something other than a socket");
	return message_take_fd(reply, 0);
}
