#include "config/authorized_keys.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/lines.h"
#include "config/dirs.h"
#include "config/log.h"
#include "policy/authorized_key.h"

static int line_admits(const char *line, const char *base64, const char *sandbox, struct error *err)
{
	struct authorized_key key = { 0 };
	int result = authorized_key_parse(line, &key, err);

	if (result == 0)
		result = authorized_key_admits(&key, base64, sandbox);
	authorized_key_free(&key);
	return result;
}

static bool file_admits(const char *name, const char *base64, const char *sandbox)
{
	cleanup_free char *path = dirs_expand_home(name);
	cleanup_buffer struct buffer text = { 0 };
	struct stat status;
	struct error err;
	struct lines lines;
	const char *line;

	if (file_read(path, MIB, &text, &err) < 0) {
		log_error(&err);
		return false;
	}
	if (stat(path, &status) < 0 || (status.st_mode & S_IWOTH) != 0) {
		log_line("ignored %s: anyone may write to it; run chmod o-w on it", path);
		return false;
	}
	if (!lines_begin(&lines, &text)) {
		log_line("ignored %s: save it as UTF-8, with LF or CRLF line endings", path);
		return false;
	}
	while ((line = lines_next(&lines)) != NULL) {
		int result = line_admits(line, base64, sandbox, &err);

		if (result > 0)
			return true;
		if (result < 0)
			log_line("%s:%d: %s", path, lines.number, err.message);
	}
	return false;
}

bool authorized_keys_admit(const struct strlist *setting, const char *base64, const char *sandbox)
{
	struct error ignored;

	strlist_foreach(item, setting)
		if (strchr("/~", (*item)[0]) != NULL
			    ? file_admits(*item, base64, sandbox)
			    : line_admits(*item, base64, sandbox, &ignored) > 0)
			return true;
	return false;
}
