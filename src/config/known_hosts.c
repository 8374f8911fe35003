#include "config/known_hosts.h"

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "config/dirs.h"

char *known_hosts_path(const char *via)
{
	return via != NULL ? state_path("ssh/known_hosts.%s", via) : state_path("ssh/known_hosts");
}

int known_hosts_format(const char *host, const char *keys, struct buffer *lines, struct error *err)
{
	cleanup_strlist struct strlist each = { 0 };

	if (keys == NULL || strchr(keys, ' ') == NULL ||
	    !text_only(keys, TEXT_LETTERS_AND_DIGITS "+/=-, "))
		return error_set(err, EPROTO, "the daemon did not name a valid host key");
	strlist_split(&each, keys, ",");
	strlist_foreach(key, &each)
		buffer_printf(lines, "%s %s\n", host, *key);
	return 0;
}

int known_hosts_pin(const char *via, const char *keys, struct error *err)
{
	cleanup_free char *path = known_hosts_path(via);
	cleanup_free char *dir = path_parent(path);
	cleanup_buffer struct buffer lines = { 0 };
	int result;

	/* Only our own hosts are sent to this file, so one pattern serves every name. */
	if ((result = known_hosts_format("*", keys, &lines, err)) < 0 ||
	    (result = file_make_dirs(dir, err)) < 0)
		return result;
	return file_replace(path, lines.data, lines.size, err);
}
