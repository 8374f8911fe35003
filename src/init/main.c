/*
 * sbx-init WORKSPACE: pid 1 of a sandbox. It starts processes and opens sockets for clients
 * outside, hands over their descriptors, and reaps orphans. Its environment is every session's.
 * In an engine's container or pod, it takes the arguments that sandbox/guest.h lists.
 */
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/path.h"
#include "base/process.h"
#include "base/socket.h"
#include "init/copy.h"
#include "init/guest.h"
#include "init/mcp.h"
#include "init/program.h"
#include "init/spawn.h"
#include "init/su.h"
#include "init/sudo.h"
#include "init/supervisor.h"
#include "sandbox/guest.h"
#include "sandbox/mcp.h"
#include "sandbox/protocol.h"

static bool stopping;

static void on_connection(struct source *source)
{
	int fd = socket_accept(source->fd);

	if (fd >= 0)
		client_start(fd);
}

static void on_signal(struct source *source)
{
	struct signalfd_siginfo info;

	/* Only a sender outside the sandbox shows as pid 0, and sigqueue() cannot forge SI_USER. */
	while (read(source->fd, &info, sizeof(info)) == sizeof(info))
		if (info.ssi_signo == SIGTERM && info.ssi_code == SI_USER && info.ssi_pid == 0)
			stopping = true;
	spawn_reap();
}

/* Gives programs a moment to save their work. When init exits, the kernel kills what is left. */
static void end_processes(void)
{
	int64_t deadline = clock_ms() + INIT_STOP_GRACE_MS;

	kill(-1, SIGTERM);
	kill(-1, SIGHUP);
	kill(-1, SIGCONT);
	while (spawn_reap() && clock_left(deadline) > 0)
		loop_turn(clock_left(deadline));
}

int main(int argc, char **argv)
{
	struct source listener = { .fd = INIT_LISTENER_FD, .ready = on_connection };
	struct source signals = { .ready = on_signal };
	const char *name = argc > 0 ? path_last(argv[0]) : "";
	struct error err;
	sigset_t all;

	if (streq(name, path_last(INIT_SUDO)))
		return sudo_main(argc, argv);
	if (streq(name, "su") || streq(name, "runuser"))
		return su_main(argc, argv);
	if (argc > 0 && streq(argv[0], INIT_COPY))
		return copy_main(argc, argv);
	if (streq(name, path_last(MCP_PROGRAM)))
		return mcp_main(argc, argv);
	if (argc < 2 || getpid() != 1)
		return guest_main(argc, argv);
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	if (argc == 3 &&
	    (listener.fd = guest_boot(streq(argv[1], GUEST_DIRECT), argv[2], &err)) < 0) {
		error_print("error", &err);
		return 1;
	}
	/* Sessions share our uid. This keeps them from our memory and descriptors. */
	prctl(PR_SET_DUMPABLE, 0);
	prctl(PR_SET_NAME, "sbx-init");
	process_limit_files(ULONG_MAX);
	program_set_workspace(argv[argc - 1]);
	signals.fd = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC);
	if (signals.fd < 0)
		return 1;
	loop_init();
	loop_watch(&listener, EPOLLIN);
	loop_watch(&signals, EPOLLIN);
	if (argc == 2)
		supervisor_start(INIT_SECCOMP_FD);
	while (!stopping)
		loop_turn(-1);
	loop_close(&listener);
	end_processes();
	return 0;
}
