#include "engine/manifest.h"

#include <inttypes.h>

#include "base/text.h"
#include "sandbox/furnish.h"
#include "sandbox/guest.h"
#include "sandbox/protocol.h"

#if defined(__x86_64__)
#define ARCHITECTURE "amd64"
#elif defined(__aarch64__)
#define ARCHITECTURE "arm64"
#else
#define ARCHITECTURE NULL
#endif

#define OBJECT_LABEL "sbx/object"
#define GRACE_SECONDS 3
#define PROBE_SECONDS 900
#define BOOT                                                                                       \
	"trap exit TERM; until [ -e " GUEST_DIR "/" GUEST_READY " ]; do sleep 0.1 || sleep 1; "    \
	"done; exec " INIT_PROGRAM " " GUEST_CARRIED " \"$0\""

static json_t *object(const char *version, const char *kind, const struct sandbox *sandbox,
		      const char *name, json_t *spec)
{
	return json_pack("{s:s, s:s, s:{s:s, s:{s:s, s:s}, s:{s:s}}, s:o}", "apiVersion", version,
			 "kind", kind, "metadata", "name", name, "labels",
			 "app.kubernetes.io/managed-by", "sbx", OBJECT_LABEL, name, "annotations",
			 "sbx/sandbox", sandbox->name, "spec", spec);
}

json_t *manifest_volume(const struct sandbox *sandbox, const char *name)
{
	return object("v1", "PersistentVolumeClaim", sandbox, name,
		      json_pack("{s:[s], s:s*, s:{s:{s:s}}}", "accessModes", "ReadWriteOnce",
				"storageClassName", sandbox->engine.storage_class, "resources",
				"requests", "storage", sandbox->engine.storage_size));
}

/* A direction that is named and has no rules is shut. */
json_t *manifest_policy(const struct sandbox *sandbox, const char *name)
{
	return object("networking.k8s.io/v1", "NetworkPolicy", sandbox, name,
		      json_pack("{s:{s:{s:s}}, s:[s, s*]}", "podSelector", "matchLabels",
				OBJECT_LABEL, name, "policyTypes", "Ingress",
				sandbox->engine.open_network ? NULL : "Egress"));
}

static json_t *resources(const struct limits *limits)
{
	cleanup_free char *memory = xprintf("%" PRIu64, limits->memory);
	cleanup_free char *cpu = xprintf("%.0fm", limits->cpus * 1000);

	return json_pack("{s:{s:s*, s:s*}}", "limits", "memory",
			 limits->memory != 0 ? memory : NULL, "cpu",
			 limits->cpus != 0 ? cpu : NULL);
}

static const char *pull_policy(const char *pull)
{
	return streq(pull, "always") ? "Always" : streq(pull, "never") ? "Never" : "IfNotPresent";
}

/* It meets the Pod Security Standard "restricted". */
static json_t *pod_spec(const struct sandbox *sandbox)
{
	json_t *container = json_pack(
		"{s:s, s:s, s:s, s:[s, s, s, s], s:s, s:o, s:{s:b, s:{s:[s]}}, s:[]}", "name",
		"sandbox", "image", sandbox->engine.image, "imagePullPolicy",
		pull_policy(sandbox->engine.pull), "command", "/bin/sh", "-c", BOOT,
		sandbox->workdir, "workingDir", "/", "resources", resources(&sandbox->limits),
		"securityContext", "allowPrivilegeEscalation", false, "capabilities", "drop", "ALL",
		"volumeMounts");

	return json_pack("{s:s, s:b, s:b, s:i, s:s*, s:{s:s, s:s*}, "
			 "s:{s:b, s:i, s:i, s:i, s:s, s:{s:s}}, s:[o], s:[]}",
			 "restartPolicy", "Never", "automountServiceAccountToken", false,
			 "enableServiceLinks", false, "terminationGracePeriodSeconds",
			 GRACE_SECONDS, "runtimeClassName", sandbox->engine.runtime, "nodeSelector",
			 "kubernetes.io/os", "linux", "kubernetes.io/arch", ARCHITECTURE,
			 "securityContext", "runAsNonRoot", true, "runAsUser", AGENT_ID,
			 "runAsGroup", AGENT_ID, "fsGroup", AGENT_ID, "fsGroupChangePolicy",
			 "OnRootMismatch", "seccompProfile", "type", "RuntimeDefault", "containers",
			 container, "volumes");
}

