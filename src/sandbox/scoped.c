#include "sandbox/scoped.h"

#include "base/lock.h"
#include "config/dirs.h"
#include "sandbox/record.h"

#define SCOPED_VERSION 1
#define LOCK_TIMEOUT_MS 10000

char *scoped_path(const char *sandbox, const char *file)
{
	return sandbox != NULL ? sandbox_path(sandbox, file) : state_path("%s", file);
}

int scoped_load(const char *sandbox, const char *file, json_t **document, struct error *err)
{
	cleanup_free char *path = scoped_path(sandbox, file);
	int result = document_load(path, SCOPED_VERSION, document, err);

	if (result == -ENOENT)
		*document = json_object();
	return result == -ENOENT ? 0 : result;
}

int scoped_edit(const char *sandbox, const char *file, json_t **document, struct error *err)
{
	cleanup_free char *path = state_path("scoped.lock");
	cleanup_sandbox struct sandbox existing = { 0 };
	cleanup_close int lock = -1;
	int result;

	if ((result = dirs_prepare_state(err)) < 0 ||
	    (sandbox != NULL && (result = sandbox_load(sandbox, &existing, err)) < 0))
		return result;
	if ((lock = lock_take(path, LOCK_TIMEOUT_MS)) < 0)
		return error_errno(err, "cannot lock %s", path);
	result = scoped_load(sandbox, file, document, err);
	return result < 0 ? result : take_fd(&lock);
}

int scoped_commit(const char *sandbox, const char *file, json_t *document, struct error *err)
{
	cleanup_free char *path = scoped_path(sandbox, file);

	return document_write(path, SCOPED_VERSION, document, err);
}

int scoped_save(const char *sandbox, const char *file, json_t *document, struct error *err)
{
	cleanup_free char *path = scoped_path(sandbox, file);

	return document_save(path, SCOPED_VERSION, document, err);
}

json_t *scoped_member(json_t *document, const char *name)
{
	if (!json_is_object(json_object_get(document, name)))
		json_object_set_new(document, name, json_object());
	return json_object_get(document, name);
}
