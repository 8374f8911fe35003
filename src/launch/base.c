#include "launch/base.h"

#include <config.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/lock.h"
#include "base/pack.h"
#include "base/path.h"
#include "base/progress.h"
#include "base/text.h"
#include "base/tree.h"
#include "config/dirs.h"
#include "launch/registries.h"
#include "sandbox/furnish.h"
#include "sandbox/owner.h"
#include "sandbox/protocol.h"
#include "sandbox/scratch.h"

#define BASES "bases"
#define JOB "Preparing the host's tools for sandboxes, once"
#define WAIT_STEP_MS 1000

static const char *const program_dirs[] = { "/usr",   "/bin",   "/sbin",  "/lib",
					    "/lib32", "/lib64", "/libx32" };

/* A change to any of these means that the host's packages or settings have changed. */
static const char *const witnesses[] = {
	"/var/lib/dpkg/status",
	"/var/lib/apt/lists",
	"/var/lib/rpm",
	"/var/lib/pacman/local",
	"/etc/ld.so.cache",
	"/etc/localtime",
	"/etc/ssl/certs",
	"/usr/bin",
	"/usr/local/bin",
	"/usr/local/lib",
	"/etc/apt",
	"/etc/apt/apt.conf.d",
	"/etc/apt/sources.list",
	"/etc/apt/sources.list.d",
};

/* The rest of /var holds mail, logs and services' data. */
static const char *const copied_dirs[] = {
	"/etc",         "/var/lib/dpkg", "/var/lib/apt",          "/var/cache/debconf",
	"/var/lib/ucf", "/var/lib/pam",  "/var/cache/fontconfig",
};

/* Only what every user may read is copied. Of that, these are the host's own, or often secret. */
static const char *const left_out[] = {
	"/etc/apt/auth.conf*",
	"/etc/environment*",
	"/etc/profile.d/*",
	"/etc/gitconfig",
	"/etc/npmrc",
	"/etc/pip.conf",
	"/etc/netrc",
	"/etc/docker",
	"/etc/kubernetes",
	"/etc/rancher",
	"/etc/NetworkManager",
	"/etc/netplan",
	"/etc/network/interfaces*",
	"/etc/systemd/system/*",
	"/etc/cron*/*",
	"/etc/crontab",
	"/etc/crypttab",
	"/etc/fstab",
	"/etc/ssh/ssh_host_*",
	"/etc/sub[ug]id*",
	"/etc/passwd-",
	"/etc/group-",
	"/etc/.git",
	"*/.env",
	"*.key",
	"*-old",
};

static const char *const empty_dirs[] = {
	"/var/cache/apt/archives/partial",
	"/var/lib/apt/lists/partial",
	"/var/log/apt",
	"/var/spool",
	"/srv",
};

void base_lent_dirs(struct strlist *dirs)
{
	struct stat status;

	for (size_t i = 0; i < ARRAY_SIZE(program_dirs); i++)
		if (lstat(program_dirs[i], &status) == 0 && S_ISDIR(status.st_mode))
			strlist_add(dirs, program_dirs[i]);
}

static char *current_stamp(void)
{
	cleanup_buffer struct buffer facts = { 0 };
	struct stat status;

	buffer_add_string(&facts, PACKAGE_VERSION);
	for (size_t i = 0; i < ARRAY_SIZE(witnesses); i++)
		if (lstat(witnesses[i], &status) == 0)
			buffer_printf(&facts, " %zu %ld.%ld", i, status.st_mtim.tv_sec,
				      status.st_mtim.tv_nsec);
	return xprintf("%016" PRIx64, text_hash(facts.data));
}

struct copying {
	const char *source;
	bool directories_only;
};