static void add_volume(json_t *spec, const char *name, const char *kind, json_t *source)
{
	json_array_append_new(json_object_get(spec, "volumes"),
			      json_pack("{s:s, s:o}", "name", name, kind, source));
}

/* `part` may be NULL. */
static void add_mount(json_t *spec, const char *volume, const char *part, const char *target)
{
	json_t *container = json_array_get(json_object_get(spec, "containers"), 0);

	json_array_append_new(json_object_get(container, "volumeMounts"),
			      json_pack("{s:s, s:s*, s:s}", "name", volume, "subPath", part,
					"mountPath", target));
}

static void add_scratch(json_t *spec, const char *target)
{
	add_volume(spec, target + 1, "emptyDir", json_object());
	add_mount(spec, target + 1, NULL, target);
}

/* The agent cannot write /etc. Mounting the pod's own annotations there needs no rights. */
static void add_accounts(json_t *pod)
{
	json_t *spec = json_object_get(pod, "spec"), *items = json_array();
	json_t *annotations = json_object_get(json_object_get(pod, "metadata"), "annotations");
	cleanup_strlist struct strlist files = { 0 };

	furnish_outside(AGENT_ID, AGENT_ID, &files);
	for (size_t i = 0; i < files.count; i += 2) {
		const char *name = strrchr(files.items[i], '/') + 1;
		cleanup_free char *key = xprintf("sbx/%s", name);
		cleanup_free char *field = xprintf("metadata.annotations['%s']", key);

		json_object_set_new(annotations, key, json_string(files.items[i + 1]));
		json_array_append_new(items, json_pack("{s:s, s:{s:s}}", "path", name, "fieldRef",
						       "fieldPath", field));
		add_mount(spec, "etc", name, files.items[i]);
	}
	add_volume(spec, "etc", "downwardAPI", json_pack("{s:o}", "items", items));
}

static bool is_dns_label(const char *text)
{
	return text_only(text, TEXT_LETTERS_AND_DIGITS "-") && !text_ends_with(text, "-");
}

json_t *manifest_pod(const struct sandbox *sandbox, const char *name)
{
	cleanup_free char *hostname = text_lower(sandbox->name);
	json_t *spec = pod_spec(sandbox), *pod = object("v1", "Pod", sandbox, name, spec);

	if (is_dns_label(hostname))
		json_object_set_new(spec, "hostname", json_string(hostname));
	/* Lets servers inside take any port. */
	json_object_set_new(json_object_get(spec, "securityContext"), "sysctls",
			    json_pack("[{s:s, s:s}]", "name", "net.ipv4.ip_unprivileged_port_start",
				      "value", "0"));
	add_scratch(spec, "/run");
	add_scratch(spec, "/tmp");
	add_volume(spec, "files", "persistentVolumeClaim", json_pack("{s:s}", "claimName", name));
	add_mount(spec, "files", "home", SANDBOX_HOME);
	add_mount(spec, "files", "agent", SANDBOX_AGENT_DIR);
	add_accounts(pod);
	return pod;
}

json_t *manifest_probe(const struct sandbox *sandbox, const char *name)
{
	json_t *spec = pod_spec(sandbox);

	json_object_set_new(spec, "activeDeadlineSeconds", json_integer(PROBE_SECONDS));
	add_scratch(spec, "/run");
	return object("v1", "Pod", sandbox, name, spec);
}
