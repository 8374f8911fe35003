#include "init/guest.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/address.h"
#include "base/file.h"
#include "base/helper.h"
#include "base/pack.h"
#include "base/path.h"
#include "base/socket.h"
#include "base/tree.h"
#include "sandbox/egress.h"
#include "sandbox/furnish.h"
#include "sandbox/guest.h"
#include "sandbox/landlock.h"
#include "sandbox/record.h"
#include "trunk/far.h"

#define BOOT_TIMEOUT_MS 60000
#define CALL_TIMEOUT_MS 2000

/* Nothing of the engine's stays, since it may have added the host's proxy and its password. */
static int load_environment(struct error *err)
{
	static struct buffer text;
	int result = file_read(GUEST_DIR "/" GUEST_ENVIRONMENT, 16 * MIB, &text, err);
	const char *shell;

	clearenv();
	for (size_t at = 0; at < text.size; at += strlen(text.data + at) + 1)
		putenv(text.data + at);
	shell = getenv("SHELL");
	if (shell == NULL || access(shell, X_OK) < 0)
		setenv("SHELL", access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh", 1);
	return result;
}

static int restrict_writes(struct error *err)
{
	cleanup_buffer struct buffer packed = { 0 };
	cleanup_strlist struct strlist workspaces = { 0 };
	int result = file_read(GUEST_DIR "/" GUEST_WRITABLE, 64 * MIB, &packed, err);

	if (result < 0)
		return result == -ENOENT ? 0 : result;
	strlist_unpack(&workspaces, &packed);
	return landlock_restrict(&workspaces, err);
}

static int load_filter(struct error *err)
{
	cleanup_buffer struct buffer code = { 0 };
	int result = file_read(GUEST_DIR "/" GUEST_FILTER, 64 * KIB, &code, err);
	struct sock_fprog filter = { (unsigned short)(code.size / sizeof(struct sock_filter)),
				     (struct sock_filter *)(void *)code.data };

	if (result == 0 && (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
			    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) < 0))
		return error_errno(err, "cannot install the sandbox's seccomp filter");
	return result;
}

/* An engine follows a link that the agent left, and so could put a mask in the wrong place. */
static int check_mount_points(struct error *err)
{
	cleanup_buffer struct buffer points = { 0 };
	int result = file_read_optional(GUEST_DIR "/" GUEST_MOUNTS, 64 * MIB, &points, err);

	for (size_t at = 0; at < points.size; at += strlen(points.data + at) + 1) {
		cleanup_free char *real = path_resolve(points.data + at);

		if (!streq(real, points.data + at))
			return error_remedy(
				err,
				error_set(err, ELOOP,
					  "cannot mount %s: a symbolic link in the sandbox is in "
					  "the way",
					  points.data + at),
				"unless the image has that link, sbx reset-root removes it");
	}
	return result;
}

static int copy_into_home(const char *dir, struct error *err)
{
	cleanup_strlist struct strlist names = { 0 };
	cleanup_close int from = open(dir, O_PATH | O_CLOEXEC);
	cleanup_close int home = open(SANDBOX_HOME, O_PATH | O_CLOEXEC);
	int result = file_list(dir, &names, err);

	/* One by one, since a volume's top is not ours to change. */
	strlist_foreach(name, &names)
		result = result < 0 ? result : pack_copy(from, *name, NULL, NULL, home, *name, err);
	return result;
}

static int prepare(const char *workspace, struct error *err)
{
	cleanup_close int made = -1;
	struct error ignored;
	int result;

	umask(022);
	if ((result = check_mount_points(err)) < 0 || (result = load_environment(err)) < 0 ||
	    (geteuid() == 0 && (result = furnish_container(err)) < 0))
		return result;
	if (access(GUEST_DIR "/" GUEST_FIRST_HOME, F_OK) == 0) {
		copy_into_home("/etc/skel", &ignored);
		if ((result = copy_into_home(GUEST_DIR "/" GUEST_FIRST_HOME, err)) < 0)
			return result;
	}
	made = tree_make_following(TREE_OWN_ROOT, workspace);
	return (result = restrict_writes(err)) < 0 ? result : load_filter(err);
}

