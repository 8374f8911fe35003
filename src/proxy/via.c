#include "proxy/via.h"

#include <sys/socket.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/process.h"
#include "base/text.h"

/* How much a remote shell's start-up files may print ahead of the announcement. */
#define MAX_CHATTER (64 * KIB)

bool via_decode_keys(const char *hex, struct terminal_keys *keys)
{
	unsigned char *bytes = (unsigned char *)keys;

	if (hex == NULL || strlen(hex) != 2 * sizeof(*keys) || !text_only(hex, "0123456789abcdef"))
		return false;
	for (size_t i = 0; i < sizeof(*keys); i++)
		bytes[i] = (unsigned char)strtoul((char[]){ hex[2 * i], hex[2 * i + 1], '\0' },
						  NULL, 16);
	return true;
}

static char *remote_command(const struct proxy_target *target, const struct terminal_keys *keys)
{
	cleanup_free char *program =
		target->remote_sbx != NULL ? text_shell_word(target->remote_sbx) : NULL;
	struct buffer command = { 0 };

	/* A command's PATH usually lacks ~/.local/bin, where sbx installs itself. */
	buffer_add_string(&command,
			  program != NULL
				  ? program
				  : "sh -c 'PATH=$HOME/.local/bin:$PATH; exec sbx \"$@\"' sbx");
	buffer_add_string(&command, " ssh proxy --announce");
	for (size_t i = 0; keys != NULL && i < sizeof(*keys); i++)
		buffer_printf(&command, "%s%02x", i == 0 ? " --terminal-keys " : "",
			      ((const unsigned char *)keys)[i]);
	buffer_printf(&command, " -- %s.sbx", target->name);
	return buffer_take(&command);
}

/* A byte at a time, since what follows the line belongs to the client. */
static char *read_announcement(int stream)
{
	cleanup_buffer struct buffer line = { 0 };
	char byte;

	for (size_t total = 0; total < MAX_CHATTER && read(stream, &byte, 1) == 1; total++) {
		const char *key = text_after(buffer_string(&line), VIA_ANNOUNCEMENT);

		if (byte != '\n')
			buffer_add(&line, &byte, 1);
		else if (key != NULL)
			return xstrdup(key);
		else
			buffer_clear(&line);
	}
	return NULL;
}

int via_connect(const struct proxy_target *target, const struct terminal_keys *keys,
		char **host_key, struct error *err)
{
	cleanup_free char *command = remote_command(target, keys);
	char *argv[] = { "ssh",
			 "-T",
			 "-a",
			 "-x",
			 "-oClearAllForwardings=yes",
			 "-oRemoteCommand=none",
			 "--",
			 (char *)target->via,
			 command,
			 NULL };
	cleanup_close int stream = -1;
	int ends[2], result;
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_errno(err, "cannot reach %s", target->via);
	stream = ends[0];
	result = process_spawn(
		&(struct process_options){ .argv = argv,
					   .stdio = { ends[1], ends[1], STDERR_FILENO } },
		&pid, err);
	close(ends[1]);
	if (result < 0)
		return result;
	*host_key = read_announcement(stream);
	if (*host_key != NULL)
		return take_fd(&stream);
	close_fd(&stream);
	process_wait(pid);
	return error_remedy(err,
			    error_set(err, EHOSTUNREACH, "cannot reach sandbox '%s' through %s",
				      target->name, target->via),
			    "check that this works: ssh %s sbx ls", target->via);
}
