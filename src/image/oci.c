#include "image/oci.h"

#include <unistd.h>

#include "base/document.h"
#include "base/process.h"
#include "base/text.h"
#include "base/wire.h"
#include "image/extract.h"
#include "sandbox/scratch.h"

#define PULL_TIMEOUT_MS (3600 * 1000)

static int pull(const char *reference, const char *dir, struct error *err)
{
	cleanup_free char *destination = xprintf("dir:%s", dir);
	char *argv[] = { "skopeo", "copy", "--quiet", "--", (char *)reference, destination, NULL };
	cleanup_buffer struct buffer output = { 0 };
	cleanup_buffer struct buffer errors = { 0 };
	const char *said;
	int result;

	wire_post(STDOUT_FILENO, message_from_progress("Fetching the image"));
	result = process_capture(argv, PULL_TIMEOUT_MS, &output, &errors, err);
	if (result == -ENOENT)
		return error_remedy(err, result, "images need skopeo; install that package");
	if (result <= 0)
		return result;
	said = strstr(buffer_string(&errors), "msg=");
	said = said != NULL ? said + strlen("msg=") : buffer_string(&errors);
	return error_remedy(
		err,
		error_set(err, EIO, "cannot fetch %s: %.*s", reference, (int)strcspn(said, "\n"),
			  said),
		"a template is a name from sbx template ls, a path with a / in it, or an image");
}

/* skopeo names each blob after its digest. */
static char *blob_path(const char *dir, const json_t *descriptor)
{
	const char *digest = json_string_value(json_object_get(descriptor, "digest"));
	const char *hex = digest != NULL ? strchr(digest, ':') : NULL;

	return xprintf("%s/%s", dir,
		       hex != NULL && text_only(hex + 1, "0123456789abcdef") ? hex + 1 : "invalid");
}

static int unpack_image(const char *dir, int root, struct template_info *info, struct error *err)
{
	cleanup_free char *manifest_path = xprintf("%s/manifest.json", dir);
	json_auto_t *manifest = json_load_file(manifest_path, 0, NULL);
	cleanup_free char *config_path = blob_path(dir, json_object_get(manifest, "config"));
	json_auto_t *config = json_load_file(config_path, 0, NULL);
	json_t *layer;
	size_t i;

	if (config == NULL)
		return error_remedy(err, error_set(err, ENOTSUP, "the image has no configuration"),
				    "use an OCI image, or a Docker image of schema 2");
	json_array_foreach(json_object_get(manifest, "layers"), i, layer) {
		cleanup_free char *path = blob_path(dir, layer);
		cleanup_template struct template_info unmarked = { 0 };
		int result = extract(path, root, &unmarked, err);

		if (result < 0)
			return result;
	}
	document_to_strings(json_object_get(json_object_get(config, "config"), "Env"), &info->env);
	return 0;
}

int oci_import(const char *reference, int root, struct template_info *info, struct error *err)
{
	cleanup_scratch struct scratch download = SCRATCH_NONE;
	int result;

	if ((result = scratch_make(&download, err)) < 0 ||
	    (result = pull(reference, download.path, err)) < 0)
		return result;
	return unpack_image(download.path, root, info, err);
}