static int boot_direct(const char *workspace, struct error *err)
{
	cleanup_wire struct wire launcher = WIRE_CLOSED;
	cleanup_message struct message mounted = { 0 };
	cleanup_message struct message sockets = { .type = MESSAGE_DONE };
	cleanup_message struct message reply = { 0 };
	int result;

	wire_open(&launcher, socket_connect(GUEST_DIR, GUEST_BOOT_SOCKET), HELPER_MAX_MESSAGE);
	if (launcher.fd < 0)
		return error_errno(err, "only sbx can start this container");
	if (wire_wait(&launcher, &mounted, BOOT_TIMEOUT_MS) < 0)
		return error_set(err, EIO, "the launcher gave up");
	if ((result = prepare(workspace, err)) == 0 && !egress_listen(&sockets))
		result = error_errno(err, "cannot set up the sandbox's network");
	if (result < 0) {
		wire_post(launcher.fd, message_from_error(0, result, err));
		return result;
	}
	if (wire_call(&launcher, &sockets, &reply, BOOT_TIMEOUT_MS) < 0 || reply.fd_count != 1)
		return error_set(err, EIO, "the launcher gave up");
	return message_take_fd(&reply, 0);
}

int guest_boot(bool is_direct, const char *workspace, struct error *err)
{
	int result;

	if (is_direct)
		return boot_direct(workspace, err);
	if ((result = prepare(workspace, err)) < 0)
		return result;
	result = socket_listen(GUEST_DIR, GUEST_SOCKET);
	return result < 0 ? error_errno(err, "cannot listen in " GUEST_DIR) : result;
}

static int unpack_parcel(struct error *err)
{
	int result;

	umask(022);
	result = unpack(STDIN_FILENO, AT_FDCWD, GUEST_DIR, err);
	return result < 0 ? result : file_write(GUEST_DIR "/" GUEST_READY, "", err);
}

static int call(const char *address, struct error *err)
{
	cleanup_close int fd = address_dial(address, GUEST_PROBE_PORT, CALL_TIMEOUT_MS);
	int code = fd < 0 ? errno : 0;

	/* Only what a policy can cause counts as shut. */
	if (code != 0 && code != ETIMEDOUT && code != ECONNREFUSED && code != ENETUNREACH &&
	    code != EHOSTUNREACH && code != EPERM && code != EACCES)
		return error_set(err, code, "cannot try %s: %s", address, strerror(code));
	fputs(code == 0 ? GUEST_OPEN : GUEST_SHUT, stdout);
	return 0;
}

/* The kernel completes connections by itself, so the child only has to keep the socket open. */
static int answer(struct error *err)
{
	cleanup_close int fd = address_listen("::", GUEST_PROBE_PORT);
	cleanup_close int fd4 = address_listen("0.0.0.0", GUEST_PROBE_PORT);
	pid_t child = fd >= 0 || fd4 >= 0 ? fork() : -1;

	if (child != 0)
		return child < 0 ? error_errno(err, "cannot listen") : 0;
	setsid();
	close_range(STDIN_FILENO, STDERR_FILENO, 0);
	for (;;)
		pause();
}

int guest_main(int argc, char **argv)
{
	struct error err;
	int result = error_set(&err, EINVAL, "sbx-init is run by sbx-launch");

	if (argc == 2 && streq(argv[1], GUEST_TRUNK))
		result = far_serve(&err);
	else if (argc == 2 && streq(argv[1], GUEST_UNPACK))
		result = unpack_parcel(&err);
	else if (argc == 2 && streq(argv[1], GUEST_ANSWER))
		result = answer(&err);
	else if (argc == 3 && streq(argv[1], GUEST_CALL))
		result = call(argv[2], &err);
	if (result < 0)
		fprintf(stderr, "%s\n", err.message);
	return result < 0 ? 2 : 0;
}
