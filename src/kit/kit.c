#include "kit/kit.h"

#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "base/tree.h"
#include "config/dirs.h"
#include "kit/format.h"
#include "policy/name.h"
#include "sandbox/secrets.h"
#include "spec/reader.h"

#define GIT_TIMEOUT_MS 300000

/* Under a git hook, those variables would point git at the user's own repository. */
static const char fetch_script[] =
	"unset $(git rev-parse --local-env-vars); cd \"$1\"; git init -q\n"
	"git fetch -q --depth 1 -- \"$2\" \"$3\"; git checkout -q FETCH_HEAD";

static bool is_one_of(const char *text, const char *first, const char *second)
{
	return text != NULL && (streq(text, first) || streq(text, second));
}

/* No link is followed, since one could lead to a host file that the kit then carries inside. */
static int read_kit(struct kit *kit, struct error *err)
{
	cleanup_free char *path = xprintf("%s/spec.yaml", kit->dir);
	cleanup_close int fd = tree_open_host(path, O_RDONLY | O_NONBLOCK);
	int result = fd < 0 ? error_errno(err, "cannot read %s", path)
			    : spec_read(fd, path, &kit->spec, err);

	if (result < 0 || (result = spec_check_values(kit->spec, kit_format, err)) < 0)
		return result;
	if (!is_one_of(spec_text(kit->spec, "schemaVersion"), "2", "2.0"))
		return error_set(err, EINVAL, "%s: schemaVersion must be \"2\"", path);
	if (!is_one_of(spec_text(kit->spec, "kind"), "mixin", "sandbox"))
		return error_set(err, EINVAL, "%s: kind must be mixin or sandbox", path);
	if (kit_name(kit) == NULL || name_check(kit_name(kit), err) < 0)
		return error_set(err, EINVAL, "%s: name must be letters, digits and dashes", path);
	if (!kit_is_agent(kit) && document_get(kit->spec, "sandbox") != NULL)
		return error_set(err, EINVAL, "%s: only a kit of kind sandbox has the key sandbox",
				 path);
	if (!kit->is_built_in && document_get(kit->spec, "sbx") != NULL)
		return error_set(err, EINVAL, "%s: only a built-in kit has the key sbx", path);
	return 0;
}

int kit_open_built_in(const char *name, struct kit *kit, struct error *err)
{
	cleanup_free char *kits = program_path("kits");
	cleanup_free char *dir = xprintf("%s/%s", kits, name);

	*kit = (struct kit){ .dir = path_resolve(dir),
			     .is_built_in = true,
			     .checkout = SCRATCH_NONE };
	return name_check(name, err) < 0 ? -ENOENT : read_kit(kit, err);
}

void kit_list_built_in(struct strlist *names)
{
	cleanup_free char *kits = program_path("kits");
	struct error ignored;

	file_list(kits, names, &ignored);
}

static int run_git(char *const *argv, struct error *err)
{
	cleanup_buffer struct buffer output = { 0 };
	cleanup_buffer struct buffer errors = { 0 };
	int status = process_capture(argv, GIT_TIMEOUT_MS, &output, &errors, err);

	return status > 0 ? error_set(err, EIO, "git cannot fetch the kit: %.*s",
				      (int)strcspn(buffer_string(&errors), "\n"),
				      buffer_string(&errors))
			  : status;
}

static int check_out(const char *source, struct kit *kit, struct error *err)
{
	cleanup_free char *url = xstrndup(source, strcspn(source, "#"));
	cleanup_strlist struct strlist options = { 0 };
	cleanup_free char *top = NULL;
	cleanup_free char *joined = NULL;
	const char *ref = "HEAD", *dir = "";
	int result;

	strlist_split(&options, source + strlen(url), "#&");
	strlist_foreach(option, &options) {
		if (text_after(*option, "ref=") != NULL)
			ref = text_after(*option, "ref=");
		else if (text_after(*option, "dir=") != NULL && strstr(*option, "..") == NULL)
			dir = text_after(*option, "dir=");
		else
			return error_set(err, EINVAL,
					 "expected ref=REF or dir=DIR in a kit's URL, not '%s'",
					 *option);
	}
	if ((result = scratch_make(&kit->checkout, err)) < 0)
		return result;
	top = path_resolve(kit->checkout.path);
	joined = xprintf("%s/%s", top, dir);
	kit->dir = path_normalise(joined);
	return run_git(
		(char *[]){ "sh", "-ec", (char *)fetch_script, "sh", top, url, (char *)ref, NULL },
		err);
}

int kit_open(const char *source, struct kit *kit, struct error *err)
{
	const char *url = text_after(source, "git+");
	int result = 0;

	*kit = (struct kit){ .checkout = SCRATCH_NONE };
	if (url != NULL)
		result = check_out(url, kit, err);
	else
		kit->dir = xstrdup(source);
	if (result == 0 && (result = read_kit(kit, err)) == -ENOENT)
		return error_remedy(
			err, result,
			"a kit is a directory with a spec.yaml, or git+URL[#ref=REF&dir=DIR]; "
			"registries and zip files are not supported");
	return result;
}

void kit_close(struct kit *kit)
{
	json_decref(kit->spec);
	free(kit->dir);
	scratch_release(&kit->checkout);
}

const char *kit_name(const struct kit *kit)
{
	return spec_text(kit->spec, "name");
}

bool kit_is_agent(const struct kit *kit)
{
	return streq(spec_text(kit->spec, "kind"), "sandbox");
}

char *kit_files(const struct kit *kit, const char *part)
{
	cleanup_free char *path = xprintf("%s/files/%s/.", kit->dir, part);
	cleanup_close int dir = tree_open_host(path, O_PATH | O_DIRECTORY);

	return dir >= 0 ? xstrdup(path) : NULL;
}

static int add_injection(json_t *binding, const json_t *inject, struct error *err)
{
	const char *scheme = spec_text(inject, "scheme"), *header = spec_text(inject, "header"),
		   *format = spec_text(inject, "format");
	const char *domain = spec_text(inject, "domain"), *username = spec_text(inject, "username");

	if (domain == NULL ||
	    (scheme == NULL
		     ? header == NULL
		     : !streq(scheme, "bearer") && !(streq(scheme, "basic") && username != NULL)))
		return error_set(err, EINVAL,
				 "each inject needs a domain, and a header, scheme bearer, or "
				 "scheme basic with a username");
	if (scheme != NULL)
		format = streq(scheme, "bearer") ? "Bearer %s" : NULL;
	else if (format == NULL && username == NULL)
		format = "%s";
	return secrets_add_target(binding, domain, header != NULL ? header : "Authorization",
				  format, username, err);
}

int kit_add_bindings(const struct kit *kit, json_t *bindings, struct error *err)
{
	const json_t *credential, *inject;
	size_t i, j;

	json_array_foreach(document_get(kit->spec, "credentials"), i, credential) {
		const char *service = spec_text(credential, "service"),
			   *variable = spec_text(credential, "apiKey.name");
		json_t *binding;

		if (service == NULL || name_check(service, err) < 0 ||
		    (variable != NULL && !secrets_is_variable(variable)))
			return error_set(err, EINVAL,
					 "each credential needs a service's name, and its apiKey a "
					 "variable's");
		binding = secrets_binding(bindings, service);
		json_array_append(json_object_get(binding, "variables"),
				  document_get(credential, "apiKey.name"));
		json_array_foreach(document_get(credential, "apiKey.inject"), j, inject)
			if (add_injection(binding, inject, err) < 0)
				return -EINVAL;
	}
	return 0;
}
