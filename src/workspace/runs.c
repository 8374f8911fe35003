#include "workspace/runs.h"

#include <sys/pidfd.h>
#include <sys/stat.h>

#include "base/document.h"
#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "base/tree.h"
#include "config/dirs.h"

#define RUNS_DIR "runs"
#define RECORD_FILE "run.json"
#define RECORD_VERSION 1
#define KEPT_SECONDS 3600

char *run_path(const char *id, const char *file)
{
	return state_path(RUNS_DIR "/%s/%s", id, file);
}

int run_save(const char *id, json_t *record, struct error *err)
{
	cleanup_free char *path = run_path(id, RECORD_FILE);

	return document_save(path, RECORD_VERSION, record, err);
}

int run_open_supervisor(const json_t *record)
{
	const char *identity = json_string_value(json_object_get(record, "supervisor"));
	pid_t pid = identity != NULL ? (pid_t)strtol(identity, NULL, 10) : 0;
	cleanup_close int pidfd = pidfd_open(pid, 0);

	return pidfd >= 0 && process_is(identity) ? take_fd(&pidfd) : -1;
}

/* Saving the record renews the directory's time. */
static bool is_stale(const char *id)
{
	static const char *const files[] = { ".", RUN_LOG };

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		cleanup_free char *path = run_path(id, files[i]);
		struct stat status;

		if (stat(path, &status) == 0 && time(NULL) - status.st_mtime <= KEPT_SECONDS)
			return false;
	}
	return true;
}

static int not_found(const char *id, struct error *err)
{
	return error_set(err, ENOENT,
			 "there is no run '%.80s'; one is kept for an hour after its end", id);
}

static int load(const char *id, json_t **record, struct error *err)
{
	cleanup_free char *path = run_path(id, RECORD_FILE);
	int result = text_only(id, TEXT_LETTERS_AND_DIGITS)
			     ? document_load(path, RECORD_VERSION, record, err)
			     : -ENOENT;

	return result == -ENOENT ? not_found(id, err) : result;
}

int run_load(const char *id, json_t **record, struct error *err)
{
	int result = load(id, record, err);
	const char *supervisor = json_string_value(json_object_get(*record, "supervisor"));

	if (result < 0 || (supervisor != NULL && process_is(supervisor)))
		return result;
	/* It may have saved the outcome just now. */
	json_decref(*record);
	*record = NULL;
	if ((result = load(id, record, err)) < 0)
		return result;
	if (json_object_del(*record, "supervisor") == 0)
		json_object_update_new(*record,
				       json_pack("{s:s, s:s}", "status", "failed", "message",
						 "the run was killed, or the machine went down"));
	return is_stale(id) ? not_found(id, err) : 0;
}

int runs_list(struct strlist *ids, struct error *err)
{
	cleanup_free char *dir = state_path(RUNS_DIR);

	return file_list(dir, ids, err);
}

void runs_sweep(void)
{
	cleanup_strlist struct strlist ids = { 0 };
	struct error ignored;

	runs_list(&ids, &ignored);
	strlist_foreach(id, &ids) {
		cleanup_free char *dir = state_path(RUNS_DIR "/%s", *id);
		json_auto_t *record = NULL;

		if (is_stale(*id) && run_load(*id, &record, &ignored) == -ENOENT)
			tree_remove(AT_FDCWD, dir, &ignored);
	}
}
