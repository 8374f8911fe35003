#include "engine/container.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "engine/call.h"
#include "sandbox/guest.h"
#include "sandbox/protocol.h"

/* In the sandbox's directory, once its root has been saved as an image. */
#define SNAPSHOT_MARK "snapshot"
#define SLOW_TIMEOUT_MS (1800 * 1000)
/* Podman has a limit of its own, and Docker none. */
#define DOCKER_PIDS 8192
#define TMP "--tmpfs=/tmp:exec,mode=1777"
/* As a mount, /run cannot be renamed, so init is always ours. */
#define CONFINED                                                                                   \
	"--network=none --cap-drop=ALL --security-opt=no-new-privileges --init=false "             \
	"--no-healthcheck --stop-signal=SIGTERM --workdir=/ "                                      \
	"--tmpfs=/run --sysctl=net.ipv4.ip_unprivileged_port_start=0"

enum state {
	STATE_MISSING,
	STATE_STOPPED,
	STATE_RUNNING,
};

bool container_is_direct(const struct engine *engine)
{
	const char *runtime = engine->runtime != NULL ? path_last(engine->runtime) : "runc";

	return streq(runtime, "runc") || streq(runtime, "crun") || streq(runtime, "youki");
}

bool container_can_enter(const struct engine *engine)
{
	return (engine->kind == ENGINE_PODMAN || engine->kind == ENGINE_DOCKER) &&
	       container_is_direct(engine) && (engine->rootless || geteuid() == 0);
}

bool container_has_userns(const struct engine *engine)
{
	return engine->rootless || (engine->kind == ENGINE_PODMAN && engine->maps_owner);
}

static int ask_state(const struct sandbox *sandbox, const char *object, struct error *err)
{
	cleanup_free char *filter = xprintf("--filter=name=%s", object);
	cleanup_buffer struct buffer status = { 0 };
	int result = call_words(
		&(struct call){ &sandbox->engine, "Asking the engine", .output = &status }, err,
		"ps", "--all", filter, "--format={{.Status}}", NULL);

	if (result < 0)
		return call_explain(&sandbox->engine, result, err);
	return status.size == 0                        ? STATE_MISSING
	       : text_after(status.data, "Up") != NULL ? STATE_RUNNING
						       : STATE_STOPPED;
}

/* The flag's value is a line of CSV. */
static void add_field(struct buffer *flag, const char *key, const char *value)
{
	buffer_printf(flag, ",\"%s=", key);
	for (const char *at = value; *at != '\0'; at++)
		buffer_printf(flag, *at == '"' ? "\"%c" : "%c", *at);
	buffer_add_string(flag, "\"");
}

static void add_limits(const struct sandbox *sandbox, struct strlist *words)
{
	const struct limits *limits = &sandbox->limits;

	if (limits->memory != 0) {
		strlist_take(words, xprintf("--memory=%" PRIu64, limits->memory));
		strlist_take(words, xprintf("--memory-swap=%" PRIu64, limits->memory));
	}
	if (limits->cpus != 0)
		strlist_take(words, xprintf("--cpus=%.2f", limits->cpus));
	if (limits->pids != 0 || sandbox->engine.kind == ENGINE_DOCKER)
		strlist_take(words, xprintf("--pids-limit=%u",
					    limits->pids != 0 ? limits->pids : DOCKER_PIDS));
}

static char *volume_name(const char *object, size_t index)
{
	return xprintf("%s-%zu", object, index);
}

/* A commit leaves the image's volumes out. With names, they pass to the next container. */
static void add_volumes(const struct container *container, const char *object,
			struct strlist *words)
{
	const struct strlist *volumes = &container->sandbox->engine.image_volumes;

	for (size_t i = 0; i < volumes->count; i++) {
		const char *target = volumes->items[i];
		bool is_covered = streq(target, "/tmp") || streq(target, "/run");
		cleanup_free char *name = volume_name(object, i);
		struct buffer flag = { 0 };

		for (const struct bind *bind = container->binds; bind != NULL; bind = bind->next)
			is_covered = is_covered || streq(bind->target, target);
		if (is_covered)
			continue;
		buffer_printf(&flag, "--mount=type=volume,source=%s", name);
		add_field(&flag, "target", target);
		strlist_take(words, buffer_take(&flag));
	}
}

