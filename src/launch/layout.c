#include "launch/layout.h"

#include <unistd.h>

#include "base/path.h"
#include "base/tree.h"
#include "launch/base.h"
#include "launch/network.h"
#include "launch/runtime.h"
#include "launch/toolchains.h"
#include "launch/workspaces.h"
#include "sandbox/guard.h"
#include "sandbox/layer.h"

static const struct {
	const char *type, *target, *options;
	unsigned flags;
} filesystems[] = {
	{ "proc", "/proc", "", 0 },
	{ "sysfs", "/sys", "", STEP_READ_ONLY | STEP_OPTIONAL },
	{ "tmpfs", "/dev", "mode=0755", 0 },
	{ "devpts", "/dev/pts", "ptmxmode=0666,mode=0620", STEP_DEVICE },
	{ "tmpfs", "/dev/shm", "mode=1777", 0 },
	{ "tmpfs", "/tmp", "mode=1777", 0 },
	{ "tmpfs", "/run", "mode=0755", 0 },
};

static const char *const devices[] = {
	"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty",
};

static const struct {
	const char *path, *leads_to;
} links[] = {
	{ "/dev/ptmx", "pts/ptmx" },          { "/dev/fd", "/proc/self/fd" },
	{ "/dev/stdin", "/proc/self/fd/0" },  { "/dev/stdout", "/proc/self/fd/1" },
	{ "/dev/stderr", "/proc/self/fd/2" },
};

bool layout_has(const struct layout *layout, const char *path)
{
	bool is_ours = layout->sandbox->engine.kind == ENGINE_NONE;
	cleanup_free char *root_path =
		is_ours && layout->base == NULL ? template_path(layout->image->id, "root") : NULL;
	cleanup_close int root = root_path != NULL ? open(root_path, O_PATH | O_CLOEXEC) : -1;
	cleanup_close int found = root >= 0 ? tree_open_following(root, path, O_PATH) : -1;

	return root_path != NULL ? found >= 0 : is_ours && access(path, F_OK) == 0;
}

static struct step *add_overlay(const struct layout *layout, struct plan *plan, const char *target,
				unsigned flags)
{
	cleanup_free char *layer = layer_path(layout->sandbox->name, target);
	cleanup_free char *within = xprintf("root%s", target);
	struct step *step = plan_add(plan, STEP_OVERLAY, layer, target, flags);

	if (layout->image != NULL)
		strlist_take(&step->lowers, template_path(layout->image->id, within));
	return step;
}

/* The kernel refuses an overlay on a directory with mounts in it, which then stays read-only. */
struct step *layout_lend_writable(const struct layout *layout, struct plan *plan,
				  const char *source, const char *target, unsigned flags)
{
	plan_add(plan, STEP_BIND, source, target, flags | STEP_READ_ONLY);
	return add_overlay(layout, plan, target, STEP_OVER_TARGET | STEP_OPTIONAL);
}

void layout_mask_private_dirs(struct plan *plan)
{
	cleanup_strlist struct strlist secret_dirs = { 0 };

	guard_private_dirs(&secret_dirs);
	strlist_foreach(dir, &secret_dirs)
		if (path_contains("/usr", *dir) && !path_contains(*dir, "/usr/bin"))
			plan_add(plan, STEP_FILESYSTEM, "tmpfs", *dir, STEP_MASK);
}

static void lend_host_tools(const struct layout *layout, struct plan *plan)
{
	cleanup_strlist struct strlist lent = { 0 };

	base_lent_dirs(&lent);
	strlist_foreach(dir, &lent)
		strlist_take(&layout_lend_writable(layout, plan, *dir, *dir, 0)->lowers,
			     xprintf("%s/" BASE_SKELETON "%s", layout->base, *dir));
	layout_mask_private_dirs(plan);
}

static void add_kernel_files(struct plan *plan)
{
	for (size_t i = 0; i < ARRAY_SIZE(filesystems); i++)
		plan_add(plan, STEP_FILESYSTEM, filesystems[i].type, filesystems[i].target,
			 filesystems[i].flags)
			->options = filesystems[i].options;
	for (size_t i = 0; i < ARRAY_SIZE(devices); i++)
		plan_add(plan, STEP_BIND, devices[i], devices[i], STEP_DEVICE | STEP_READ_ONLY);
	for (size_t i = 0; i < ARRAY_SIZE(links); i++)
		plan_add(plan, STEP_SYMLINK, links[i].leads_to, links[i].path, 0);
}

static void add_host_names(const char *name, struct plan *plan)
{
	cleanup_free char *hostname = xprintf("%s\n", name);
	cleanup_free char *hosts =
		xprintf("127.0.0.1\tlocalhost\n::1\tlocalhost\n127.0.1.1\t%s\n", name);

	plan_add(plan, STEP_FILE, hostname, "/etc/hostname", STEP_OPTIONAL);
	plan_add(plan, STEP_FILE, hosts, "/etc/hosts", STEP_OPTIONAL);
}

static void lend_agent(const struct sandbox *sandbox, struct plan *plan)
{
	cleanup_free char *files = template_path(sandbox->agent_files, "root");

	plan_add(plan, STEP_BIND, files, SANDBOX_AGENT_DIR, STEP_READ_ONLY);
	strlist_add(&plan->tool_path, SANDBOX_AGENT_DIR "/bin");
}

static void add_system(const struct layout *layout, struct plan *plan)
{
	struct step *root = add_overlay(layout, plan, "/", 0);

	if (layout->base != NULL) {
		strlist_take(&root->lowers, xprintf("%s/" BASE_ROOT, layout->base));
		lend_host_tools(layout, plan);
	}
	add_kernel_files(plan);
}

int layout_plan(const struct layout *layout, struct plan *plan, struct error *err)
{
	const struct sandbox *sandbox = layout->sandbox;
	cleanup_free char *home = sandbox_path(sandbox->name, "home");
	int result;

	if (sandbox->engine.kind == ENGINE_NONE)
		add_system(layout, plan);
	if (sandbox->engine.kind == ENGINE_KUBERNETES)
		strlist_add(&plan->tool_path, SANDBOX_AGENT_DIR "/bin");
	add_host_names(sandbox->name, plan);
	plan_add(plan, STEP_BIND, home, SANDBOX_HOME, 0);
	if (sandbox->agent_files != NULL)
		lend_agent(sandbox, plan);
	if (layout->base != NULL && settings_bool(layout->settings, SETTING_TOOLCHAINS))
		toolchains_lend(layout, plan);
	if (streq(sandbox->workdir, SANDBOX_OWN_WORKDIR))
		plan_add(plan, STEP_DIRECTORY, "", sandbox->workdir, STEP_OPTIONAL);
	result = network_plan(layout, plan, err);
	runtime_plan(layout, plan);
	workspaces_plan(sandbox, plan);
	return result;
}
