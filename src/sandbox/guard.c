#include "sandbox/guard.h"

#include <unistd.h>

#include "base/path.h"
#include "config/dirs.h"
#include "config/settings.h"
#include "policy/mount.h"

static void add_home(struct mount_guards *guards, const char *home)
{
	cleanup_free char *ssh = xprintf("%s/.ssh", home);

	strlist_take(&guards->homes, path_resolve(home));
	strlist_take(&guards->secrets, path_resolve(ssh));
}

char *guard_copies_root(void)
{
	cleanup_settings struct settings settings = { 0 };
	cleanup_free char *named = NULL;
	cleanup_free char *real = NULL;
	struct error ignored;

	settings_load(&settings, &ignored);
	named = dirs_expand_home(settings_string(&settings, SETTING_COPIES));
	if (named[0] == '\0')
		return xstrdup(dirs_state());
	real = path_resolve(named);
	return xprintf("%s/sbx-%u", streq(real, "/") ? "" : real, geteuid());
}

static void collect(struct mount_guards *guards)
{
	static const char *const programs[] = { "sbx",        "sbxd",      "sbx-launch", "sbx-init",
						"sbx-bridge", "sbx-image", "sbx-egress", "sbx-wait",
						"sbx-trunk",  "sbx-git",   "sbx-api",    "kits" };
	cleanup_free char *account_home = dirs_account_home();

	add_home(guards, dirs_home());
	if (account_home != NULL)
		add_home(guards, account_home);
	strlist_add(&guards->secrets, dirs_config());
	strlist_add(&guards->secrets, dirs_state());
	strlist_take(&guards->secrets, guard_copies_root());
	for (size_t i = 0; i < ARRAY_SIZE(programs); i++)
		strlist_take(&guards->programs, program_path(programs[i]));
}

int guard_mounts(const struct workspace *mounts, size_t count, struct error *err)
{
	struct mount_guards guards = { 0 };
	int result = 0;

	collect(&guards);
	for (size_t i = 0; i < count && result == 0; i++)
		result = mount_check(&guards, mounts[i].source, mounts[i].target,
				     !mounts[i].read_only, err);
	mount_guards_free(&guards);
	return result;
}

int guard_copy(const char *path, struct error *err)
{
	return guard_mounts(&(struct workspace){ (char *)path, "/copy", true }, 1, err);
}

void guard_private_dirs(struct strlist *dirs)
{
	struct mount_guards guards = { 0 };

	collect(&guards);
	strlist_extend(dirs, &guards.homes);
	strlist_extend(dirs, &guards.secrets);
	mount_guards_free(&guards);
}