static void describe(const struct container *container, const char *object, struct strlist *words)
{
	const struct sandbox *sandbox = container->sandbox;

	strlist_split(words, "create --pull=never --entrypoint=" INIT_PROGRAM " " CONFINED, " ");
	/* Its containers.conf could share the host's. Docker has no such defaults. */
	if (sandbox->engine.kind == ENGINE_PODMAN)
		strlist_split(words, "--pid=private --ipc=private --uts=private --http-proxy=false",
			      " ");
	if (sandbox->engine.kind == ENGINE_PODMAN && sandbox->engine.maps_owner) {
		strlist_take(words, xprintf("--uidmap=0:%u:65536", container->host_uid));
		strlist_take(words, xprintf("--gidmap=0:%u:65536", container->host_uid));
		/* Where mounts are not shared, Podman cannot unmount its own, and rm fails. */
		strlist_add(words, "--tmpfs=/dev/shm:mode=1777");
	}
	/* Docker would leave loopback without ::1. */
	if (sandbox->engine.kind == ENGINE_DOCKER && access("/proc/sys/net/ipv6", F_OK) == 0)
		strlist_add(words, "--sysctl=net.ipv6.conf.lo.disable_ipv6=0");
	/* Some runc give it the mode of its mount point, which is 755 if the image had no /tmp. */
	strlist_take(words, sandbox->engine.kind == ENGINE_DOCKER
				    ? xprintf(TMP ",uid=%u", container->uid)
				    : xstrdup(TMP ",U"));
	strlist_take(words, xprintf("--name=%s", object));
	strlist_take(words, xprintf("--label=sbx.sandbox=%s", sandbox->name));
	strlist_take(words, xprintf("--hostname=%s", sandbox->name));
	strlist_take(words, xprintf("--user=%u:%u", container->uid, container->gid));
	if (sandbox->engine.runtime != NULL)
		strlist_take(words, xprintf("--runtime=%s", sandbox->engine.runtime));
	add_limits(sandbox, words);
	add_volumes(container, object, words);
	for (const struct bind *bind = container->binds; bind != NULL; bind = bind->next) {
		struct buffer flag = { 0 };

		buffer_add_string(&flag, "--mount=type=bind");
		add_field(&flag, "source", bind->source);
		add_field(&flag, "target", bind->target);
		buffer_add_string(&flag, bind->read_only ? ",readonly" : "");
		strlist_take(words, buffer_take(&flag));
	}
}

static int discard(const struct sandbox *sandbox, const char *object, struct error *err)
{
	return call_words(&(struct call){ &sandbox->engine, "Removing the container" }, err, "rm",
			  "--force", "--volumes", object, NULL);
}

/* An engine that cannot enforce a limit only warns of it. */
static int create(const struct sandbox *sandbox, const char *object, struct strlist *words,
		  struct error *err)
{
	const struct limits *limits = &sandbox->limits;
	cleanup_free char *snapshot = sandbox_path(sandbox->name, SNAPSHOT_MARK);
	cleanup_buffer struct buffer said = { 0 };
	int result;

	strlist_add(words, access(snapshot, F_OK) == 0 ? object : sandbox->engine.image_id);
	strlist_add(words, container_is_direct(&sandbox->engine) ? GUEST_DIRECT : GUEST_CARRIED);
	strlist_add(words, sandbox->workdir);
	result = call_list(&(struct call){ &sandbox->engine, "Making the container", .said = &said,
					   .timeout_ms = SLOW_TIMEOUT_MS },
			   words, err);
	if (result == 0 && (limits->memory != 0 || limits->cpus != 0 || limits->pids != 0) &&
	    (strstr(buffer_string(&said), "ignored") || strstr(buffer_string(&said), "discarded")))
		return error_remedy(
			err, error_set(err, ENOTSUP, "cannot enforce the limits: %s", said.data),
			"leave them out, or give the engine cgroups that it can use");
	return result < 0 ? error_prefix(err, result, "cannot make the container") : 0;
}

int container_save(const struct sandbox *sandbox, const char *image, struct error *err)
{
	cleanup_free char *object = call_object(sandbox);

	return call_words(&(struct call){ &sandbox->engine, "Saving the container's root",
					  .timeout_ms = SLOW_TIMEOUT_MS },
			  err, "commit", object, image, NULL);
}

