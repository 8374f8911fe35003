#include "engine/pod.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/document.h"
#include "base/file.h"
#include "base/pack.h"
#include "base/path.h"
#include "base/progress.h"
#include "base/text.h"
#include "config/dirs.h"
#include "engine/call.h"
#include "engine/manifest.h"
#include "sandbox/guest.h"
#include "sandbox/protocol.h"

#define STARTING "Starting the pod"
#define POLL_MS 250
/* A cluster may take a moment to apply a policy to a new pod. */
#define POLICY_WAIT_MS 5000
/* What ENGINE_HOLDS and ENGINE_POD say once their objects are whole. */
#define WHOLE "whole"
/* Nothing here closes stdout, after which some runtimes cut stdin short. */
#define UPLOAD                                                                                     \
	"mkdir -p " GUEST_DIR " && cat >" INIT_PROGRAM " && [ $(wc -c <" INIT_PROGRAM              \
	") -eq $0 ] && chmod 755 " INIT_PROGRAM " && cat /proc/$$/environ"

/* Reasons to wait that time does not cure, or not soon. */
static const char *const hopeless[] = {
	"ErrImagePull",      "ImagePullBackOff",           "ErrImageNeverPull",
	"InvalidImageName",  "CreateContainerConfigError", "CreateContainerError",
	"RunContainerError",
};

/* "" if there is none. */
static const char *text_at(const json_t *value, const char *path)
{
	const char *text = json_string_value(document_get(value, path));

	return text != NULL ? text : "";
}

int pod_find_cluster(const struct engine *engine, struct cluster *cluster, struct error *err)
{
	cleanup_buffer struct buffer text = { 0 };
	json_auto_t *config = NULL;
	const char *namespace;
	int result = call_words(&(struct call){ engine, "Reading the kubeconfig", .output = &text },
				err, "config", "view", "--minify", "--output=json", NULL);

	if (result < 0)
		return result;
	config = json_loads(buffer_string(&text), 0, NULL);
	namespace = text_at(config, "contexts.0.context.namespace");
	*cluster = (struct cluster){ xstrdup(text_at(config, "contexts.0.name")),
				     xstrdup(text_at(config, "clusters.0.cluster.server")),
				     xstrdup(namespace[0] != '\0' ? namespace : "default") };
	return 0;
}

static int check_cluster(const struct sandbox *sandbox, struct error *err)
{
	const struct engine *engine = &sandbox->engine;
	struct cluster now = { 0 };
	int result = pod_find_cluster(engine, &now, err);

	if (result == 0 && !streq(now.server, engine->server))
		result = error_set(err, EXDEV, "the context '%s' now leads to %s", engine->context,
				   now.server);
	free(now.context);
	free(now.server);
	free(now.namespace);
	return result < 0
		       ? error_remedy(err, result, "'%s' was made on %s; put its context '%s' back",
				      sandbox->name, engine->server, engine->context)
		       : 0;
}

static int mark(const struct sandbox *sandbox, const char *file, const char *text,
		struct error *err)
{
	cleanup_free char *path = sandbox_path(sandbox->name, file);

	return file_replace(path, text, strlen(text), err);
}

static bool is_whole(const struct sandbox *sandbox, const char *file)
{
	cleanup_free char *path = sandbox_path(sandbox->name, file);
	struct stat status;

	return stat(path, &status) == 0 && status.st_size > 0;
}

/* *pod is NULL if there is none. */
static int get(const struct engine *engine, const char *name, json_t **pod, struct error *err)
{
	cleanup_buffer struct buffer text = { 0 };
	int result =
		call_words(&(struct call){ engine, "Asking the cluster", .output = &text }, err,
			   "get", "pod", name, "--ignore-not-found", "--output=json", NULL);

	*pod = json_loads(buffer_string(&text), 0, NULL);
	return result < 0 ? call_explain(engine, result, err) : 0;
}

