#include "engine/choose.h"

#include <unistd.h>

#include "base/document.h"
#include "base/path.h"
#include "base/process.h"
#include "base/progress.h"
#include "base/text.h"
#include "config/dirs.h"
#include "config/host_env.h"
#include "engine/call.h"
#include "engine/container.h"
#include "engine/pod.h"
#include "engine/vet.h"

#define PULL_TIMEOUT_MS (3600 * 1000)

/* What finds an engine, its settings and its credentials. The daemon has none of the user's. */
#define KEPT_VALUES                                                                                \
	HOST_ENV_PROXY " " HOST_ENV_NO_PROXY " DBUS_SESSION_BUS_ADDRESS DOCKER_HOST "              \
		       "DOCKER_CONTEXT DOCKER_TLS_VERIFY AWS_PROFILE AWS_REGION "                  \
		       "KUBECTL_REMOTE_COMMAND_WEBSOCKETS"

static void keep_values(struct strlist *env)
{
	cleanup_strlist struct strlist names = { 0 };

	strlist_split(&names, KEPT_VALUES, " ");
	strlist_foreach(name, &names) {
		const char *value = getenv(*name);

		if (value != NULL && value[0] != '\0')
			strlist_take(env, xprintf("%s=%s", *name, value));
	}
}

static void keep_paths(const char *name, struct strlist *env)
{
	const char *value = getenv(name);
	cleanup_strlist struct strlist given = { 0 };
	cleanup_strlist struct strlist absolute = { 0 };
	cleanup_free char *list = NULL;

	strlist_split(&given, value != NULL ? value : "", ":");
	strlist_foreach(path, &given)
		strlist_take(&absolute, **path == '/' ? xstrdup(*path) : path_resolve(*path));
	list = strlist_join(&absolute, ":");
	if (absolute.count > 0)
		strlist_take(env, xprintf("%s=%s", name, list));
}

/* Neither it nor its settings come from a folder that a sandbox can write. */
static int find_program(struct sandbox *sandbox, struct error *err)
{
	struct engine *engine = &sandbox->engine;
	const char *name =
		engine->kind == ENGINE_KUBERNETES ? "kubectl" : engine_names[engine->kind];
	cleanup_strlist struct strlist writable = { 0 };
	cleanup_strlist struct strlist variables = { 0 };
	char *search;

	sandboxes_writable_dirs(&writable);
	sandbox_writable_dirs(sandbox, &writable);
	search = host_env_search_path(&writable);
	strlist_take(&engine->env, search);
	strlist_take(&engine->env, xprintf("HOME=%s", dirs_home()));
	keep_values(&engine->env);
	strlist_split(&variables, VET_PATH_VARIABLES, " ");
	strlist_foreach(variable, &variables)
		keep_paths(*variable, &engine->env);
	engine->program = process_find_in(text_after(search, "PATH="), name);
	if (engine->program == NULL)
		return error_remedy(err, error_set(err, ENOENT, "%s is not installed", name),
				    "install it, in a folder on PATH that no sandbox can write");
	return vet_engine(sandbox, err);
}

static int inspect_image(struct engine *engine, struct error *err)
{
	cleanup_buffer struct buffer text = { 0 };
	json_auto_t *images = NULL;
	const json_t *image, *unused;
	const char *path;
	int result = call_words(&(struct call){ engine, "Looking for the image", .output = &text },
				err, "image", "inspect", engine->image, NULL);

	if (result < 0)
		return result;
	images = json_loads(buffer_string(&text), 0, NULL);
	image = json_array_get(images, 0);
	if (!json_is_string(json_object_get(image, "Id")))
		return error_set(err, EPROTO, "%s gave no id for %s", engine->program,
				 engine->image);
	engine->image_id = xstrdup(json_string_value(json_object_get(image, "Id")));
	document_to_strings(json_object_get(json_object_get(image, "Config"), "Env"),
			    &engine->image_env);
	json_object_foreach(json_object_get(json_object_get(image, "Config"), "Volumes"), path,
			    unused)
		strlist_take(&engine->image_volumes, path_normalise(path));
	return 0;
}

static int find_image(struct engine *engine, const char *pull, struct error *err)
{
	cleanup_free char *job = xprintf("Pulling %s", engine->image);
	int result;

	if (!streq(pull, "always") && inspect_image(engine, err) == 0)
		return 0;
	if (streq(pull, "never"))
		return error_remedy(err,
				    error_set(err, ENOENT, "%s has no image %s",
					      engine_names[engine->kind], engine->image),
				    "leave out --pull never");
	result = call_words(&(struct call){ engine, job, .timeout_ms = PULL_TIMEOUT_MS }, err,
			    "pull", engine->image, NULL);
	progress_end();
	return result < 0 ? error_prefix(err, result, "cannot pull %s", engine->image)
			  : inspect_image(engine, err);
}

