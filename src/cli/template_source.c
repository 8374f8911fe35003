#include "cli/template_source.h"

#include <unistd.h>

#include "base/helper.h"
#include "base/text.h"
#include "cli/manage.h"
#include "config/invocation.h"
#include "sandbox/host_path.h"
#include "sandbox/scratch.h"

/* Of skopeo's, those that read from this machine. */
static const struct transport {
	const char *prefix;
	const char *path_ends; /* What ends the path after the prefix; NULL if no path follows. */
} local_transports[] = {
	{ "oci:", ":" }, { "oci-archive:", ":" },         { "docker-archive:", ":" },
	{ "dir:", "" },  { "containers-storage:", NULL }, { "docker-daemon:", NULL },
};

int template_source_run(const char *verb, const char *first, const char *second, const char *third,
			struct error *err)
{
	cleanup_invocation struct invocation image = invocation_of("sbx-image");

	strlist_add(&image.argv, verb);
	strlist_add(&image.argv, first);
	strlist_add(&image.argv, second);
	if (third != NULL)
		strlist_add(&image.argv, third);
	return helper_run((struct process_options){ .argv = image.argv.items,
						    .stdio = { -1, -1, STDERR_FILENO } },
			  -1, NULL, err);
}

/* The name's old template is given up only once the new one is in place. */
static int store(const struct scratch *draft, const struct template_info *info, struct error *err)
{
	cleanup_template struct template_info old = { 0 };
	cleanup_free char *dir = template_path(info->id, "");
	struct error ignored;
	int result;

	/* Without a name, the new one would itself be collected. */
	if (info->name == NULL)
		template_collect();
	else if ((result = template_find(info->name, &old, err)) < 0 && result != -ENOENT)
		return result;
	if ((result = scratch_commit(draft, dir, err)) < 0 || old.id == NULL)
		return result;
	if ((result = template_drop_name(&old, err)) < 0)
		scratch_discard(dir, &ignored);
	else
		template_collect();
	return result;
}

int template_source_import(const char *source, const char *name, char **id, struct error *err)
{
	cleanup_scratch struct scratch draft = SCRATCH_NONE;
	cleanup_template struct template_info info = { 0 };
	cleanup_pending struct pending note = { 0 };
	cleanup_close int lock = -1;
	int result;

	if ((name != NULL && (result = template_check_name(name, err)) < 0) ||
	    (result = manage_begin(&note, err)) < 0 || (result = scratch_make(&draft, err)) < 0)
		return result;
	if ((result = template_source_run("import", source, draft.path, name, err)) < 0)
		return error_prefix(err, result, "cannot use %s as a template", source);
	if ((result = template_read(draft.path, &info, err)) < 0 ||
	    (lock = result = template_lock(err)) < 0)
		return result;
	if ((result = store(&draft, &info, err)) < 0)
		return result;
	*id = xstrdup(info.id);
	return take_fd(&lock);
}

static int find_stored(const char *name, char **id, struct error *err)
{
	cleanup_template struct template_info info = { 0 };
	cleanup_close int lock = template_lock(err);
	int result = lock < 0 ? lock : template_find(name, &info, err);

	if (result < 0)
		return result;
	*id = xstrdup(info.id);
	return take_fd(&lock);
}

static const struct transport *local_transport(const char *source)
{
	for (size_t i = 0; i < ARRAY_SIZE(local_transports); i++)
		if (text_after(source, local_transports[i].prefix) != NULL)
			return &local_transports[i];
	return NULL;
}

static int import_local_image(const struct transport *transport, const char *source, char **id,
			      struct error *err)
{
	if (transport->path_ends != NULL) {
		const char *rest = source + strlen(transport->prefix);
		cleanup_free char *path = xstrndup(rest, strcspn(rest, transport->path_ends));
		cleanup_free char *real = NULL;
		int result = host_path_resolve(path, true, &real, err);

		if (result < 0)
			return result;
	}
	return template_source_import(source, NULL, id, err);
}

static int import_path(const char *path, char **id, struct error *err)
{
	cleanup_free char *real = NULL;
	int result = access(path, F_OK) < 0 ? error_errno(err, "cannot use %s as a template", path)
					    : host_path_resolve(path, true, &real, err);

	return result < 0 ? result : template_source_import(real, NULL, id, err);
}

int template_source_resolve(const char *source, const char *pull, char **id, struct error *err)
{
	const char *name =
		text_after(source, "docker://") != NULL ? text_after(source, "docker://") : source;
	const struct transport *transport = local_transport(source);
	cleanup_free char *reference = xprintf("docker://%s", name);
	int result;

	if (strchr("./", source[0]) != NULL)
		return import_path(source, id, err);
	if (transport != NULL)
		return import_local_image(transport, source, id, err);
	if (!streq(pull, "always") && (result = find_stored(name, id, err)) != -ENOENT)
		return result;
	if (name == source && (access(source, F_OK) == 0 || strstr(source, ".tar") != NULL ||
			       text_ends_with(source, ".tgz")))
		return import_path(source, id, err);
	return streq(pull, "never") ? find_stored(name, id, err)
				    : template_source_import(reference, name, id, err);
}
