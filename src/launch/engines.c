#include "launch/engines.h"

#include <unistd.h>

#include "engine/container.h"
#include "engine/pod.h"
#include "engine/vet.h"
#include "launch/carry.h"
#include "launch/parcel.h"

static int start_new_pod(const struct sandbox *sandbox, const struct settings *settings,
			 struct error *err)
{
	int timeout_ms = (int)settings_number(settings, SETTING_CLOUD_START_TIMEOUT) * 1000;
	cleanup_free char *parcel = sandbox_path(sandbox->name, PARCEL_DIR);
	cleanup_template struct template_info image = { 0 };
	struct layout layout = { sandbox, settings, &image };
	struct plan plan = { 0 };
	int result =
		pod_begin(sandbox, parcel_is_first(sandbox->name), timeout_ms, &image.env, err);

	if (result == 0 && (result = layout_plan(&layout, &plan, err)) == 0 &&
	    (result = parcel_make(&layout, &plan, err)) == 0 &&
	    (result = pod_finish(sandbox, parcel, err)) == 0 &&
	    (result = carry_start(sandbox, err)) == 0)
		result = parcel_mark_delivered(sandbox->name, err);
	plan_free(&plan);
	return result;
}

int engines_start_pod(const struct sandbox *sandbox, const struct settings *settings,
		      bool *was_running, struct error *err)
{
	int result = pod_is_running(sandbox, err);
	struct error ignored;

	*was_running = result == 1;
	if (result != 0)
		return result < 0 ? result : carry_start(sandbox, err);
	if ((result = start_new_pod(sandbox, settings, err)) < 0)
		pod_stop(sandbox, &ignored);
	return result;
}

static int release(struct sandbox *sandbox, const char *verb, const char *holds, struct error *err)
{
	bool is_pod = sandbox->engine.kind == ENGINE_KUBERNETES, stops = streq(verb, "--stop");
	int result;

	/* A container on our kernel ends with its init, which takes a signal like any other. */
	if (stops && !is_pod && container_is_direct(&sandbox->engine))
		return 0;
	if ((result = vet_engine(sandbox, err)) < 0)
		return result;
	if (stops)
		return is_pod ? pod_stop(sandbox, err) : container_stop(sandbox, err);
	/* A pod's root went with the pod. */
	if (is_pod && streq(verb, "--reset"))
		return 0;
	result = is_pod ? pod_remove(sandbox, err) : container_remove(sandbox, err);
	if (result == 0)
		unlink(holds);
	return result;
}

int engines_release(const char *name, const char *verb, struct error *err)
{
	cleanup_free char *holds = sandbox_path(name, ENGINE_HOLDS);
	cleanup_sandbox struct sandbox sandbox = { 0 };
	cleanup_free char *remedy = NULL;
	int result = sandbox_load(name, &sandbox, err);

	if (result == 0 && (result = release(&sandbox, verb, holds, err)) == 0)
		return 0;
	remedy = xstrdup(err->remedy);
	return error_remedy(
		err, result,
		"%s%sto give up, and leave all that is named sbx-%s in the engine, delete %s",
		remedy, remedy[0] != '\0' ? "; " : "", sandbox.id != NULL ? sandbox.id : "ID",
		holds);
}
