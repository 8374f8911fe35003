#include "config/dirs.h"

#include <glob.h>
#include <limits.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/pending.h"
#include "base/text.h"
#include "policy/name.h"

static struct {
	char *config;
	char *state;
	char *home;
} dirs;

static const char *absolute_variable(const char *name)
{
	const char *value = getenv(name);

	return value != NULL && value[0] == '/' ? value : NULL;
}

static char *choose_dir(const char *given, const char *kind, const char *xdg_variable,
			const char *xdg_default)
{
	const char *instance = getenv("SBX_HOME");
	const char *xdg = absolute_variable(xdg_variable);
	cleanup_free char *path = NULL;

	if (given != NULL)
		path = xstrdup(given);
	else if (instance != NULL && instance[0] != '\0')
		path = xprintf("%s/%s", instance, kind);
	else if (xdg != NULL)
		path = xprintf("%s/sbx", xdg);
	else
		path = xprintf("%s/%s/sbx", dirs.home, xdg_default);
	return path_resolve(path);
}

/* Programs live in PREFIX/bin and PREFIX/libexec/sbx. */
static char *find_prefix(void)
{
	cleanup_free char *dir = NULL;
	cleanup_free char *up = NULL;
	char self[PATH_MAX] = "";

	(void)!readlink("/proc/self/exe", self, sizeof(self) - 1);
	dir = path_parent(self);
	up = xprintf("%s/%s", dir, text_ends_with(dir, "/libexec/sbx") ? "../.." : "..");
	return path_normalise(up);
}

int dirs_init(const char *config, const char *state, struct error *err)
{
	const char *home = absolute_variable("HOME");

	dirs.home = home != NULL ? xstrdup(home) : dirs_account_home();
	if (dirs.home == NULL)
		return error_remedy(err, error_set(err, ENOENT, "this user has no home directory"),
				    "set HOME to an absolute path");
	dirs.config = choose_dir(config, "config", "XDG_CONFIG_HOME", ".config");
	dirs.state = choose_dir(state, "state", "XDG_STATE_HOME", ".local/state");
	pending_init(dirs.state);
	return 0;
}

int dirs_prepare_state(struct error *err)
{
	struct stat status;
	int result = file_make_dirs(dirs.state, err);

	if (result < 0)
		return result;
	if (stat(dirs.state, &status) < 0)
		return error_errno(err, "cannot use %s", dirs.state);
	if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid()) {
		result = error_set(err, EPERM, "%s is not a directory of this user's", dirs.state);
		return error_remedy(err, result, "set HOME or SBX_HOME to a directory of your own");
	}
	if ((status.st_mode & 077) != 0 && chmod(dirs.state, 0700) < 0)
		return error_errno(err, "cannot make %s private", dirs.state);
	return 0;
}

const char *dirs_config(void)
{
	return dirs.config;
}

const char *dirs_state(void)
{
	return dirs.state;
}

const char *dirs_home(void)
{
	return dirs.home;
}

char *dirs_account_home(void)
{
	struct passwd entry, *found = NULL;
	char strings[4 * KIB];

	getpwuid_r(getuid(), &entry, strings, sizeof(strings), &found);
	return found != NULL && found->pw_dir[0] == '/' ? xstrdup(found->pw_dir) : NULL;
}

char *dirs_expand_home(const char *path)
{
	return text_after(path, "~/") != NULL ? xprintf("%s%s", dirs.home, path + 1)
					      : xstrdup(path);
}

void dirs_find_files(const char *patterns, struct strlist *paths)
{
	cleanup_strlist struct strlist each = { 0 };

	strlist_split(&each, patterns, " ");
	strlist_foreach(pattern, &each) {
		glob_t found;

		if (glob(*pattern, GLOB_TILDE_CHECK, NULL, &found) != 0)
			continue;
		for (size_t i = 0; i < found.gl_pathc; i++)
			strlist_add(paths, found.gl_pathv[i]);
		globfree(&found);
	}
}

char *config_path(const char *name)
{
	return xprintf("%s/%s", dirs.config, name);
}

char *state_path(const char *format, ...)
{
	cleanup_free char *name = NULL;
	va_list values;

	va_start(values, format);
	name = xvprintf(format, values);
	va_end(values);
	return xprintf("%s/%s", dirs.state, name);
}

char *program_path(const char *name)
{
	cleanup_free char *prefix = find_prefix();

	return xprintf("%s/%s/%s", streq(prefix, "/") ? "" : prefix,
		       streq(name, "sbx") || streq(name, "sbxd") ? "bin" : "libexec/sbx", name);
}

int dirs_list_sandboxes(struct strlist *names, struct error *err)
{
	cleanup_free char *dir = state_path("sandboxes");
	cleanup_strlist struct strlist entries = { 0 };
	struct error ignored;
	int result = file_list(dir, &entries, err);

	strlist_foreach(entry, &entries)
		if (name_check(*entry, &ignored) == 0)
			strlist_add(names, *entry);
	return result;
}
