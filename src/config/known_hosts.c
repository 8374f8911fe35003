#include "config/known_hosts.h"

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "config/dirs.h"

char *known_hosts_path(const char *via)
{
	return via != NULL ? state_path("ssh/known_hosts.%s", via) : state_path("ssh/known_hosts");
}

int known_hosts_pin(const char *via, const char *key, struct error *err)
{
	cleanup_free char *path = known_hosts_path(via);
	cleanup_free char *dir = path_parent(path);
	cleanup_free char *line = NULL;
	const char *base64 = key != NULL ? text_after(key, "ssh-ed25519 ") : NULL;
	int result;

	if (base64 == NULL || !text_only(base64, TEXT_LETTERS_AND_DIGITS "+/="))
		return error_set(err, EPROTO, "the daemon did not name a valid host key");
	/* Only our own hosts are sent to this file, so one line serves every name. */
	line = xprintf("* %s\n", key);
	result = file_make_dirs(dir, err);
	return result < 0 ? result : file_replace(path, line, strlen(line), err);
}
