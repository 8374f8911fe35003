#include "init/spawn.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utlist.h>

#include "init/program.h"
#include "sandbox/protocol.h"

struct process {
	struct resource resource;
	pid_t pid;  /* 0 once reaped. */
	int master; /* -1 without a pty. */
	struct process *prev, *next;
};

static struct process *processes;

static void release_process(struct resource *resource)
{
	struct process *process = CONTAINER_OF(resource, struct process, resource);

	DL_DELETE(processes, process);
	close_fd(&process->master);
	free(process);
}

static void control_process(struct resource *resource, const struct message *request)
{
	struct process *process = CONTAINER_OF(resource, struct process, resource);
	int signal_number = (int)message_number(request, INIT_FIELD_SIGNAL);
	struct winsize window;

	if (request->type == INIT_HANG_UP)
		close_fd(&process->master);
	if (message_copy(request, INIT_FIELD_WINDOW, &window, sizeof(window)))
		ioctl(process->master, TIOCSWINSZ, &window);
	/* A child that has not yet made its own group still has every signal blocked. */
	if (signal_number != 0 && process->pid != 0 && kill(-process->pid, signal_number) < 0)
		kill(process->pid, signal_number);
}

static const struct resource_kind process_kind = { .release = release_process,
						   .request = control_process };

static void copy_keys(int terminal, const struct message *request)
{
	struct terminal_keys keys;
	struct termios modes;

	if (!message_copy(request, INIT_FIELD_TERMINAL_KEYS, &keys, sizeof(keys)) ||
	    tcgetattr(terminal, &modes) < 0)
		return;
	keys.control[VMIN] = modes.c_cc[VMIN];
	keys.control[VTIME] = modes.c_cc[VTIME];
	memcpy(modes.c_cc, keys.control, sizeof(modes.c_cc));
	modes.c_iflag = keys.utf8 ? modes.c_iflag | IUTF8 : modes.c_iflag & ~(tcflag_t)IUTF8;
	tcsetattr(terminal, TCSANOW, &modes);
}

/* Both of these put our ends in `started`, and the child's in `stdio`. */
static bool open_pty(const struct message *request, const struct winsize *window, int *master,
		     struct message *started, int stdio[3])
{
	int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;

	*master = open("/dev/ptmx", flags | O_NONBLOCK);
	/* By name, since gVisor has no TIOCGPTPEER. */
	if (*master < 0 || unlockpt(*master) < 0 || ptsname(*master) == NULL ||
	    ioctl(*master, TIOCSWINSZ, window) < 0 ||
	    (stdio[0] = open(ptsname(*master), flags)) < 0)
		return false;
	copy_keys(stdio[0], request);
	message_add_fd(started, fcntl(*master, F_DUPFD_CLOEXEC, 0));
	return started->fds[0] >= 0;
}

static bool open_pipes(struct message *started, int stdio[3])
{
	for (int fd = 0; fd < 3; fd++) {
		int ends[2];

		if (pipe2(ends, O_CLOEXEC) < 0)
			return false;
		stdio[fd] = ends[fd != STDIN_FILENO];
		message_add_fd(started, ends[fd == STDIN_FILENO]);
	}
	return true;
}

int spawn_start(struct client *client, const struct message *request, struct error *err)
{
	struct message started = { .type = INIT_STARTED, .id = request->id };
	cleanup_close int master = -1;
	int stdio[3] = { -1, -1, -1 };
	struct process *process;
	struct winsize window;
	bool pty = message_copy(request, INIT_FIELD_WINDOW, &window, sizeof(window));
	bool opened = pty ? open_pty(request, &window, &master, &started, stdio)
			  : open_pipes(&started, stdio);
	pid_t pid = opened ? fork() : -1;

	if (pid == 0)
		program_run(request, pty, stdio);
	for (int fd = 0; fd < 3; fd++)
		close_fd(&stdio[fd]);
	if (pid < 0) {
		message_free(&started);
		return error_errno(err, "cannot start a process in the sandbox");
	}
	process = xzalloc(sizeof(*process));
	process->pid = pid;
	process->master = take_fd(&master);
	DL_APPEND(processes, process);
	resource_add(&process->resource, &process_kind, client, request->id);
	client_send(client, started);
	return 0;
}

bool spawn_reap(void)
{
	struct process *process;
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
		struct message exited = { .type = INIT_EXITED };

		DL_SEARCH_SCALAR(processes, process, pid, pid);
		if (process == NULL)
			continue;
		process->pid = 0;
		exited.id = process->resource.id;
		message_add_number(&exited, INIT_FIELD_STATUS, (uint32_t)status);
		client_send(process->resource.client, exited);
	}
	return pid == 0;
}
