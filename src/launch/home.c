#include "launch/home.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/pack.h"
#include "base/path.h"
#include "base/progress.h"
#include "base/tree.h"
#include "config/dirs.h"
#include "launch/base.h"
#include "sandbox/guard.h"
#include "sandbox/host_path.h"
#include "sandbox/owner.h"
#include "sandbox/scratch.h"

/* A dotfiles folder is often a repository, whose config can hold a token. */
static bool is_wanted(const struct walk_entry *entry, void *context)
{
	(void)context;
	progress_report("Making the sandbox's home");
	return !streq(entry->name, ".git");
}

/* An image may have put the agent's tools in its home already. */
static int copy_start_files(const struct layout *layout, int home, struct error *err)
{
	static const char *const sources[] = { "/etc/skel", SANDBOX_HOME };
	cleanup_free char *root = layout->base != NULL ? xprintf("%s/" BASE_ROOT, layout->base)
						       : template_path(layout->image->id, "root");
	int result = 0;

	for (size_t i = 0; i < ARRAY_SIZE(sources) && result == 0; i++) {
		cleanup_free char *path = xprintf("%s%s", root, sources[i]);
		cleanup_close int source = tree_open_host(path, O_PATH | O_DIRECTORY);

		if (source >= 0)
			result = pack_copy(source, ".", is_wanted, NULL, home, ".", err);
	}
	return result;
}

int home_copy_dotfiles(const struct layout *layout, int home, struct error *err)
{
	const char *setting = settings_string(layout->settings, SETTING_DOTFILES);
	cleanup_free char *named = dirs_expand_home(setting);
	cleanup_free char *path = NULL;
	int result;

	if (setting[0] == '\0')
		return 0;
	if ((result = host_path_resolve(named, true, &path, err)) < 0 ||
	    (result = guard_copy(path, err)) < 0 ||
	    (result = pack_copy(AT_FDCWD, path, is_wanted, NULL, home, ".", err)) < 0)
		return error_remedy(err, result, "correct the setting sandbox.dotfiles");
	return 0;
}

int home_prepare(const struct layout *layout, struct error *err)
{
	cleanup_free char *home = sandbox_path(layout->sandbox->name, "home");
	cleanup_scratch struct scratch draft = SCRATCH_NONE;
	int result;

	if (access(home, F_OK) == 0)
		return 0;
	if ((result = scratch_make(&draft, err)) < 0 ||
	    (result = copy_start_files(layout, draft.lock, err)) < 0 ||
	    (result = home_copy_dotfiles(layout, draft.lock, err)) < 0 ||
	    (result = owner_give(draft.path, err)) < 0)
		return result;
	return chmod(draft.path, 0755) < 0 ? error_errno(err, "cannot make %s", home)
					   : scratch_commit(&draft, home, err);
}
