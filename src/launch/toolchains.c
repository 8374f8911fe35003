#include "launch/toolchains.h"

#include "base/path.h"
#include "config/dirs.h"
#include "sandbox/guard.h"

/*
 * Only what holds installed programs. The folders around these hold credentials, as
 * ~/.cargo/credentials.toml does. Paths are relative to the home.
 */
static const struct folder {
	const char *path;
	bool writable;        /* Packages get installed into it, so it has a private layer. */
	const char *programs; /* For PATH. In a pattern, the last * stands for a version. */
	const char *variable; /* Is set to `home`. */
	const char *home;
} folders[] = {
	{ ".nvm/versions", true, ".nvm/versions/node/*/bin" },
	{ ".rustup/toolchains", true, NULL, "RUSTUP_HOME", ".rustup" },
	{ ".rustup/settings.toml" },
	{ ".cargo/bin", false, ".cargo/bin" },
	{ ".pyenv/versions", true, NULL, "PYENV_ROOT", ".pyenv" },
	{ ".pyenv/shims", true, ".pyenv/shims" },
	{ ".pyenv/bin", false, ".pyenv/bin" },
	{ ".pyenv/libexec" },
	{ ".pyenv/pyenv.d" },
	{ ".pyenv/version" },
	{ ".local/share/uv/python", true, NULL, "UV_PYTHON_INSTALL_DIR", ".local/share/uv/python" },
	{ ".local/bin/uv", false, ".local/bin" },
	{ ".local/bin/uvx" },
	{ ".local/share/mise/installs", true, ".local/share/mise/installs/*/*/bin" },
};

/* npm can keep a token beside the program. */
static const char *const masked[] = {
	".nvm/versions/node/*/etc/npmrc",
	".local/share/mise/installs/node/*/etc/npmrc",
};

static void find(const char *pattern, struct strlist *paths)
{
	cleanup_free char *full = xprintf("~/%s", pattern);

	dirs_find_files(full, paths);
}

/* Two folders of programs are versions of one tool if they differ only in the folder above. */
static bool same_tool(const char *a, const char *b)
{
	cleanup_free char *a_up = xprintf("%s/../..", a), *b_up = xprintf("%s/../..", b);
	cleanup_free char *a_tool = path_normalise(a_up), *b_tool = path_normalise(b_up);

	return streq(a_tool, b_tool);
}

/* The version that the sandbox's creator had on PATH wins, and otherwise the newest. */
static bool is_better(const char *a, const char *b, const struct strlist *host_path)
{
	if (strlist_contains(host_path, a) != strlist_contains(host_path, b))
		return strlist_contains(host_path, a);
	return strverscmp(a, b) > 0;
}

static void add_to_path(const char *pattern, const struct strlist *host_path, struct plan *plan)
{
	cleanup_strlist struct strlist candidates = { 0 };

	find(pattern, &candidates);
	strlist_sort(&candidates);
	strlist_foreach(candidate, &candidates) {
		bool beaten = strchr(*candidate, ':') != NULL;

		strlist_foreach(rival, &candidates)
			beaten = beaten || (same_tool(*rival, *candidate) &&
					    is_better(*rival, *candidate, host_path));
		if (!beaten)
			strlist_add(&plan->tool_path, *candidate);
	}
}

static void lend(const struct layout *layout, const struct folder *folder, struct plan *plan)
{
	cleanup_free char *joined = xprintf("%s/%s", dirs_home(), folder->path);
	cleanup_free char *target = path_normalise(joined);
	cleanup_free char *source = realpath(target, NULL);
	struct error refused;

	if (source == NULL || guard_copy(source, &refused) < 0)
		return;
	if (folder->writable)
		layout_lend_writable(layout, plan, source, target, STEP_MAP_OWNER | STEP_OPTIONAL);
	else
		plan_add(plan, STEP_BIND, source, target,
			 STEP_MAP_OWNER | STEP_OPTIONAL | STEP_READ_ONLY);
	if (folder->programs != NULL)
		add_to_path(folder->programs, &layout->sandbox->host_path, plan);
	if (folder->variable != NULL)
		plan_set_variable(plan, "%s=%s/%s", folder->variable, dirs_home(), folder->home);
}

void toolchains_lend(const struct layout *layout, struct plan *plan)
{
	cleanup_strlist struct strlist secrets = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		lend(layout, &folders[i], plan);
	for (size_t i = 0; i < ARRAY_SIZE(masked); i++)
		find(masked[i], &secrets);
	strlist_foreach(secret, &secrets) {
		cleanup_free char *real = path_resolve(*secret);
		const char *version = strstr(real, "/node/");
		const char *spelled = strstr(*secret, "/node/");

		/* mise also links to each version under shorter names. */
		if (version != NULL && streq(version, spelled))
			plan_add_mask(plan, layout->sandbox->name, *secret, false);
	}
}
