/*
 * sbx-launch NAME: starts a sandbox, or the lost warden of one that runs, and exits.
 * sbx-launch NAME ro|rw SOURCE TARGET, or NAME umount TARGET: changes a running one's mounts.
 * sbx-launch --stop|--reset|--remove NAME: does an engine's part of these.
 * sbx-launch --git …: runs git in a throw-away sandbox.
 *
 * It is a program of its own because the threaded daemon must never clone a sandbox: the child
 * would inherit its locks and secrets. It is also the one program that needs user namespaces.
 */
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/helper.h"
#include "base/progress.h"
#include "config/invocation.h"
#include "config/log.h"
#include "engine/vet.h"
#include "launch/base.h"
#include "launch/contain.h"
#include "launch/engines.h"
#include "launch/enter.h"
#include "launch/home.h"
#include "launch/jail.h"
#include "launch/live.h"
#include "launch/startup.h"
#include "launch/warden.h"
#include "launch/workspaces.h"
#include "sandbox/bridge.h"
#include "sandbox/guard.h"
#include "sandbox/lifecycle.h"

static int launch(const struct layout *layout, struct error *err)
{
	const struct sandbox *sandbox = layout->sandbox;
	cleanup_guarded struct guarded guarded = { 0 };
	struct plan plan = { 0 };
	bool is_ours = sandbox->engine.kind == ENGINE_NONE;
	int result = is_ours ? home_prepare(layout, err) : 0;

	if (result == 0 && (result = layout_plan(layout, &plan, err)) == 0) {
		guarded_find(sandbox, &guarded);
		workspaces_plan_pins(sandbox, &guarded, &plan);
		result = workspaces_plan_masks(sandbox, &plan, err);
	}
	if (result == 0)
		result = is_ours ? enter_sandbox(sandbox, &plan, err)
				 : contain_start(layout, &plan, err);
	if (result == 0)
		result = warden_start(sandbox->name, &guarded, SANDBOX_WARDEN_WAIT_MS, err);
	plan_free(&plan);
	return result;
}

static int launch_own(const struct sandbox *sandbox, const struct settings *settings,
		      struct error *err)
{
	cleanup_template struct template_info image = { 0 };
	cleanup_free char *base = NULL;
	cleanup_close int base_lease = -1;
	int result;

	if ((result = sandbox_begin_start(sandbox->name, err)) < 0)
		return result;
	if (sandbox->template_id != NULL &&
	    (result = template_load(sandbox->template_id, &image, err)) < 0)
		return result;
	if ((sandbox->template_id == NULL || image.over_host) &&
	    (base_lease = base_acquire(&base, err)) < 0)
		return base_lease;
	return launch(&(struct layout){ sandbox, settings,
					sandbox->template_id != NULL ? &image : NULL, base },
		      err);
}

static int start(const char *name, struct error *err)
{
	cleanup_close int lock = sandbox_lock(name, err);
	cleanup_sandbox struct sandbox sandbox = { 0 };
	cleanup_settings struct settings settings = { 0 };
	bool was_running = false;
	int result;

	if (lock < 0)
		return lock;
	if (sandbox_init_pid(name) != 0 && !sandbox_is_starting(name))
		return warden_revive(name, err);
	/* Init may have ended by itself, or an earlier launcher before its work was done. */
	if ((result = sandbox_halt(name, err)) < 0)
		return result;
	if (settings_load(&settings, err) < 0)
		log_error(err);
	if ((result = sandbox_load(name, &sandbox, err)) < 0 ||
	    (result = guard_mounts(sandbox.workspaces, sandbox.workspace_count, err)) < 0 ||
	    (sandbox.engine.kind != ENGINE_NONE && (result = vet_engine(&sandbox, err)) < 0))
		return result;
	if (sandbox.engine.kind == ENGINE_NONE)
		result = launch_own(&sandbox, &settings, err);
	else if (sandbox.engine.kind == ENGINE_KUBERNETES)
		result = engines_start_pod(&sandbox, &settings, &was_running, err);
	else
		result = launch(&(struct layout){ &sandbox, &settings,
						  &(struct template_info){
							  .env = sandbox.engine.image_env } },
				err);
	if (result < 0) {
		if (sandbox_is_starting(name))
			sandbox_halt(name, &(struct error){ 0 });
		return result;
	}
	bridge_start_all(&sandbox);
	if (!was_running)
		startup_run(&sandbox);
	sandbox_end_start(name);
	return 0;
}

static void give_up(const struct error *err)
{
	_exit(helper_finish(-EMFILE, err));
}

int main(int argc, char **argv)
{
	struct error err;
	int result = invocation_accept(&argc, &argv, &err);

	umask(022);
	if (result == 0 && argc > 0 && streq(argv[0], "--git"))
		return jail_run(argv + 1);
	if (argc < 1 || argc > 4) {
		fputs("sbx-launch is run by sbxd\n", stderr);
		return 2;
	}
	progress_set_sink(PROGRESS_PARENT);
	error_on_no_descriptors(give_up);
	if (result < 0 || argc == 1)
		return helper_finish(result < 0 ? result : start(argv[0], &err), &err);
	if (argc == 2)
		return helper_finish(engines_release(argv[1], argv[0], &err), &err);
	result = argc == 3
			 ? live_unmount(argv[0], argv[2], &err)
			 : live_mount(argv[0],
				      &(struct workspace){ argv[2], argv[3], streq(argv[1], "ro") },
				      &err);
	/* Not exit(): whatever it ran would now find the sandbox's files in place of the host's. */
	_exit(helper_finish(result, &err));
}
