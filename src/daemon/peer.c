#include "daemon/peer.h"

#include <signal.h>
#include <unistd.h>

#include "base/process.h"
#include "base/socket.h"
#include "config/log.h"

/* A sandboxed process shows its owner's uid, but can never be in our pid namespace. */
static int judge(int fd, pid_t *pid, struct error *err)
{
	static size_t own_depth;
	struct ucred peer;
	size_t depth;

	if (own_depth == 0)
		own_depth = process_namespace_depth(getpid());
	if (socket_peer(fd, &peer) < 0 || peer.uid != geteuid())
		return error_set(err, EPERM, "this daemon serves only uid %u", geteuid());
	depth = process_namespace_depth(peer.pid);
	if (depth == 0 && peer.pid != 0 && kill(peer.pid, 0) < 0)
		return error_set(err, ESRCH, "it has ended already");
	if (own_depth == 0 || (depth == 0 && peer.pid != 0))
		return error_set(err, EMFILE, "the daemon is out of descriptors");
	if (depth != own_depth)
		return error_remedy(
			err,
			error_set(err, EPERM,
				  "the daemon refuses processes inside a sandbox or container"),
			"run this on the host");
	*pid = peer.pid;
	return 0;
}

int peer_check(int fd, pid_t *pid, struct error *err)
{
	int result = judge(fd, pid, err);

	if (result < 0)
		log_line("refused a client: %s", err->message);
	return result;
}
