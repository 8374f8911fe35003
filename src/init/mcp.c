#include "init/mcp.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/relay.h"
#include "base/socket.h"
#include "sandbox/mcp.h"

static bool is_accepted(int fd, const char *name)
{
	cleanup_buffer struct buffer reason = { 0 };
	char byte = '\0';

	dprintf(fd, "%s\n", name);
	while (fd_wait(fd, POLLIN, -1) != 0 && read(fd, &byte, 1) == 1 && byte != '\n')
		buffer_add(&reason, &byte, 1);
	if (byte == '\n' && reason.size == 0)
		return true;
	fprintf(stderr, "sbx-mcp: %s\n", reason.size > 0 ? reason.data : "the host did not answer");
	return false;
}

int mcp_main(int argc, char **argv)
{
	cleanup_free char *dir = path_parent(MCP_SOCKET);
	cleanup_close int fd = -1;
	pid_t sender;

	if (argc != 2 || argv[1][0] == '-') {
		fputs("usage: sbx-mcp NAME\n", stderr);
		return 2;
	}
	if ((fd = socket_connect(dir, path_last(MCP_SOCKET))) < 0) {
		fputs("sbx-mcp: this sandbox has no MCP server on the host; see sbx env\n", stderr);
		return 1;
	}
	signal(SIGPIPE, SIG_IGN);
	if (!is_accepted(fd, argv[1]) || (sender = fork()) < 0)
		return 1;
	if (sender > 0) {
		relay_run(&(struct relay){ fd, STDOUT_FILENO, -1 });
		return 0;
	}
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	relay_run(&(struct relay){ STDIN_FILENO, fd, -1 });
	return shutdown(fd, SHUT_WR) < 0;
}
