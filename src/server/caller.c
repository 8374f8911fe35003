#include "server/caller.h"

#include <limits.h>
#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "sandbox/bridge.h"

#define FLAGS_WITH_VALUE "bceilmopwBDEFIJLOPQRSW"
#define MAX_PROC_FILE (4 * MIB)

static const struct {
	const char *flag, *keyword;
} ignored[] = {
	{ "-f", "ForkAfterAuthentication" },
	{ "-g", "GatewayPorts" },
	{ "-N", "SessionType" },
	{ "-w", "Tunnel" },
	{ "-O", NULL },
	{ NULL, "LocalCommand" },
};

/* Whether the value of -o is that keyword, with anything but what turns it off. */
static bool turns_on(const char *option, const char *keyword)
{
	size_t length = strcspn(option, "= \t");
	const char *value = option + length + strspn(option + length, "= \t");

	return keyword != NULL && length == strlen(keyword) &&
	       strncasecmp(option, keyword, length) == 0 && strcasecmp(value, "no") != 0 &&
	       strcasecmp(value, "default") != 0 && strcasecmp(value, "subsystem") != 0;
}

static const char *find_ignored(char flag, const char *value)
{
	for (size_t i = 0; i < ARRAY_SIZE(ignored); i++) {
		if (ignored[i].flag != NULL && ignored[i].flag[1] == flag)
			return ignored[i].flag;
		if (flag == 'o' && turns_on(value, ignored[i].keyword))
			return ignored[i].keyword;
	}
	return NULL;
}

/* ssh takes options before and after the host, up to the first word of the command. */
const char *caller_option_in(const char *command_line, size_t size)
{
	const char *end = command_line + size, *word = command_line, *found = NULL;
	int operands = 0;

	while ((word += strlen(word) + 1) < end && !streq(word, "--")) {
		if (word[0] != '-' && ++operands == 2)
			break;
		for (const char *flag = word + 1; word[0] == '-' && *flag != '\0'; flag++) {
			bool has_value = strchr(FLAGS_WITH_VALUE, *flag) != NULL;

			/* ssh never falls back from a -W, and itself drops most of the others. */
			if (*flag == 'W')
				return NULL;
			if (has_value)
				word = flag[1] == '\0' && flag + 2 < end ? flag + 2 : flag + 1;
			if (found == NULL)
				found = find_ignored(*flag, has_value ? word : "");
			if (has_value)
				break;
		}
	}
	return found;
}

static void read_proc(pid_t pid, const char *name, struct buffer *contents)
{
	cleanup_free char *path = xprintf("/proc/%d/%s", pid, name);
	struct error ignored_error;

	file_read(path, MAX_PROC_FILE, contents, &ignored_error);
}

const char *caller_ignored_option(pid_t pid)
{
	cleanup_buffer struct buffer command_line = { 0 };

	read_proc(pid, "cmdline", &command_line);
	return caller_option_in(buffer_string(&command_line), command_line.size);
}

bool caller_shares_network(pid_t pid)
{
	cleanup_free char *path = xprintf("/proc/%d/ns/net", pid);
	struct stat theirs, ours;

	return stat(path, &theirs) == 0 && stat("/proc/self/ns/net", &ours) == 0 &&
	       theirs.st_ino == ours.st_ino;
}

bool caller_has_new_agent(pid_t pid, const char *sandbox)
{
	cleanup_free char *path = sandbox_path(sandbox, BRIDGE_AGENT_FILE);
	cleanup_buffer struct buffer lent = { 0 };
	cleanup_buffer struct buffer variables = { 0 };
	struct error ignored_error;

	if (file_read(path, PATH_MAX, &lent, &ignored_error) < 0)
		return false;
	read_proc(pid, "environ", &variables);
	for (size_t at = 0; at < variables.size; at += strlen(variables.data + at) + 1) {
		const char *agent = text_after(variables.data + at, "SSH_AUTH_SOCK=");

		if (agent != NULL)
			return agent[0] == '/' && !streq(agent, buffer_string(&lent));
	}
	return false;
}

bool caller_may_read(int status_fd, dev_t terminal)
{
	struct process_status status;

	if (!process_read_status(status_fd, &status) || strchr("TZX", status.state) != NULL)
		return false;
	return status.terminal != terminal || status.group == status.foreground_group;
}