static bool is_wanted(const struct walk_entry *entry, void *context)
{
	const struct copying *copying = context;
	mode_t needed = entry->type == DT_DIR ? S_IROTH | S_IXOTH : S_IROTH;
	cleanup_free char *path = NULL;
	struct stat status;

	if (copying->directories_only && entry->type != DT_DIR)
		return false;
	progress_report(JOB ": %s/%s", copying->source, entry->path);
	path = xprintf("%s/%s", copying->source, entry->path);
	for (size_t i = 0; i < ARRAY_SIZE(left_out) && !copying->directories_only; i++)
		if (fnmatch(left_out[i], path, 0) == 0)
			return false;
	return entry->open_error == 0 && !path_contains(dirs_state(), path) &&
	       !path_contains(dirs_config(), path) &&
	       fstatat(entry->parent, entry->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	       (status.st_mode & needed) == needed;
}

static int copy(const char *source, bool directories_only, int top, struct error *err)
{
	cleanup_free char *parent_path = path_parent(source);
	cleanup_close int parent =
		access(source, R_OK) == 0 ? tree_make_following(top, parent_path) : -1;
	int result;

	if (parent < 0)
		return errno == ENOENT || errno == EACCES
			       ? 0
			       : error_errno(err, "cannot copy %s", source);
	result = pack_copy(AT_FDCWD, source, is_wanted,
			   &(struct copying){ source, directories_only }, parent, path_last(source),
			   err);
	return result < 0 ? error_prefix(err, result, "cannot copy %s", source) : 0;
}

/* A link such as /bin is copied, and a directory gets a mount point and a skeleton. */
static int add_program_dir(const char *dir, int root, int skeleton, struct error *err)
{
	struct stat status;

	if (lstat(dir, &status) < 0)
		return 0;
	if (!S_ISDIR(status.st_mode))
		return copy(dir, false, root, err);
	return mkdirat(root, dir + 1, 0755) < 0 ? error_errno(err, "cannot make %s", dir)
						: copy(dir, true, skeleton, err);
}

static int fill(int top, struct error *err)
{
	cleanup_close int root = tree_make_following(top, "/" BASE_ROOT);
	cleanup_close int skeleton = tree_make_following(top, "/" BASE_SKELETON);
	int result = furnish_file(top, "/" BASE_LOCK, "", 0, err);

	for (size_t i = 0; i < ARRAY_SIZE(program_dirs) && result == 0; i++)
		result = add_program_dir(program_dirs[i], root, skeleton, err);
	for (size_t i = 0; i < ARRAY_SIZE(copied_dirs) && result == 0; i++)
		result = copy(copied_dirs[i], false, root, err);
	for (size_t i = 0; i < ARRAY_SIZE(empty_dirs) && result == 0; i++) {
		cleanup_close int made = tree_make_following(root, empty_dirs[i]);

		result = made < 0 ? error_errno(err, "cannot make %s", empty_dirs[i]) : 0;
	}
	/* For scripts that name the host's sudo outright, which cannot work here. */
	if (result == 0 && (symlinkat("/run", root, "var/run") < 0 ||
			    symlinkat("/run/lock", root, "var/lock") < 0 ||
			    symlinkat(INIT_SUDO, skeleton, "usr/bin/sudo") < 0))
		result = error_errno(err, "cannot make a link");
	if (result < 0 || (result = registries_fit(root, err)) < 0)
		return result;
	return furnish_root(root, true, err);
}

static int build(const char *dir, struct error *err)
{
	cleanup_scratch struct scratch draft = SCRATCH_NONE;
	int result;

	if ((result = scratch_make(&draft, err)) < 0 || (result = fill(draft.lock, err)) < 0 ||
	    (result = owner_give(draft.path, err)) < 0 ||
	    (result = scratch_sync(draft.path, JOB, err)) < 0 ||
	    (result = scratch_commit(&draft, dir, err)) < 0)
		return error_prefix(err, result, "cannot prepare the host's tools");
	return 0;
}

static void *discard(void *dir)
{
	struct error ignored;

	scratch_discard(dir, &ignored);
	return NULL;
}

static void collect_unused(const char *all, const char *current)
{
	cleanup_strlist struct strlist stamps = { 0 };
	struct error ignored;

	file_list(all, &stamps, &ignored);
	strlist_foreach(stamp, &stamps) {
		cleanup_free char *dir = xprintf("%s/%s", all, *stamp);
		cleanup_free char *lock = xprintf("%s/" BASE_LOCK, dir);
		cleanup_close int exclusion =
			streq(*stamp, current) ? -1 : lease_exclude_all(lock, 0);

		/* This can take longer than the daemon waits for a silent launcher. */
		if (exclusion >= 0)
			progress_await(discard, dir, JOB ": removing an old copy");
	}
}

int base_acquire(char **dir, struct error *err)
{
	cleanup_free char *named = state_path(BASES);
	cleanup_free char *all = path_resolve(named);
	cleanup_free char *stamp = current_stamp();
	cleanup_free char *lock = xprintf("%s/%s/" BASE_LOCK, all, stamp);
	cleanup_close int building = -1;
	int lease, result;

	*dir = path_parent(lock);
	while ((lease = lease_take(lock, 0)) < 0 || access(lock, F_OK) < 0) {
		close_fd(&lease);
		if (building >= 0) {
			if ((result = build(*dir, err)) < 0)
				return result;
			collect_unused(all, stamp);
			continue;
		}
		progress_report(JOB);
		if ((result = file_make_dirs(all, err)) < 0)
			return result;
		if ((building = lock_take(all, WAIT_STEP_MS)) < 0 && errno != EAGAIN)
			return error_errno(err, "cannot lock %s", all);
	}
	return lease;
}
