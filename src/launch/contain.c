#include "launch/contain.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utlist.h>

#include "base/file.h"
#include "base/helper.h"
#include "base/socket.h"
#include "base/tree.h"
#include "config/log.h"
#include "launch/binds.h"
#include "launch/carry.h"
#include "launch/live.h"
#include "launch/network.h"
#include "launch/parcel.h"
#include "sandbox/furnish.h"
#include "sandbox/guest.h"
#include "sandbox/lifecycle.h"
#include "sandbox/owner.h"
#include "sandbox/protocol.h"

#define BOOT_TIMEOUT_MS 8000

/* What the container was started with. The warden is forked from us, and so inherits it. */
static struct bind *binds;

/* Joins the init's user namespace too, unless that is ours. Returns false if we may not. */
static bool enter(pid_t init, int namespace)
{
	cleanup_close int pidfd = pidfd_open(init, 0);

	return setns(pidfd, CLONE_NEWUSER | namespace) == 0 || setns(pidfd, namespace) == 0;
}

static void redirect_traffic(pid_t init, struct message *sockets)
{
	pid_t child = fork();

	if (child == 0)
		_exit(enter(init, CLONE_NEWNET) && network_redirect(sockets->fds[1]) ? 0 : errno);
	if (child < 0 || (errno = process_wait(child)) != 0)
		network_note_proxy_only(sockets, strerror(errno));
}

/* In a child, which is left in the container's namespaces. */
static int mount_inside(const struct sandbox *sandbox, pid_t init, struct plan *inside,
			struct error *err)
{
	struct error *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
				    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t child = shared != MAP_FAILED ? fork() : -1;
	int code;

	if (child < 0)
		return error_errno(err, "cannot enter the container");
	if (child == 0) {
		error_set(shared, EIO, "cannot mount the workspaces in the container");
		_exit(-live_apply(sandbox, init, inside, shared));
	}
	if ((code = process_wait(child)) != 0)
		*err = *shared;
	munmap(shared, sizeof(*shared));
	return -code;
}

static int refuse_silence(struct error *err)
{
	return error_remedy(
		err, error_set(err, EIO, "the container's init did not answer"),
		"the engine must run on this machine, and the image be for its processor; "
		"if the engine's own runtime is gVisor or Kata, name that with --runtime");
}

/* Init gets its listener only once it is on record. Until then nothing else runs inside. */
static int greet_init(const struct sandbox *sandbox, int boot, struct plan *inside,
		      struct error *err)
{
	cleanup_free char *dir = sandbox_path(sandbox->name, "");
	cleanup_message struct message mounted = { .type = MESSAGE_DONE };
	cleanup_message struct message sockets = { 0 };
	cleanup_message struct message go = { .type = MESSAGE_DONE };
	cleanup_wire struct wire init = WIRE_CLOSED;
	struct ucred peer;
	int result;

	fd_wait(boot, POLLIN, BOOT_TIMEOUT_MS);
	wire_open(&init, socket_accept(boot), HELPER_MAX_MESSAGE);
	if (socket_peer(init.fd, &peer) < 0 || peer.pid == 0)
		return refuse_silence(err);
	if (inside->steps != NULL && (result = mount_inside(sandbox, peer.pid, inside, err)) < 0)
		return result;
	if (wire_call(&init, &mounted, &sockets, BOOT_TIMEOUT_MS) < 0 ||
	    (sockets.type != MESSAGE_FAILED && sockets.fd_count != 2))
		return refuse_silence(err);
	if (sockets.type == MESSAGE_FAILED)
		return message_to_error(&sockets, err);
	if ((result = binds_verify(binds, peer.pid, err)) < 0)
		return result;
	redirect_traffic(peer.pid, &sockets);
	message_add_fd(&go, socket_listen(dir, INIT_SOCKET));
	if (go.fds[0] < 0)
		return error_errno(err, "cannot make a socket in %s", dir);
	if ((result = sandbox_mark_running(sandbox->name, peer.pid, err)) < 0 ||
	    (result = network_serve(sandbox->name, peer.pid, &sockets, err)) < 0)
		return result;
	return wire_send(&init, &go) < 0 ? error_set(err, EIO, "the container's init ended") : 0;
}

static int start_direct(const struct container *container, const char *parcel, struct plan *inside,
			struct error *err)
{
	cleanup_free char *path = xprintf("%s/" GUEST_BOOT_SOCKET, parcel);
	cleanup_close int boot = socket_listen(parcel, GUEST_BOOT_SOCKET);
	int result;

	if (boot < 0 || chmod(path, 0666) < 0)
		return error_errno(err, "cannot make a socket in %s", parcel);
	if ((result = container_start(container->sandbox, err)) == 0)
		result = greet_init(container->sandbox, boot, inside, err);
	unlink(path);
	return result;
}