/* Consumes the manifest. An object that exists is no error. */
static int create(const struct engine *engine, json_t *manifest, struct error *err)
{
	cleanup_close int input = memfd_create("manifest", MFD_CLOEXEC);
	cleanup_buffer struct buffer said = { 0 };
	bool is_written = json_dumpfd(manifest, input, 0) == 0 && lseek(input, 0, SEEK_SET) == 0;
	int result;

	json_decref(manifest);
	if (!is_written)
		return error_errno(err, "cannot write a manifest");
	result = call_words(&(struct call){ engine, STARTING, input, .said = &said }, err, "create",
			    "--validate=false", "--filename=-", NULL);
	return result < 0 && strstr(buffer_string(&said), "(AlreadyExists)") == NULL
		       ? call_explain(engine, result, err)
		       : 0;
}

static int discard(const struct engine *engine, const char *kinds, const char *name,
		   struct error *err)
{
	int result = call_words(&(struct call){ engine, "Asking the cluster" }, err, "delete",
				kinds, name, "--ignore-not-found", "--wait=false", NULL);

	return result < 0 ? call_explain(engine, result, err) : 0;
}

/* By asking again, since kubectl's own wait needs the right to list and watch every pod. */
static int discard_pod(const struct engine *engine, const char *name, struct error *err)
{
	int64_t deadline = clock_ms() + CALL_TIMEOUT_MS;

	for (int result = discard(engine, "pod", name, err);; poll(NULL, 0, POLL_MS)) {
		json_auto_t *pod = NULL;

		if (result < 0 || (result = get(engine, name, &pod, err)) < 0 || pod == NULL)
			return result;
		if (clock_left(deadline) == 0)
			return error_remedy(
				err, error_set(err, ETIMEDOUT, "the pod %s does not end", name),
				"its node may be down; see: kubectl describe pod %s", name);
		progress_report("Waiting for the pod to end");
	}
}

/* The cluster's own words for why a pod does not run yet. Returns whether it still may. */
static bool explain_wait(const json_t *pod, struct buffer *why)
{
	const json_t *state = document_get(pod, "status.containerStatuses.0.state"), *condition;
	const json_t *source = document_get(state, "waiting") != NULL
				       ? document_get(state, "waiting")
				       : document_get(state, "terminated");
	bool may_run = streq(text_at(pod, "status.phase"), "Pending");
	size_t i;

	json_array_foreach(document_get(pod, "status.conditions"), i, condition)
		if (streq(text_at(condition, "type"), "PodScheduled") &&
		    streq(text_at(condition, "status"), "False"))
			source = condition;
	source = source != NULL ? source : document_get(pod, "status");
	buffer_add_string(why, text_at(source, "reason"));
	if (text_at(source, "message")[0] != '\0')
		buffer_printf(why, ": %s", text_at(source, "message"));
	if (why->size == 0)
		buffer_add_string(why,
				  pod != NULL ? text_at(pod, "status.phase") : "it was deleted");
	for (i = 0; i < ARRAY_SIZE(hopeless); i++)
		may_run = may_run && !streq(text_at(source, "reason"), hopeless[i]);
	return may_run;
}

/* `address` may be NULL. */
static int await_running(const struct engine *engine, const char *name, int64_t deadline,
			 char **address, struct error *err)
{
	for (;; poll(NULL, 0, POLL_MS)) {
		cleanup_buffer struct buffer why = { 0 };
		json_auto_t *pod = NULL;
		int result = get(engine, name, &pod, err);

		if (result < 0)
			return result;
		if (streq(text_at(pod, "status.phase"), "Running") &&
		    text_at(pod, "status.podIP")[0] != '\0') {
			if (address != NULL)
				*address = xstrdup(text_at(pod, "status.podIP"));
			return 0;
		}
		if (!streq(text_at(pod, "status.phase"), "Running") && !explain_wait(pod, &why))
			return error_set(err, EIO, "the pod cannot start: %s", why.data);
		if (clock_left(deadline) == 0)
			return error_remedy(err,
					    error_set(err, ETIMEDOUT, "the pod has not started: %s",
						      buffer_string(&why)),
					    "the setting cloud.startTimeout says how long to wait");
		progress_report(STARTING ": %s", buffer_string(&why));
	}
}

