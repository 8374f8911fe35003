#include "cli/template_source.h"

#include <unistd.h>

#include "base/helper.h"
#include "base/text.h"
#include "config/invocation.h"
#include "sandbox/scratch.h"

/* Of skopeo's, those that read from this machine. */
static const char *const local_transports[] = {
	"oci:", "oci-archive:", "docker-archive:", "dir:", "containers-storage:", "docker-daemon:",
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

int template_source_import(const char *source, const char *name, char **id, struct error *err)
{
	cleanup_scratch struct scratch draft = SCRATCH_NONE;
	cleanup_template struct template_info info = { 0 };
	cleanup_free char *dir = NULL;
	cleanup_close int lock = -1;
	int result;

	if ((name != NULL && (result = template_check_name(name, err)) < 0) ||
	    (result = scratch_make(&draft, err)) < 0)
		return result;
	if ((result = template_source_run("import", source, draft.path, name, err)) < 0)
		return error_prefix(err, result, "cannot use %s as a template", source);
	if ((result = template_read(draft.path, &info, err)) < 0 ||
	    (lock = result = template_lock(err)) < 0)
		return result;
	if (name != NULL && (result = template_remove_name(name, err)) < 0 && result != -ENOENT)
		return result;
	template_collect();
	dir = template_path(info.id, "");
	if ((result = scratch_commit(&draft, dir, err)) < 0)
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

static bool is_local_image(const char *source)
{
	for (size_t i = 0; i < ARRAY_SIZE(local_transports); i++)
		if (text_after(source, local_transports[i]) != NULL)
			return true;
	return false;
}

static int import_path(const char *path, char **id, struct error *err)
{
	cleanup_free char *real = realpath(path, NULL);

	return real == NULL ? error_errno(err, "cannot use %s as a template", path)
			    : template_source_import(real, NULL, id, err);
}

int template_source_resolve(const char *source, const char *pull, char **id, struct error *err)
{
	const char *name =
		text_after(source, "docker://") != NULL ? text_after(source, "docker://") : source;
	cleanup_free char *reference = xprintf("docker://%s", name);
	int result;

	pull = pull != NULL ? pull : "missing";
	if (!streq(pull, "missing") && !streq(pull, "always") && !streq(pull, "never"))
		return error_set(err, EINVAL, "--pull takes missing, always or never, not '%s'",
				 pull);
	if (strchr("./", source[0]) != NULL)
		return import_path(source, id, err);
	if (is_local_image(source))
		return template_source_import(source, NULL, id, err);
	if (!streq(pull, "always") && (result = find_stored(name, id, err)) != -ENOENT)
		return result;
	if (access(source, F_OK) == 0 || strstr(source, ".tar") != NULL ||
	    text_ends_with(source, ".tgz"))
		return import_path(source, id, err);
	return streq(pull, "never") ? find_stored(name, id, err)
				    : template_source_import(reference, name, id, err);
}
