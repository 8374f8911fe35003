#include "sandbox/landlock.h"

#include <linux/landlock.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/tree.h"
#include "sandbox/record.h"

/* From version 3 of Landlock, which is newer than some headers. */
#define ACCESS_TRUNCATE (1ULL << 14)
#define FILE_WRITES (LANDLOCK_ACCESS_FS_WRITE_FILE | ACCESS_TRUNCATE)
#define ALL_WRITES                                                                                 \
	(FILE_WRITES | LANDLOCK_ACCESS_FS_REMOVE_DIR | LANDLOCK_ACCESS_FS_REMOVE_FILE |            \
	 LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_DIR |                              \
	 LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_MAKE_SOCK |                              \
	 LANDLOCK_ACCESS_FS_MAKE_FIFO | LANDLOCK_ACCESS_FS_MAKE_BLOCK |                            \
	 LANDLOCK_ACCESS_FS_MAKE_SYM | LANDLOCK_ACCESS_FS_REFER)

static const char *const writable[] = { SANDBOX_HOME, "/tmp", "/var/tmp", "/dev", "/run" };

static bool allow(int rules, const char *path, uint64_t handled)
{
	cleanup_close int fd = tree_open_host(path, O_PATH);
	struct landlock_path_beneath_attr rule = { .parent_fd = fd };
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return true;
	rule.allowed_access = handled & (S_ISDIR(status.st_mode) ? ALL_WRITES : FILE_WRITES);
	return syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0;
}

int landlock_restrict(const struct strlist *workspaces, struct error *err)
{
	long version =
		syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
	struct landlock_ruleset_attr attributes = {
		.handled_access_fs = ALL_WRITES & (version < 3 ? ~ACCESS_TRUNCATE : ~0ULL)
	};
	cleanup_close int rules =
		(int)syscall(SYS_landlock_create_ruleset, &attributes, sizeof(attributes), 0);
	bool ok = rules >= 0;

	for (size_t i = 0; i < ARRAY_SIZE(writable); i++)
		ok = ok && allow(rules, writable[i], attributes.handled_access_fs);
	strlist_foreach(path, workspaces)
		ok = ok && allow(rules, *path, attributes.handled_access_fs);
	if (!ok || syscall(SYS_landlock_restrict_self, rules, 0) < 0)
		return error_remedy(
			err, error_errno(err, "cannot apply Landlock"),
			"--strict needs Linux 5.19 or later, with landlock in its lsm= list");
	return 0;
}