/* An engine cannot change a container's mounts, so its root moves to a new one as an image. */
static int save_root(const struct sandbox *sandbox, const char *object, struct error *err)
{
	cleanup_free char *snapshot = sandbox_path(sandbox->name, SNAPSHOT_MARK);
	int result = container_save(sandbox, object, err);

	return result < 0 ? result : file_replace(snapshot, "", 0, err);
}

static int halt(const struct sandbox *sandbox, const char *object, struct error *err)
{
	return call_words(&(struct call){ &sandbox->engine, "Stopping the container" }, err, "stop",
			  "-t", "3", object, NULL);
}

/* ENGINE_HOLDS has the flags that the container was made with; it is empty until then. */
int container_settle(const struct sandbox *sandbox, struct error *err)
{
	cleanup_free char *object = call_object(sandbox);
	cleanup_free char *holds = sandbox_path(sandbox->name, ENGINE_HOLDS);
	struct stat made;
	int state;

	if (stat(holds, &made) < 0)
		return 0;
	if ((state = ask_state(sandbox, object, err)) < 0)
		return state;
	if (made.st_size == 0)
		return state != STATE_MISSING ? discard(sandbox, object, err) : 0;
	if (state != STATE_MISSING)
		return state == STATE_RUNNING ? halt(sandbox, object, err) : 0;
	return error_remedy(err,
			    error_set(err, ENXIO, "the container of '%s' has been removed from %s",
				      sandbox->name, engine_names[sandbox->engine.kind]),
			    "its home and workspaces are still here; for a new container, run: sbx "
			    "reset-root %s",
			    sandbox->name);
}

int container_prepare(const struct container *container, struct error *err)
{
	const struct sandbox *sandbox = container->sandbox;
	cleanup_free char *object = call_object(sandbox);
	cleanup_free char *holds = sandbox_path(sandbox->name, ENGINE_HOLDS);
	cleanup_strlist struct strlist words = { 0 };
	cleanup_buffer struct buffer made = { 0 };
	cleanup_free char *wanted = NULL;
	int result = file_read_optional(holds, 64 * MIB, &made, err);

	describe(container, object, &words);
	wanted = strlist_join(&words, "\n");
	if (result < 0 || streq(wanted, buffer_string(&made)))
		return result;
	if ((made.size > 0 && (result = save_root(sandbox, object, err)) < 0) ||
	    (result = file_replace(holds, "", 0, err)) < 0 ||
	    (made.size > 0 && (result = discard(sandbox, object, err)) < 0) ||
	    (result = create(sandbox, object, &words, err)) < 0)
		return result;
	return file_replace(holds, wanted, strlen(wanted), err);
}

int container_start(const struct sandbox *sandbox, struct error *err)
{
	cleanup_free char *object = call_object(sandbox);
	int result = call_words(&(struct call){ &sandbox->engine, "Starting the container" }, err,
				"start", object, NULL);

	return result < 0 ? error_prefix(err, result, "cannot start '%s'", sandbox->name) : 0;
}

int container_stop(const struct sandbox *sandbox, struct error *err)
{
	cleanup_free char *object = call_object(sandbox);
	int state = ask_state(sandbox, object, err);

	return state == STATE_RUNNING ? halt(sandbox, object, err) : state < 0 ? state : 0;
}

int container_remove(const struct sandbox *sandbox, struct error *err)
{
	cleanup_free char *object = call_object(sandbox);
	cleanup_free char *snapshot = sandbox_path(sandbox->name, SNAPSHOT_MARK);
	struct call call = { &sandbox->engine, "Removing the container" };
	int result = ask_state(sandbox, object, err);

	if (result < 0 || (result != STATE_MISSING && (result = discard(sandbox, object, err)) < 0))
		return result;
	if (call_words(&call, err, "image", "inspect", object, NULL) == 0 &&
	    (result = call_words(&call, err, "rmi", object, NULL)) < 0)
		return result;
	unlink(snapshot);
	for (size_t i = 0; i < sandbox->engine.image_volumes.count; i++) {
		cleanup_free char *name = volume_name(object, i);

		if ((result = call_words(&call, err, "volume", "rm", "--force", name, NULL)) < 0)
			return result;
	}
	return 0;
}
