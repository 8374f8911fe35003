#include "daemon/reload.h"

#include "base/file.h"
#include "config/dirs.h"
#include "config/log.h"
#include "config/settings.h"
#include "config/ssh_setup.h"
#include "daemon/tcp.h"

static uv_fs_event_t watcher;

/* In libuv's thread pool, since it takes a lock and syncs a file. */
static void refresh_ssh_config(uv_work_t *work)
{
	struct error err;

	(void)work;
	if (ssh_setup_refresh(&err) < 0)
		log_error(&err);
}

static void free_work(uv_work_t *work, int status)
{
	(void)status;
	free(work);
}

static void apply(void)
{
	struct error err;

	if (tcp_apply_settings(&err) < 0)
		log_error(&err);
	uv_queue_work(watcher.loop, xzalloc(sizeof(uv_work_t)), refresh_ssh_config, free_work);
}

static void on_change(uv_fs_event_t *handle, const char *name, int events, int status)
{
	(void)handle;
	(void)events;
	if (status == 0 && name != NULL && streq(name, SETTINGS_FILE))
		apply();
}

void reload_start(uv_loop_t *loop)
{
	struct error err;
	int result;

	uv_fs_event_init(loop, &watcher);
	if (file_make_dirs(dirs_config(), &err) < 0)
		log_error(&err);
	result = uv_fs_event_start(&watcher, on_change, dirs_config(), 0);
	if (result < 0)
		log_line("cannot watch %s: %s; run sbx daemon restart after editing settings by "
			 "hand",
			 dirs_config(), uv_strerror(result));
	apply();
}

void reload_stop(void)
{
	if (!uv_is_closing((uv_handle_t *)&watcher))
		uv_close((uv_handle_t *)&watcher, NULL);
}
