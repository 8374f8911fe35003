#include "sandbox/guard.h"

#include "base/path.h"
#include "config/dirs.h"
#include "policy/mount.h"

static void add_home(struct mount_guards *guards, const char *home)
{
	cleanup_free char *ssh = xprintf("%s/.ssh", home);

	strlist_take(&guards->homes, path_resolve(home));
	strlist_take(&guards->secrets, path_resolve(ssh));
}

static void collect(struct mount_guards *guards)
{
	static const char *const programs[] = { "sbx", "sbxd", "sbx-launch", "sbx-init" };
	cleanup_free char *account_home = dirs_account_home();

	add_home(guards, dirs_home());
	if (account_home != NULL)
		add_home(guards, account_home);
	strlist_add(&guards->secrets, dirs_config());
	strlist_add(&guards->secrets, dirs_state());
	for (size_t i = 0; i < ARRAY_SIZE(programs); i++)
		strlist_take(&guards->programs, program_path(programs[i]));
}

int guard_workspaces(const struct sandbox *sandbox, struct error *err)
{
	struct mount_guards guards = { 0 };
	int result = 0;

	collect(&guards);
	for (size_t i = 0; i < sandbox->workspace_count && result == 0; i++) {
		const struct workspace *workspace = &sandbox->workspaces[i];

		result = mount_check(&guards, workspace->source, workspace->target,
				     !workspace->read_only, err);
	}
	mount_guards_free(&guards);
	return result;
}

void guard_private_dirs(struct strlist *dirs)
{
	struct mount_guards guards = { 0 };

	collect(&guards);
	strlist_extend(dirs, &guards.homes);
	strlist_extend(dirs, &guards.secrets);
	mount_guards_free(&guards);
}
