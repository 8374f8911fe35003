#include "engine/call.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "base/progress.h"
#include "sandbox/guest.h"
#include "sandbox/protocol.h"

#define TICK_MS 1000
#define MAX_OUTPUT (4 * MIB)

char *call_object(const struct sandbox *sandbox)
{
	return xprintf("sbx-%s", sandbox->id);
}

int call_explain(const struct engine *engine, int result, struct error *err)
{
	return engine->kind == ENGINE_KUBERNETES
		       ? error_remedy(
				 err, result,
				 "check that the cluster answers, and that you have the rights "
				 "that docs/engines.md lists")
		       : error_remedy(err, result, "check that %s is running, as with: %s info",
				      engine_names[engine->kind], engine_names[engine->kind]);
}

static int start(const struct engine *engine, const struct strlist *words, const int stdio[3],
		 pid_t *pid, struct error *err)
{
	cleanup_strlist struct strlist argv = { 0 };

	strlist_add(&argv, engine->program);
	if (engine->context != NULL)
		strlist_take(&argv, xprintf("--context=%s", engine->context));
	if (engine->namespace != NULL)
		strlist_take(&argv, xprintf("--namespace=%s", engine->namespace));
	strlist_extend(&argv, words);
	return process_spawn(&(struct process_options){ argv.items,
							engine->env.items,
							{ stdio[0], stdio[1], stdio[2] },
							.detach = true },
			     pid, err);
}

/* Returns the exit status. */
static int await_end(const struct call *call, pid_t pid, struct error *err)
{
	int timeout_ms = call->timeout_ms != 0 ? call->timeout_ms : CALL_TIMEOUT_MS;
	cleanup_close int pidfd = pidfd_open(pid, 0);
	int64_t began = clock_ms();

	while (fd_wait(pidfd, POLLIN, TICK_MS) == 0) {
		if (clock_left(began + timeout_ms) == 0) {
			kill(-pid, SIGKILL);
			process_wait(pid);
			return error_set(err, ETIMEDOUT, "%s did not finish within %d s",
					 path_last(call->engine->program), timeout_ms / 1000);
		}
		progress_report("%s: %d s", call->job, (int)((clock_ms() - began) / 1000));
	}
	return process_wait(pid);
}

int call_open_output(void)
{
	int fd = memfd_create("output", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (ftruncate(fd, MAX_OUTPUT) < 0 || fcntl(fd, F_ADD_SEALS, F_SEAL_GROW) < 0)
		close_fd(&fd);
	return fd;
}

void call_read_output(int fd, struct buffer *text)
{
	off_t written = lseek(fd, 0, SEEK_CUR);
	size_t size = written > 0 ? (size_t)written : 0;
	ssize_t got;

	buffer_clear(text);
	got = pread(fd, buffer_reserve(text, size), size, 0);
	buffer_commit(text, got > 0 ? (size_t)got : 0);
	while (text->size > 0 && text->data[text->size - 1] == '\n')
		text->data[--text->size] = '\0';
}

/* The reason comes last, after any warnings and progress. Docker gives it a line more. */
static char *reason_in(const struct buffer *said)
{
	cleanup_strlist struct strlist lines = { 0 };

	strlist_split(&lines, buffer_string(said), "\n");
	return lines.count > 1 ? xprintf("%s %s", lines.items[lines.count - 2],
					 lines.items[lines.count - 1])
			       : xstrdup(buffer_string(said));
}

int call_list(const struct call *call, const struct strlist *words, struct error *err)
{
	cleanup_close int output = call_open_output();
	cleanup_close int errors = call_open_output();
	cleanup_buffer struct buffer own = { 0 };
	struct buffer *said = call->said != NULL ? call->said : &own;
	const int stdio[] = { call->input > 0 ? call->input : -1, output, errors };
	cleanup_free char *reason = NULL;
	pid_t pid;
	int status = start(call->engine, words, stdio, &pid, err);

	if (status < 0 || (status = await_end(call, pid, err)) < 0)
		return status;
	call_read_output(errors, said);
	if (call->output != NULL)
		call_read_output(output, call->output);
	if (status == 0)
		return 0;
	if (said->size == 0)
		buffer_printf(said, "it ended with status %d", status);
	reason = reason_in(said);
	return error_set(err, EIO, "%s: %s", path_last(call->engine->program), reason);
}

static int call_with(const struct call *call, struct strlist *words, va_list more,
		     struct error *err)
{
	for (const char *word; (word = va_arg(more, const char *)) != NULL;)
		strlist_add(words, word);
	return call_list(call, words, err);
}

int call_words(const struct call *call, struct error *err, ...)
{
	cleanup_strlist struct strlist words = { 0 };
	va_list more;
	int result;

	va_start(more, err);
	result = call_with(call, &words, more, err);
	va_end(more);
	return result;
}

static void add_exec(const struct engine *engine, const char *object, struct strlist *words)
{
	strlist_split(words, "exec -i", " ");
	strlist_add(words, object);
	if (engine->kind == ENGINE_KUBERNETES)
		strlist_split(words, "--container=sandbox --", " ");
}

int call_inside(const struct call *call, const char *object, struct error *err, ...)
{
	cleanup_strlist struct strlist words = { 0 };
	va_list more;
	int result;

	add_exec(call->engine, object, &words);
	va_start(more, err);
	result = call_with(call, &words, more, err);
	va_end(more);
	return result;
}

int call_trunk(const struct sandbox *sandbox, int stream, int errors, pid_t *pid, struct error *err)
{
	cleanup_strlist struct strlist words = { 0 };
	cleanup_free char *object = call_object(sandbox);

	add_exec(&sandbox->engine, object, &words);
	strlist_split(&words, INIT_PROGRAM " " GUEST_TRUNK, " ");
	return start(&sandbox->engine, &words, (const int[]){ stream, stream, errors }, pid, err);
}
