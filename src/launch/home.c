#include "launch/home.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "sandbox/record.h"
#include "sandbox/scratch.h"

#define SKELETON "/etc/skel"

static int copy_start_file(const char *name, int home, const struct identity *identity,
			   struct error *err)
{
	cleanup_free char *source = xprintf(SKELETON "/%s", name);
	cleanup_buffer struct buffer text = { 0 };
	cleanup_close int copy = -1;
	struct stat status;

	if (stat(source, &status) < 0 || !(status.st_mode & S_IROTH) ||
	    file_read(source, MIB, &text, err) < 0)
		return 0;
	copy = openat(home, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	if (copy < 0 || fd_write_all(copy, text.data, text.size) < 0 ||
	    fchown(copy, identity->uid, identity->gid) < 0)
		return error_errno(err, "cannot copy %s to the sandbox's home", source);
	return 0;
}

int home_prepare(const char *name, const struct identity *identity, struct error *err)
{
	cleanup_free char *home = sandbox_path(name, "home");
	cleanup_scratch struct scratch draft = SCRATCH_NONE;
	cleanup_strlist struct strlist files = { 0 };
	int result;

	if (access(home, F_OK) == 0)
		return 0;
	if ((result = scratch_make(&draft, err)) < 0 ||
	    (result = file_list(SKELETON, &files, err)) < 0)
		return result;
	strlist_foreach(file, &files)
		if ((result = copy_start_file(*file, draft.lock, identity, err)) < 0)
			return result;
	if (chown(draft.path, identity->uid, identity->gid) < 0 || chmod(draft.path, 0755) < 0 ||
	    rename(draft.path, home) < 0)
		return error_errno(err, "cannot make %s", home);
	return 0;
}
