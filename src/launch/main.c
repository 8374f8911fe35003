/*
 * sbx-launch CONFIG_DIR STATE_DIR NAME: starts a sandbox unless it is running, and exits.
 *
 * It is a program of its own because the threaded daemon must never clone a sandbox: the child
 * would inherit its locks and secrets. A failure goes to stdout, a socket, as MESSAGE_FAILED.
 */
#include <fcntl.h>
#include <grp.h>
#include <linux/sched.h>
#include <net/if.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/process.h"
#include "base/socket.h"
#include "base/wire.h"
#include "config/dirs.h"
#include "launch/confine.h"
#include "launch/home.h"
#include "launch/mounts.h"
#include "sandbox/guard.h"
#include "sandbox/lifecycle.h"
#include "sandbox/protocol.h"

#define NAMESPACES                                                                                 \
	(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | \
	 CLONE_NEWCGROUP)

struct launch {
	struct sandbox sandbox;
	struct identity identity;
	struct plan plan;
	int listener;
};

static int set_up_network(const char *hostname, struct error *err)
{
	cleanup_close int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifreq loopback = { .ifr_name = "lo",
				  .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING };
	struct error ignored;

	if (fd < 0 || ioctl(fd, SIOCSIFFLAGS, &loopback) < 0 ||
	    sethostname(hostname, strlen(hostname)) < 0)
		return identity_explain(error_errno(err, "cannot set up the sandbox's network"),
					err);
	/* Lets servers inside take any port. Containers often have /proc/sys read-only. */
	file_write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0", &ignored);
	return 0;
}

/* Init inherits the listener and /dev/null, and no descriptor of the host's. */
static int exec_init(struct launch *launch, int *parent, struct error *err)
{
	char *argv[] = { "sbx-init", (char *)sandbox_workdir(&launch->sandbox), NULL };
	int null = open("/dev/null", O_RDWR);
	int listener = fcntl(launch->listener, F_DUPFD, INIT_LISTENER_FD + 1);

	*parent = fcntl(*parent, F_DUPFD, INIT_LISTENER_FD + 1);
	if (dup2(null, 0) < 0 || dup2(null, 1) < 0 || dup2(null, 2) < 0 ||
	    dup2(listener, INIT_LISTENER_FD) < 0 ||
	    close_range(INIT_LISTENER_FD + 1, ~0U, CLOSE_RANGE_CLOEXEC) < 0)
		return error_errno(err, "cannot prepare the sandbox's init");
	prctl(PR_SET_PDEATHSIG, 0);
	execve(INIT_PROGRAM, argv, launch->plan.env.items);
	return error_errno(err, "cannot run the sandbox's init");
}

/* Runs as pid 1 of the new namespaces, and returns only on failure. */
static int become_init(struct launch *launch, int *parent, struct error *err)
{
	char go;
	int result;

	if (read(*parent, &go, 1) != 1)
		_exit(1);
	setsid();
	umask(022);
	if ((result = mounts_open_sources(&launch->plan, err)) < 0)
		return result;
	if (setresgid(AGENT_ID, AGENT_ID, AGENT_ID) < 0 ||
	    setresuid(AGENT_ID, AGENT_ID, AGENT_ID) < 0)
		return identity_explain(error_errno(err, "cannot become the sandbox's user"), err);
	/* A launcher that is killed at its deadline takes a stuck child with it. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if ((result = set_up_network(launch->sandbox.name, err)) < 0 ||
	    (result = mounts_enter(&launch->plan, err)) < 0 ||
	    (result = confine(&launch->identity, err)) < 0)
		return result;
	return exec_init(launch, parent, err);
}

/* The child goes ahead only once it is on record, so no sandbox runs that `stop` cannot find. */
static int release_child(const struct launch *launch, pid_t child, struct wire *wire,
			 struct error *err)
{
	cleanup_message struct message failure = { 0 };
	int result;

	if ((result = identity_map(&launch->identity, child, AGENT_ID, AGENT_ID, err)) < 0 ||
	    (result = sandbox_mark_running(launch->sandbox.name, child, err)) < 0)
		return result;
	if (socket_send(wire->fd, "", 1, NULL, 0) < 0)
		return error_errno(err, "cannot start the sandbox's init");
	/* A successful execve() closes the child's end. */
	while ((result = wire_receive(wire, &failure)) == 0)
		fd_wait(wire->fd, POLLIN, -1);
	return result == 1 ? message_to_error(&failure, err) : 0;
}

static int clone_init(struct launch *launch, struct error *err)
{
	cleanup_wire struct wire wire = WIRE_CLOSED;
	int ends[2], result;
	pid_t child;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_errno(err, "cannot start the sandbox");
	wire_open(&wire, ends[0], INIT_MAX_REPLY);
	child = identity_clone(NAMESPACES, err);
	if (child == 0) {
		wire_close(&wire);
		result = become_init(launch, &ends[1], err);
		wire_post(ends[1], message_from_error(0, result, err));
		_exit(1);
	}
	close(ends[1]);
	if (child < 0)
		return child;
	result = release_child(launch, child, &wire, err);
	if (result < 0) {
		kill(child, SIGKILL);
		process_wait(child);
	}
	return result;
}

static int start(const char *name, struct launch *launch, struct error *err)
{
	cleanup_free char *dir = sandbox_path(name, "");
	cleanup_close int lock = sandbox_lock(name, err);
	int result;

	if (lock < 0 || sandbox_init_pid(name) != 0)
		return lock < 0 ? lock : 0;
	if ((result = sandbox_load(name, &launch->sandbox, err)) < 0 ||
	    (result = guard_workspaces(&launch->sandbox, err)) < 0 ||
	    (result = home_prepare(name, &launch->identity, err)) < 0)
		return result;
	plan_sandbox(&launch->sandbox, &launch->plan);
	if (launch->identity.from_root) {
		if (setgroups(0, NULL) < 0)
			return identity_explain(error_errno(err, "cannot drop root's groups"), err);
		if ((result = mounts_open_workspaces(&launch->plan, &launch->identity, err)) < 0)
			return result;
	}
	launch->listener = socket_listen(dir, INIT_SOCKET);
	if (launch->listener < 0)
		return error_errno(err, "cannot make a socket in %s", dir);
	return clone_init(launch, err);
}

int main(int argc, char **argv)
{
	struct launch launch = { .identity = identity_of_sandboxes(), .listener = -1 };
	struct error err;
	int result;

	if (argc != 4) {
		fputs("sbx-launch is run by sbxd\n", stderr);
		return 2;
	}
	result = dirs_init(argv[1], argv[2], &err);
	if (result == 0)
		result = start(argv[3], &launch, &err);
	if (result < 0)
		wire_post(STDOUT_FILENO, message_from_error(0, result, &err));
	plan_free(&launch.plan);
	sandbox_free(&launch.sandbox);
	return result < 0;
}
