#include "workspace/git.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "base/file.h"
#include "base/process.h"
#include "base/progress.h"
#include "base/text.h"
#include "config/invocation.h"

#define MAX_OUTPUT (512 * MIB)
#define MAX_ERRORS (4 * KIB)
#define READ_SIZE (64 * KIB)
#define TICK_MS 250
#define STATUS_UNSUPPORTED 3

void git_show(struct git *git, const char *how, const char *source, const char *target)
{
	strlist_add(&git->views, how);
	strlist_add(&git->views, source);
	strlist_add(&git->views, target);
}

char *git_remote_command(void)
{
	cleanup_invocation struct invocation self = invocation_of("sbx");
	struct buffer command = { 0 };

	strlist_foreach(word, &self.argv) {
		cleanup_free char *quoted = text_shell_word(*word);

		buffer_printf(&command, "%s ", quoted);
	}
	buffer_add_string(&command, "git");
	return buffer_take(&command);
}

/* Reads what is ready. What comes past the limit is dropped. */
static void drain(struct pollfd *stream, struct buffer *text, size_t limit)
{
	ssize_t count;

	if (stream->revents == 0)
		return;
	count = read(stream->fd, buffer_reserve(text, READ_SIZE), READ_SIZE);
	if (count <= 0)
		stream->fd = -1;
	buffer_commit(text, count > 0 && text->size <= limit ? (size_t)count : 0);
}

/* Writes what fits, and closes the stream after the last of it. */
static void feed(struct pollfd *stream, int *fd, const struct buffer *input, size_t *sent)
{
	size_t size = input != NULL ? input->size : 0;
	ssize_t count = 0;

	if (stream->revents == 0)
		return;
	if (*sent < size && (count = write(*fd, input->data + *sent, size - *sent)) > 0)
		*sent += (size_t)count;
	if (*sent == size || (count < 0 && errno != EAGAIN))
		close_fd(fd);
	stream->fd = *fd;
}

int git_exchange(const struct git *git, int *input, int output, int errors, struct buffer *said,
		 struct error *err)
{
	struct pollfd streams[] = { { output, POLLIN, 0 },
				    { errors, POLLIN, 0 },
				    { *input, POLLOUT, 0 } };
	cleanup_buffer struct buffer piece = { 0 };
	size_t sent = 0, most = git->max_output != 0 ? git->max_output : MAX_OUTPUT;
	int64_t began = clock_ms();

	while (streams[0].fd >= 0 || streams[1].fd >= 0) {
		int64_t elapsed = clock_ms() - began;

		if (git->timeout_ms > 0 && elapsed > git->timeout_ms)
			return error_set(err, ETIMEDOUT, "git did not finish within %d s",
					 git->timeout_ms / 1000);
		if (git->job != NULL && process_check_interrupt(err) < 0)
			return -EINTR;
		if (git->job != NULL && elapsed >= TICK_MS)
			progress_report("%s: %d s", git->job, (int)(elapsed / 1000));
		if (poll(streams, ARRAY_SIZE(streams), TICK_MS) <= 0)
			continue;
		feed(&streams[2], input, git->input, &sent);
		drain(&streams[0], git->output != NULL ? git->output : &piece, most);
		if (piece.size > 0 && fd_write_all(git->output_fd, piece.data, piece.size) < 0)
			return error_errno(err, "cannot store git's output");
		buffer_clear(&piece);
		drain(&streams[1], said, MAX_ERRORS);
		if (git->output != NULL && git->output->size > most)
			return error_set(err, EFBIG, "git printed more than %zu MiB", most / MIB);
	}
	return 0;
}

int git_failure(int status, struct buffer *said, struct error *err)
{
	while (said->size > 0 && said->data[said->size - 1] == '\n')
		said->data[--said->size] = '\0';
	for (size_t i = 0; i < said->size; i++)
		if (said->data[i] == '\n')
			said->data[i] = ' ';
	return said->size > 0 ? error_set(err, status == STATUS_UNSUPPORTED ? ENOTSUP : EIO, "%s",
					  said->data)
			      : error_set(err, EIO, "git ended with status %d", status);
}

static int run(const struct git *git, const struct invocation *launcher, struct error *err)
{
	cleanup_close int input =
		git->input != NULL ? fd_holding(git->input->data, git->input->size) : -1;
	cleanup_buffer struct buffer said = { 0 };
	struct process_options options;
	int output[2] = { -1, -1 }, errors[2] = { -1, -1 }, result = 0, status = 0;
	pid_t pid = 0;

	if ((git->input != NULL && input < 0) || pipe2(errors, O_CLOEXEC) < 0 ||
	    (git->output != NULL && pipe2(output, O_CLOEXEC) < 0))
		result = error_errno(err, "cannot run git");
	options = invocation_options(launcher, errors[1]);
	options.stdio[STDIN_FILENO] = git->input_fd > 0 ? git->input_fd : input;
	options.stdio[STDOUT_FILENO] = git->output_fd > 0 ? git->output_fd : output[1];
	if (result == 0)
		result = process_spawn(&options, &pid, err);
	close_fd(&output[1]);
	close_fd(&errors[1]);
	if (result == 0) {
		if ((result = git_exchange(git, &(int){ -1 }, output[0], errors[0], &said, err)) <
		    0)
			kill(pid, SIGTERM);
		status = process_wait(pid);
	}
	close_fd(&output[0]);
	close_fd(&errors[0]);
	progress_end();
	return result < 0 || status == 0 ? result : git_failure(status, &said, err);
}

int git_run(struct git *git, struct error *err, const char *verb, ...)
{
	cleanup_invocation struct invocation launcher = invocation_of("sbx-launch");
	va_list words;

	strlist_add(&launcher.argv, "--git");
	strlist_extend(&launcher.argv, &git->views);
	strlist_free(&git->views);
	strlist_add(&launcher.argv, "--");
	va_start(words, verb);
	for (const char *word = verb; word != NULL; word = va_arg(words, const char *))
		strlist_add(&launcher.argv, word);
	va_end(words);
	return run(git, &launcher, err);
}