/* `environment` may be NULL. */
static int upload_init(const struct engine *engine, const char *name, struct buffer *environment,
		       struct error *err)
{
	cleanup_free char *path = program_path("sbx-init");
	cleanup_close int init = open(path, O_RDONLY | O_CLOEXEC);
	cleanup_free char *size = NULL;
	struct stat status;
	int result;

	if (init < 0 || fstat(init, &status) < 0)
		return error_errno(err, "cannot read %s", path);
	size = xprintf("%jd", (intmax_t)status.st_size);
	result = call_inside(&(struct call){ engine, STARTING, init, environment }, name, err,
			     "/bin/sh", "-c", UPLOAD, size, NULL);
	return result < 0 ? error_remedy(err, error_prefix(err, result, "cannot copy into the pod"),
					 "you need the right to create pods/exec, and the image "
					 "needs sh, sleep, mkdir, cat, wc and chmod")
			  : 0;
}

/* Returns whether a connection from that pod to the address comes about. */
static int reaches(const struct engine *engine, const char *from, const char *address,
		   struct error *err)
{
	cleanup_buffer struct buffer verdict = { 0 };
	int result;

	progress_report("Checking the network policy");
	result = call_inside(
		&(struct call){ engine, "Checking the network policy", .output = &verdict }, from,
		err, INIT_PROGRAM, GUEST_CALL, address, NULL);
	return result < 0 ? result : !streq(buffer_string(&verdict), GUEST_SHUT);
}

/* The probe first calls itself, so that silence can only mean that the way is shut. */
static int check_policy(const struct engine *engine, const char *name, const char *probe,
			int64_t deadline, struct error *err)
{
	cleanup_free char *address = NULL;
	int result;

	if ((result = await_running(engine, probe, deadline, &address, err)) < 0 ||
	    (result = upload_init(engine, probe, NULL, err)) < 0 ||
	    (result = call_inside(&(struct call){ engine, STARTING }, probe, err, INIT_PROGRAM,
				  GUEST_ANSWER, NULL)) < 0 ||
	    (result = reaches(engine, probe, address, err)) < 0)
		return result;
	if (result == 0)
		return error_set(err, EIO, "cannot check the network policy: %s does not answer",
				 probe);
	deadline = clock_ms() + POLICY_WAIT_MS;
	while ((result = reaches(engine, name, address, err)) == 1 && clock_left(deadline) > 0)
		poll(NULL, 0, POLL_MS);
	if (result <= 0)
		return result;
	return error_remedy(
		err,
		error_set(err, EPERM,
			  "this cluster accepts a NetworkPolicy but does not enforce it, "
			  "so the sandbox could go round your network policy"),
		"use a cluster that does, or accept that with --network cluster");
}

/* Less what Kubernetes adds. */
static void take_variables(const struct buffer *environment, struct strlist *env)
{
	for (size_t at = 0; at < environment->size; at += strlen(environment->data + at) + 1) {
		const char *assignment = environment->data + at;

		if (strchr(assignment, '=') != NULL && !text_after(assignment, "KUBERNETES_") &&
		    !text_after(assignment, "HOSTNAME="))
			strlist_add(env, assignment);
	}
}

int pod_is_running(const struct sandbox *sandbox, struct error *err)
{
	cleanup_free char *name = call_object(sandbox);
	json_auto_t *pod = NULL;
	int result;

	if ((result = check_cluster(sandbox, err)) < 0 ||
	    (result = get(&sandbox->engine, name, &pod, err)) < 0 || pod == NULL)
		return result;
	if (is_whole(sandbox, ENGINE_POD) && streq(text_at(pod, "status.phase"), "Running") &&
	    document_get(pod, "metadata.deletionTimestamp") == NULL)
		return 1;
	return discard_pod(&sandbox->engine, name, err);
}

