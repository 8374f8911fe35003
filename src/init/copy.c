#include "init/copy.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/pack.h"
#include "base/path.h"

static int receive(const char *path, const char *name, struct error *err)
{
	cleanup_close int dir = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	cleanup_free char *parent = path_parent(path);

	umask(0);
	if (dir >= 0)
		return unpack(STDIN_FILENO, dir, name, err);
	if (path_last(path)[0] == '\0')
		return error_errno(err, "cannot copy into %s", path);
	dir = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return dir < 0 ? error_errno(err, "cannot copy to %s", path)
		       : unpack(STDIN_FILENO, dir, path_last(path), err);
}

int copy_main(int argc, char **argv)
{
	cleanup_free char *real =
		argc == 3 && streq(argv[1], "follow") ? path_resolve(argv[2]) : NULL;
	struct error err;
	int result;

	if (argc == 4)
		result = receive(argv[2], argv[3], &err);
	else if (argc == 3)
		result = pack(AT_FDCWD, real != NULL ? real : argv[2], NULL, NULL, STDOUT_FILENO,
			      &err);
	else
		result = error_set(&err, EINVAL, "this is run by sbx cp");
	if (result < 0)
		fputs(err.message, stderr);
	return result < 0;
}
