#include "sandbox/unmatched.h"

#include "base/file.h"
#include "sandbox/record.h"

#define UNMATCHED_FILE "unmatched"

int unmatched_save(const char *name, const struct strlist *patterns, struct error *err)
{
	cleanup_free char *path = sandbox_path(name, UNMATCHED_FILE);
	cleanup_free char *lines = strlist_join(patterns, "\n");

	return file_write(path, lines, err);
}

void unmatched_warn(const char *name)
{
	cleanup_free char *path = sandbox_path(name, UNMATCHED_FILE);
	cleanup_buffer struct buffer lines = { 0 };
	cleanup_strlist struct strlist patterns = { 0 };
	struct error err;

	file_read_optional(path, MIB, &lines, &err);
	strlist_split(&patterns, buffer_string(&lines), "\n");
	strlist_foreach(pattern, &patterns) {
		error_remedy(&err, error_set(&err, ENOENT, "--hide '%s' hides nothing", *pattern),
			     "a file that is made later is hidden only from the next start");
		error_print("warning", &err);
	}
}