static int fit_container(struct sandbox *sandbox, struct error *err)
{
	struct engine *engine = &sandbox->engine;
	bool is_cow = sandbox->strategy == STRATEGY_COW;

	if (is_cow && !container_can_enter(engine))
		return error_remedy(err,
				    error_set(err, ENOTSUP,
					      "the strategy cow needs runc, crun or youki, and "
					      "either a rootless engine or root"),
				    "use --strategy copy");
	if (sandbox->strict && !container_is_direct(engine))
		return error_set(err, ENOTSUP, "--strict needs runc, crun or youki");
	/* Docker has no user namespace for one container, so there this costs the agent sudo. */
	engine->maps_owner = geteuid() == 0 && !engine->rootless && container_is_direct(engine) &&
			     (engine->kind == ENGINE_PODMAN || is_cow || sandbox->strict);
	return 0;
}

static int choose_container(struct sandbox *sandbox, const char *pull, struct error *err)
{
	struct engine *engine = &sandbox->engine;
	bool is_docker = engine->kind == ENGINE_DOCKER;
	cleanup_buffer struct buffer answer = { 0 };
	struct call call = { engine, "Asking the engine", .output = &answer };
	int result;

	if (engine->image == NULL)
		return error_remedy(err, error_set(err, EINVAL, "--engine needs an image"),
				    "name one with --template");
	/* `docker context use` must not take the sandbox elsewhere. */
	if (is_docker && getenv("DOCKER_HOST") == NULL && getenv("DOCKER_CONTEXT") == NULL &&
	    call_words(&call, err, "context", "inspect", "--format={{.Name}}", NULL) == 0)
		strlist_take(&engine->env, xprintf("DOCKER_CONTEXT=%s", buffer_string(&answer)));
	if (is_docker && (result = call_words(&call, err, "version", NULL)) < 0)
		return call_explain(engine, result, err);
	if ((result = call_words(&call, err, "info",
				 is_docker
					 ? "--format={{.SecurityOptions}}"
					 : "--format={{if .Host.Security.Rootless}}rootless{{end}}",
				 NULL)) < 0)
		return call_explain(engine, result, err);
	engine->rootless = strstr(buffer_string(&answer), "rootless") != NULL;
	if (strstr(buffer_string(&answer), "name=userns") != NULL)
		return error_remedy(err,
				    error_set(err, ENOTSUP,
					      "this Docker has userns-remap, under which a "
					      "workspace's files would not be yours"),
				    "use rootless Docker, or Podman");
	return (result = fit_container(sandbox, err)) < 0 ? result : find_image(engine, pull, err);
}

static char *setting_or_null(const struct settings *settings, enum setting_id id)
{
	const char *value = settings_string(settings, id);

	return value[0] != '\0' ? xstrdup(value) : NULL;
}

static int choose_cluster(struct engine *engine, const struct settings *settings, struct error *err)
{
	cleanup_buffer struct buffer answer = { 0 };
	struct cluster cluster = { 0 };
	int result;

	if (engine->image == NULL)
		engine->image = xstrdup(settings_string(settings, SETTING_CLOUD_IMAGE));
	engine->context = setting_or_null(settings, SETTING_CLOUD_CONTEXT);
	engine->storage_class = setting_or_null(settings, SETTING_CLOUD_STORAGE_CLASS);
	engine->storage_size = xstrdup(settings_string(settings, SETTING_CLOUD_STORAGE_SIZE));
	/* The older protocol moves data faster. */
	if (getenv("KUBECTL_REMOTE_COMMAND_WEBSOCKETS") == NULL)
		strlist_add(&engine->env, "KUBECTL_REMOTE_COMMAND_WEBSOCKETS=false");
	/* Passing each frame between threads would cost kubectl a fifth more CPU time. */
	strlist_add(&engine->env, "GOMAXPROCS=1");
	if ((result = pod_find_cluster(engine, &cluster, err)) < 0)
		return error_remedy(
			err, result,
			"choose a context with kubectl, or in the setting cloud.context");
	free(engine->context);
	engine->context = cluster.context;
	engine->server = cluster.server;
	engine->namespace = setting_or_null(settings, SETTING_CLOUD_NAMESPACE);
	if (engine->namespace == NULL)
		engine->namespace = xstrdup(cluster.namespace);
	free(cluster.namespace);
	result = call_words(&(struct call){ engine, "Asking the cluster", .output = &answer }, err,
			    "auth", "can-i", "create", "pods", NULL);
	if (result < 0 && text_after(buffer_string(&answer), "no") != NULL)
		error_set(err, EACCES, "you may not create pods in the namespace '%s'",
			  engine->namespace);
	return result < 0 ? call_explain(engine, result, err) : 0;
}

static bool is_word(const char *text)
{
	return text == NULL ||
	       (text[0] != '\0' && text[0] != '-' && text_is_printable(text) && !strchr(text, ' '));
}

int choose_engine(struct sandbox *sandbox, const struct settings *settings, const char *pull,
		  struct error *err)
{
	struct engine *engine = &sandbox->engine;
	int result;

	if (!is_word(engine->image) || !is_word(engine->runtime))
		return error_set(err, EINVAL, "'%s' is not the name of an image or a runtime",
				 is_word(engine->image) ? engine->runtime : engine->image);
	if ((result = find_program(sandbox, err)) < 0)
		return result;
	if (engine->kind != ENGINE_KUBERNETES)
		return choose_container(sandbox, pull, err);
	engine->pull = xstrdup(pull);
	return choose_cluster(engine, settings, err);
}
