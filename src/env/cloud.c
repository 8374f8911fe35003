#include "env/cloud.h"

static void list_refused(const struct env_request *request, struct strlist *refused)
{
	static const struct {
		const char *key, *what;
	} keys[] = {
		{ "additionalWorkspaces", "host mounts" },
		{ "mounts", "host mounts" },
		{ "ports", "host ports" },
		{ "mcp.servers", "MCP servers" },
		{ "registries", "registry credentials" },
	};
	const json_t *spec = request->environment->spec;
	const char *service;
	json_t *source;

	if (document_get(spec, "workspace.path") != NULL && !request->clone)
		strlist_add(refused, "workspace (a host mount, unless it has clone: true)");
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		const json_t *value = document_get(spec, keys[i].key);

		if (json_array_size(value) + json_object_size(value) > 0)
			strlist_take(refused, xprintf("%s (%s)", keys[i].key, keys[i].what));
	}
	if (streq(spec_text_or(spec, "sandboxOptions.skills", ""), "readonly"))
		strlist_add(refused, "sandboxOptions.skills (host mounts)");
	if (spec_text_or(spec, "sandboxOptions.template", "")[0] == '/')
		strlist_add(refused, "sandboxOptions.template (a host path)");
	json_object_foreach(document_get(spec, "secrets"), service, source)
		if (document_get(source, "value") == NULL && !spec_is_true(source, "snapshot"))
			strlist_take(refused, xprintf("secrets.%s (a dynamic secret, unless it has "
						      "snapshot: true)",
						      service));
}

int env_cloud_plan(struct env_plan *plan, struct error *err)
{
	const char *network = plan->request->network;
	cleanup_strlist struct strlist refused = { 0 };
	cleanup_free char *listed = NULL;

	list_refused(plan->request, &refused);
	listed = strlist_join(&refused, "; ");
	if (refused.count > 0)
		return error_remedy(
			err, error_set(err, ENOTSUP, "a cloud sandbox cannot have: %s", listed),
			"change or remove these, or leave out --cloud");
	args_add(&plan->flags, "cloud", "", "");
	env_plan_add(plan, ENV_FIXED, "cloud", "a pod and a volume in your cluster");
	if (network != NULL && streq(network, "cluster"))
		env_plan_add(plan, ENV_FOLLOWS, "network",
			     "the cluster's own, without your policy");
	return 0;
}
