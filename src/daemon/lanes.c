#include "daemon/lanes.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utlist.h>

#include "base/file.h"
#include "base/socket.h"
#include "base/watch.h"
#include "config/dirs.h"
#include "config/log.h"
#include "config/ssh_render.h"
#include "daemon/peer.h"
#include "sandbox/record.h"
#include "server/server.h"

struct entrance {
	char sandbox[NAME_MAX_LENGTH + 1];
	int fd;
	struct watch *watch;
	struct entrance *prev, *next;
};

static uv_fs_event_t watcher;
static struct entrance *entrances;

static bool admit(const struct entrance *entrance)
{
	struct admission admission = { .fd = socket_accept(entrance->fd), .by_lane = true };
	struct error logged;
	pid_t pid;

	if (admission.fd < 0)
		return false;
	if (peer_check(admission.fd, &pid, &logged) < 0) {
		close(admission.fd);
		return true;
	}
	admission.client_pid = (uint32_t)pid;
	memcpy(admission.sandbox, entrance->sandbox, sizeof(admission.sandbox));
	server_admit(&admission);
	return true;
}

static void on_connection(void *entrance)
{
	admit(entrance);
}

static void close_entrance(struct entrance *entrance)
{
	cleanup_free char *path = sandbox_path(entrance->sandbox, SSH_LANE_SOCKET);

	unlink(path);
	shutdown(entrance->fd, SHUT_RD);
	while (admit(entrance))
		continue;
	watch_close(&entrance->watch);
	close_fd(&entrance->fd);
	DL_DELETE(entrances, entrance);
	free(entrance);
}

static int compare_name(const struct entrance *entrance, const char *name)
{
	return strcmp(entrance->sandbox, name);
}

/* A directory has come, gone, or been replaced by another of its name. */
static void refresh(const char *name)
{
	cleanup_free char *dir = sandbox_path(name, "");
	cleanup_free char *path = sandbox_path(name, SSH_LANE_SOCKET);
	struct entrance *entrance;

	DL_SEARCH(entrances, entrance, name, compare_name);
	if (entrance != NULL && access(path, F_OK) == 0)
		return;
	if (entrance != NULL)
		close_entrance(entrance);
	entrance = xzalloc(sizeof(*entrance));
	snprintf(entrance->sandbox, sizeof(entrance->sandbox), "%s", name);
	DL_APPEND(entrances, entrance);
	entrance->fd = socket_listen(dir, SSH_LANE_SOCKET);
	entrance->watch = watch_new(watcher.loop, entrance->fd, on_connection, entrance);
	if (entrance->watch != NULL) {
		watch_set(entrance->watch, UV_READABLE);
		return;
	}
	if (errno != ENOENT)
		log_line("%s: no fast lane, as its socket failed: %s", name, strerror(errno));
	close_entrance(entrance);
}

static void on_change(uv_fs_event_t *handle, const char *name, int events, int status)
{
	struct error ignored;

	(void)handle;
	if (status == 0 && (events & UV_RENAME) != 0 && name != NULL &&
	    name_check(name, &ignored) == 0)
		refresh(name);
}

void lanes_start(uv_loop_t *loop)
{
	cleanup_free char *dir = state_path("sandboxes");
	cleanup_strlist struct strlist names = { 0 };
	struct error err;
	int result;

	uv_fs_event_init(loop, &watcher);
	if (file_make_dirs(dir, &err) < 0)
		log_error(&err);
	if ((result = uv_fs_event_start(&watcher, on_change, dir, 0)) < 0)
		log_line("cannot watch %s: %s; new sandboxes get a fast lane at sbx daemon restart",
			 dir, uv_strerror(result));
	if (dirs_list_sandboxes(&names, &err) < 0)
		log_error(&err);
	strlist_foreach(name, &names)
		refresh(*name);
}

void lanes_stop(void)
{
	uv_close((uv_handle_t *)&watcher, NULL);
	while (entrances != NULL)
		close_entrance(entrances);
}
