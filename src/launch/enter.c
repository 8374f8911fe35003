#include "launch/enter.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/helper.h"
#include "base/socket.h"
#include "launch/confine.h"
#include "launch/layout.h"
#include "launch/mounts.h"
#include "launch/network.h"
#include "launch/userns.h"
#include "sandbox/cgroup.h"
#include "sandbox/lifecycle.h"
#include "sandbox/protocol.h"

/* The cgroup namespace follows, once the child is in its group. */
#define NAMESPACES                                                                                 \
	(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS)
#define FIRST_SPARE_FD (INIT_SECCOMP_FD + 1)

struct child {
	const struct sandbox *sandbox;
	struct plan *plan;
	struct owner owner;
	int listener;
	int parent;
	int seccomp;
};

/* Only now can we see which shells the sandbox has, those that it installed itself included. */
static void choose_shell(struct plan *plan)
{
	if (access(plan_variable(plan, "SHELL"), X_OK) < 0)
		plan_set_variable(plan, "SHELL=%s",
				  access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh");
}

/* Init inherits its listeners, and otherwise only files that were opened inside the sandbox. */
static int exec_init(struct child *child, struct error *err)
{
	char *argv[] = { "sbx-init", child->sandbox->workdir, NULL };
	int null = open("/dev/null", O_RDWR);
	int base = open(LAYOUT_BASE_LOCK, O_RDONLY);
	int inherited[FIRST_SPARE_FD] = {
		null,
		null,
		null,
		[INIT_LISTENER_FD] = child->listener,
		[INIT_LOCK_FD] = base,
		[INIT_SECCOMP_FD] = child->seccomp,
	};
	sigset_t all;

	child->parent = fcntl(child->parent, F_DUPFD, FIRST_SPARE_FD);
	fcntl(base, F_OFD_SETLK, &(struct flock){ .l_type = F_RDLCK, .l_len = 1 });
	for (int fd = 0; fd < FIRST_SPARE_FD; fd++)
		inherited[fd] =
			fcntl(inherited[fd] >= 0 ? inherited[fd] : null, F_DUPFD, FIRST_SPARE_FD);
	for (int fd = 0; fd < FIRST_SPARE_FD; fd++)
		if (dup2(inherited[fd], fd) < 0)
			return error_errno(err, "cannot prepare the sandbox's init");
	if (close_range(FIRST_SPARE_FD, ~0U, CLOSE_RANGE_CLOEXEC) < 0)
		return error_errno(err, "cannot prepare the sandbox's init");
	/* A request to stop then waits for init, where pid 1 would otherwise drop it. */
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	prctl(PR_SET_PDEATHSIG, 0);
	execve(INIT_PROGRAM, argv, child->plan->env.items);
	return error_remedy(err, error_errno(err, "cannot run the sandbox's init"),
			    "run: sbx reset-root %s", child->sandbox->name);
}

/* Runs as pid 1 of the new namespaces, and returns only on failure. */
static int become_init(struct child *child, struct error *err)
{
	struct message sockets = { .type = MESSAGE_DONE };
	char go;
	int result;

	if (read(child->parent, &go, 1) != 1)
		_exit(1);
	setsid();
	if (unshare(CLONE_NEWCGROUP) < 0)
		return userns_explain(error_errno(err, "cannot use the sandbox's namespaces"), err);
	if ((result = mounts_open(child->plan, err)) < 0 || (result = userns_become_agent(err)) < 0)
		return result;
	/* A launcher that is killed at its deadline takes a stuck child with it. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if ((result = network_set_up(child->sandbox->name, &sockets, err)) < 0 ||
	    (result = mounts_enter(child->plan, err)) < 0 ||
	    (result = confine(child->sandbox, child->plan, &child->owner, &child->seccomp, err)) <
		    0)
		return result;
	choose_shell(child->plan);
	wire_post(child->parent, sockets);
	return exec_init(child, err);
}

/* The child goes ahead only once it is on record, so no sandbox runs that `stop` cannot find. */
static int release(const struct child *child, pid_t pid, struct wire *wire, struct error *err)
{
	cleanup_message struct message sockets = { 0 };
	cleanup_message struct message failure = { 0 };
	int result;

	if ((result = userns_map(&child->owner, pid, AGENT_ID, AGENT_ID, err)) < 0 ||
	    (result = cgroup_apply(child->sandbox, pid, err)) < 0 ||
	    (result = sandbox_mark_running(child->sandbox->name, pid, err)) < 0)
		return result;
	if (socket_send(wire->fd, "", 1, NULL, 0) < 0)
		return error_errno(err, "cannot start the sandbox's init");
	if (wire_wait(wire, &sockets, -1) < 0)
		return error_set(err, EIO, "the sandbox's init ended before it was set up");
	if (sockets.type == MESSAGE_FAILED)
		return message_to_error(&sockets, err);
	if ((result = network_serve(child->sandbox->name, pid, &sockets, err)) < 0)
		return result;
	/* A successful execve() closes the child's end. */
	return wire_wait(wire, &failure, -1) == 0 ? message_to_error(&failure, err) : 0;
}

int enter_sandbox(const struct sandbox *sandbox, struct plan *plan, struct error *err)
{
	cleanup_free char *dir = sandbox_path(sandbox->name, "");
	cleanup_close int listener = socket_listen(dir, INIT_SOCKET);
	struct child child = { sandbox, plan, owner_of_sandboxes(), listener };
	cleanup_wire struct wire wire = WIRE_CLOSED;
	int ends[2], result;
	pid_t pid;

	if (listener < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_errno(err, "cannot make a socket in %s", dir);
	wire_open(&wire, ends[0], HELPER_MAX_MESSAGE);
	child.parent = ends[1];
	result = mounts_prepare(sandbox->name, plan, &child.owner, err);
	pid = result < 0 ? result : userns_clone(NAMESPACES, err);
	if (pid == 0) {
		wire_close(&wire);
		result = become_init(&child, err);
		wire_post(child.parent, message_from_error(0, result, err));
		_exit(1);
	}
	close(ends[1]);
	if (pid < 0)
		return pid;
	result = release(&child, pid, &wire, err);
	if (result < 0) {
		kill(pid, SIGKILL);
		process_wait(pid);
		cgroup_remove(sandbox->name);
	}
	return result;
}