/* A volume that has gone is not made again: the cluster then says what is missing. */
static int create_all(const struct sandbox *sandbox, const char *name, struct error *err)
{
	const struct engine *engine = &sandbox->engine;
	int result;

	progress_report(STARTING);
	if (!is_whole(sandbox, ENGINE_HOLDS) &&
	    ((result = mark(sandbox, ENGINE_HOLDS, "", err)) < 0 ||
	     (result = create(engine, manifest_volume(sandbox, name), err)) < 0 ||
	     (result = mark(sandbox, ENGINE_HOLDS, WHOLE, err)) < 0))
		return result;
	if ((result = create(engine, manifest_policy(sandbox, name), err)) < 0 ||
	    (result = mark(sandbox, ENGINE_POD, "", err)) < 0)
		return result;
	return create(engine, manifest_pod(sandbox, name), err);
}

int pod_begin(const struct sandbox *sandbox, bool is_first, int timeout_ms, struct strlist *env,
	      struct error *err)
{
	const struct engine *engine = &sandbox->engine;
	cleanup_free char *name = call_object(sandbox);
	cleanup_free char *probe = xprintf("%s-probe", name);
	cleanup_buffer struct buffer environment = { 0 };
	bool probes = is_first && !engine->open_network;
	int64_t deadline = clock_ms() + timeout_ms;
	struct error ignored;
	int result = create_all(sandbox, name, err);

	if (result == 0 && probes)
		result = create(engine, manifest_probe(sandbox, probe), err);
	if (result == 0 && (result = await_running(engine, name, deadline, NULL, err)) == 0 &&
	    (result = upload_init(engine, name, &environment, err)) == 0 && probes)
		result = check_policy(engine, name, probe, deadline, err);
	if (probes)
		discard(engine, "pod", probe, &ignored);
	take_variables(&environment, env);
	return result;
}

static bool is_unsent(const struct walk_entry *entry, void *context)
{
	(void)context;
	return !streq(entry->path, path_last(INIT_PROGRAM));
}

int pod_finish(const struct sandbox *sandbox, const char *parcel, struct error *err)
{
	cleanup_free char *name = call_object(sandbox);
	cleanup_close int stream = memfd_create("parcel", MFD_CLOEXEC);
	int result = pack(AT_FDCWD, parcel, is_unsent, NULL, stream, err);

	lseek(stream, 0, SEEK_SET);
	if (result < 0 ||
	    (result = call_inside(&(struct call){ &sandbox->engine, STARTING, stream }, name, err,
				  INIT_PROGRAM, GUEST_UNPACK, NULL)) < 0)
		return result;
	return mark(sandbox, ENGINE_POD, WHOLE, err);
}

int pod_stop(const struct sandbox *sandbox, struct error *err)
{
	cleanup_free char *name = call_object(sandbox);
	cleanup_free char *path = sandbox_path(sandbox->name, ENGINE_POD);
	int result;

	if (access(path, F_OK) < 0)
		return 0;
	if ((result = check_cluster(sandbox, err)) < 0 ||
	    (result = discard_pod(&sandbox->engine, name, err)) < 0)
		return result;
	unlink(path);
	return 0;
}

/* The pod has ended by now, so it never runs without its policy. */
int pod_remove(const struct sandbox *sandbox, struct error *err)
{
	cleanup_free char *name = call_object(sandbox);
	cleanup_free char *probe = xprintf("%s-probe", name);
	int result;

	if ((result = check_cluster(sandbox, err)) < 0 ||
	    (result = discard(&sandbox->engine, "pod", probe, err)) < 0)
		return result;
	return discard(&sandbox->engine, "persistentvolumeclaim,networkpolicy", name, err);
}