/* Whoever owns the workspace's files on the host, so that new ones are theirs too. */
static void choose_user(const struct plan *plan, struct container *container)
{
	const struct sandbox *sandbox = container->sandbox;
	struct stat status = { .st_uid = geteuid(), .st_gid = getegid() };

	for (const struct step *step = plan->steps; step != NULL; step = step->next)
		if (geteuid() == 0 && step->kind == STEP_BIND && sandbox->workspace_count > 0 &&
		    streq(step->target, sandbox->workspaces[0].target))
			stat(step->source, &status);
	if (sandbox->engine.maps_owner)
		status.st_uid = status.st_gid = owner_of_sandboxes().uid;
	container->host_uid = status.st_uid;
	container->uid = container_has_userns(&sandbox->engine) ? 0 : status.st_uid;
	container->gid = container_has_userns(&sandbox->engine) ? 0 : status.st_gid;
}

/* A plan ends with its workspaces, and then what guards and hides their files. */
static void take_workspaces(struct plan *plan, struct plan *inside)
{
	struct step *step, *next;

	DL_FOREACH_SAFE(plan->steps, step, next) {
		if (inside->steps == NULL && !(step->flags & STEP_MAP_OWNER))
			continue;
		DL_DELETE(plan->steps, step);
		DL_APPEND(inside->steps, step);
	}
}

static int list_writable(const struct sandbox *sandbox, const struct plan *plan, struct error *err)
{
	cleanup_strlist struct strlist writable = { 0 };
	cleanup_buffer struct buffer text = { 0 };
	cleanup_free char *path = NULL;

	plan_list_workspaces(sandbox, plan, &writable);
	strlist_pack(&writable, &text);
	path = parcel_add(sandbox->name, "/" GUEST_WRITABLE, text.data, text.size, err);
	return path != NULL ? 0 : -EIO;
}

/* Init does this itself if it is the container's root, and so can. */
static void plan_accounts(const struct container *container, struct plan *plan)
{
	cleanup_strlist struct strlist files = { 0 };

	if (container->uid != 0)
		furnish_outside(container->uid, container->gid, &files);
	for (size_t i = 0; i < files.count; i += 2)
		plan_add(plan, STEP_FILE, files.items[i + 1], files.items[i], 0);
}

static int hand_over(const struct container *container, const char *parcel, const char *home,
		     struct error *err)
{
	struct stat status;
	int result;

	if (geteuid() != 0 || container->host_uid == 0)
		return 0;
	if ((result = tree_give(parcel, container->host_uid, err)) < 0)
		return result;
	return stat(home, &status) == 0 && status.st_uid == container->host_uid
		       ? 0
		       : tree_give(home, container->host_uid, err);
}

static int start(const struct layout *layout, struct plan *plan, struct plan *inside,
		 struct error *err)
{
	const struct sandbox *sandbox = layout->sandbox;
	cleanup_free char *parcel = sandbox_path(sandbox->name, PARCEL_DIR);
	cleanup_free char *home = sandbox_path(sandbox->name, "home");
	struct container container = { sandbox };
	struct error ignored;
	int result;

	choose_user(plan, &container);
	if (container_can_enter(&sandbox->engine))
		take_workspaces(plan, inside);
	plan_accounts(&container, plan);
	mkdir(home, 0755);
	if ((result = container_settle(sandbox, err)) < 0 ||
	    (result = parcel_make(layout, plan, err)) < 0 ||
	    (sandbox->strict && (result = list_writable(sandbox, inside, err)) < 0) ||
	    (result = binds_from_plan(sandbox->name, plan, &binds, err)) < 0 ||
	    (result = hand_over(&container, parcel, home, err)) < 0)
		return result;
	container.binds = binds;
	if ((result = container_prepare(&container, err)) < 0)
		return result;
	if (container_is_direct(&sandbox->engine))
		result = start_direct(&container, parcel, inside, err);
	else if ((result = container_start(sandbox, err)) == 0)
		result = carry_start(sandbox, err);
	if (result < 0)
		container_stop(sandbox, &ignored);
	return result < 0 ? result : parcel_mark_delivered(sandbox->name, err);
}

int contain_start(const struct layout *layout, struct plan *plan, struct error *err)
{
	struct plan inside = { 0 };
	int result = start(layout, plan, &inside, err);

	plan_free(&inside);
	return result;
}

int contain_check_pins(const struct sandbox *sandbox, const struct plan *plan, struct error *err)
{
	pid_t init = sandbox_init_pid(sandbox->name);
	const struct step *pin = plan->steps;

	if (init == 0)
		return 0;
	while (pin != NULL && binds_keep(binds, pin))
		pin = pin->next;
	if (pin == NULL)
		return 0;
	log_line("%s: stopping, since the host replaced %s, which only a new start can guard",
		 sandbox->name, pin->target);
	if (!container_is_direct(&sandbox->engine))
		return container_stop(sandbox, err);
	return kill(init, SIGKILL) < 0 ? error_errno(err, "cannot stop '%s'", sandbox->name) : 0;
}
