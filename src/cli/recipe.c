#include "cli/recipe.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/document.h"
#include "base/path.h"
#include "base/progress.h"
#include "base/text.h"
#include "cli/engines.h"
#include "cli/git_identity.h"
#include "cli/kit_setup.h"
#include "cli/manage.h"
#include "cli/output.h"
#include "cli/pod_clone.h"
#include "cli/publish.h"
#include "cli/removal.h"
#include "cli/template_source.h"
#include "cli/work.h"
#include "config/dirs.h"
#include "config/host_env.h"
#include "config/settings.h"
#include "engine/choose.h"
#include "policy/mount.h"
#include "policy/name.h"
#include "sandbox/bridge.h"
#include "sandbox/guard.h"
#include "sandbox/host_path.h"
#include "sandbox/lifecycle.h"
#include "sandbox/rules.h"
#include "sandbox/unmatched.h"
#include "workspace/clone.h"

#define MIN_PIDS 8
#define MAX_PIDS 4194304
#define MAX_MOUNTS 256

static bool has_target(const struct sandbox *sandbox, const char *target)
{
	for (size_t i = 0; i < sandbox->workspace_count; i++)
		if (streq(sandbox->workspaces[i].target, target))
			return true;
	return false;
}

/* The path as the user's shell shows it, if that differs from the real one. Allocated, or NULL. */
static char *alias_of(const char *typed, const char *real)
{
	const char *here = getenv("PWD");
	cleanup_free char *joined =
		xprintf("%s/%s", typed[0] != '/' && here != NULL ? here : "", typed);
	cleanup_free char *alias = path_normalise(joined);
	cleanup_free char *resolved = path_resolve(alias);

	return streq(resolved, real) && !streq(alias, real) && text_is_printable(alias)
		       ? xstrdup(alias)
		       : NULL;
}

int recipe_add_path(struct sandbox *sandbox, const char *typed, const char *target, bool read_only,
		    struct error *err)
{
	cleanup_free char *expanded = dirs_expand_home(typed);
	cleanup_free char *real = NULL;
	int result = host_path_resolve(expanded, true, &real, err);
	struct workspace mount = { real, target != NULL ? (char *)target : real, read_only };
	struct stat status;

	if (result < 0)
		return result;
	if (sandbox->engine.kind == ENGINE_KUBERNETES)
		return error_remedy(
			err, error_set(err, ENOTSUP, "a cloud sandbox cannot mount %s", typed),
			"send files with sbx cp");
	if (stat(expanded, &status) < 0 || stat(real, &status) < 0)
		return error_remedy(
			err, error_errno(err, "cannot use %s as a workspace", typed),
			"give PATH[:TARGET][:ro], where PATH exists and TARGET is absolute");
	if (!S_ISDIR(status.st_mode) && !(S_ISREG(status.st_mode) && read_only))
		return error_remedy(err,
				    error_set(err, ENOTDIR,
					      "cannot use %s as a workspace: it is not a directory",
					      typed),
				    "a single file can be mounted with :ro");
	if ((result = guard_mounts(&mount, 1, err)) < 0)
		return result;
	if (has_target(sandbox, mount.target))
		return error_set(err, EEXIST, "something is already mounted at %s", mount.target);
	if (sandbox->workspace_count == MAX_MOUNTS)
		return error_set(err, E2BIG, "a sandbox has at most %d mounts", MAX_MOUNTS);
	sandbox_add_workspace(sandbox, real, mount.target, read_only);
	if (target == NULL)
		sandbox->workspaces[sandbox->workspace_count - 1].alias = alias_of(expanded, real);
	return 0;
}

int recipe_add_mount(struct sandbox *sandbox, const char *text, struct error *err)
{
	struct mount_spec spec = mount_parse(text);
	int result = recipe_add_path(sandbox, spec.source, spec.target, spec.read_only, err);

	free(spec.source);
	free(spec.target);
	return result;
}

int recipe_begin(const char *agent, char *const *specs, size_t spec_count, struct sandbox *sandbox,
		 struct error *err)
{
	struct stat status;
	int result;

	sandbox->agent = xstrdup(agent);
	for (size_t i = 0; i < spec_count; i++)
		if ((result = recipe_add_mount(sandbox, specs[i], err)) < 0)
			return result;
	if (spec_count > 0 &&
	    (stat(sandbox->workspaces[0].source, &status) < 0 || !S_ISDIR(status.st_mode)))
		return error_set(err, ENOTDIR, "the first workspace must be a directory");
	sandbox->workdir =
		xstrdup(spec_count > 0 ? sandbox->workspaces[0].target : SANDBOX_OWN_WORKDIR);
	return 0;
}

bool recipe_is_for(const struct sandbox *sandbox, const char *folder)
{
	if (sandbox->engine.folder != NULL)
		return streq(sandbox->engine.folder, folder);
	return sandbox->workspace_count > 0 &&
	       (streq(sandbox->workspaces[0].source, folder) ||
		(sandbox->copy_dir != NULL && streq(sandbox->workdir, folder)));
}

char *recipe_default_name(const struct sandbox *sandbox)
{
	const char *folder = sandbox->workspace_count > 0 ? sandbox->workspaces[0].source : NULL;

	for (unsigned attempt = 1;; attempt++) {
		cleanup_sandbox struct sandbox existing = { 0 };
		char *name = name_suggest(sandbox->agent,
					  path_last(folder != NULL ? folder : sandbox->workdir),
					  attempt);
		struct error ignored;

		if (sandbox_load(name, &existing, &ignored) < 0 ||
		    (folder != NULL && recipe_is_for(&existing, folder)))
			return name;
		free(name);
	}
}

static int read_limits(const struct args *args, struct limits *limits, struct error *err)
{
	const char *memory = args_value(args, "memory"), *cpus = args_value(args, "cpus"),
		   *pids = args_value(args, "pids");
	unsigned long count = 0;
	char *rest = "";

	if (memory != NULL &&
	    (!text_to_size(memory, &limits->memory) || limits->memory < RECIPE_MIN_MEMORY))
		return error_set(err, EINVAL,
				 "--memory takes a size of at least 16m, such as 4g, not '%s'",
				 memory);
	if (cpus != NULL)
		limits->cpus = strtod(cpus, &rest);
	if (rest == cpus || *rest != '\0' ||
	    !(limits->cpus == 0 || (limits->cpus >= 0.01 && limits->cpus <= 8192)))
		return error_set(err, EINVAL,
				 "--cpus takes a number such as 2 or 0.5, or 0 for all, not '%s'",
				 cpus);
	if (pids != NULL && (!text_to_number(pids, MAX_PIDS, &count) || count < MIN_PIDS))
		return error_set(err, EINVAL, "--pids takes a number from %d to %d, not '%s'",
				 MIN_PIDS, MAX_PIDS, pids);
	limits->pids = (unsigned)count;
	return 0;
}

static int add_default_mounts(const struct settings *settings, struct sandbox *sandbox,
			      struct error *err)
{
	strlist_foreach(spec, &settings->values[SETTING_MOUNTS]) {
		int result = recipe_add_mount(sandbox, *spec, err);

		/* What the command line mounts there wins. */
		if (result < 0 && result != -EEXIST)
			return error_remedy(err, result, "correct the setting sandbox.mounts");
	}
	return 0;
}

static void note_host_path(struct sandbox *sandbox)
{
	cleanup_strlist struct strlist dirs = { 0 };
	const char *path = getenv("PATH");

	strlist_split(&dirs, path != NULL ? path : "", ":");
	strlist_foreach(dir, &dirs)
		if (path_contains(dirs_home(), *dir) && text_is_printable(*dir))
			strlist_add(&sandbox->host_path, *dir);
}

static const char *pull_of(const struct args *args)
{
	return args_has(args, "pull") ? args_value(args, "pull") : "missing";
}

static int read_options(const struct args *args, struct sandbox *sandbox, struct error *err)
{
	cleanup_settings struct settings settings = { 0 };
	const char *pull = pull_of(args);
	int result;

	if (!streq(pull, "missing") && !streq(pull, "always") && !streq(pull, "never"))
		return error_set(err, EINVAL, "--pull takes missing, always or never, not '%s'",
				 pull);
	if ((result = name_check(sandbox->name, err)) < 0 ||
	    (result = work_strategy(args, &sandbox->strategy, err)) < 0 ||
	    (result = settings_load(&settings, err)) < 0 ||
	    (result = engines_read_flags(args, sandbox, err)) < 0 ||
	    (!args_has(args, "cloud") &&
	     (result = add_default_mounts(&settings, sandbox, err)) < 0) ||
	    (result = read_limits(args, &sandbox->limits, err)) < 0 ||
	    (result = variables_from_args(args, &sandbox->env, err)) < 0)
		return result;
	args_values(args, "hide", &sandbox->hidden);
	sandbox->strict = args_has(args, "strict");
	sandbox->ssh_agent = args_has(args, "ssh-agent");
	if (sandbox->ssh_agent && !settings_bool(&settings, SETTING_AGENT_FORWARDING))
		return error_set(err, EPERM,
				 "--ssh-agent is forbidden: ssh.agentForwardingEnabled is false");
	if (sandbox->ssh_agent && getenv("SSH_AUTH_SOCK") == NULL)
		output_note("warning: no SSH agent is running; the sandbox will get that of "
			    "whoever connects");
	note_host_path(sandbox);
	git_identity_read(sandbox->ssh_agent, &sandbox->git_config);
	return sandbox->engine.kind != ENGINE_NONE ? choose_engine(sandbox, &settings, pull, err)
						   : 0;
}

/* The lock keeps a template without a name from being collected before the record refers to it. */
static int store(const struct args *args, struct sandbox *sandbox, const struct pending *note,
		 struct error *err)
{
	const char *source =
		sandbox->engine.kind == ENGINE_NONE ? args_value(args, "template") : NULL;
	cleanup_close int lock =
		source != NULL
			? template_source_resolve(source, pull_of(args), &sandbox->template_id, err)
			: -1;
	int result = source != NULL && lock < 0 ? lock : sandbox_create(sandbox, note, err);

	if (result < 0 && lock >= 0)
		template_collect();
	return result;
}

/* The workspace is whole before anything can start on it, and a long copy waits on no lock. */
static int store_with_workspace(const struct args *args, struct sandbox *sandbox,
				struct pending *note, struct error *err)
{
	cleanup_scratch struct scratch draft = SCRATCH_NONE;
	int result;

	if ((result = sandbox_check_free(sandbox->name, err)) < 0 ||
	    (result = work_prepare(args, sandbox, &draft, err)) < 0 ||
	    (result = store(args, sandbox, note, err)) < 0 || sandbox->copy_dir == NULL)
		return result;
	result = scratch_commit(&draft, sandbox->copy_dir, err);
	scratch_release(&draft);
	if (result == 0 && sandbox->strategy == STRATEGY_CLONE)
		result = clone_add_remote(sandbox, err);
	if (result < 0)
		removal_run_unfinished(sandbox, note);
	return result;
}

static int lend_skills(const char *mode, const struct kit *agent, struct sandbox *sandbox,
		       struct error *err)
{
	cleanup_strlist struct strlist paths = { 0 };
	int result = 0;

	if (mode == NULL || streq(mode, "off"))
		return 0;
	if (!streq(mode, "readonly"))
		return error_set(err, EINVAL, "--skills takes readonly or off, not '%s'", mode);
	document_to_strings(document_get(agent->spec, "sbx.skills"), &paths);
	strlist_foreach(path, &paths) {
		cleanup_free char *source = xprintf("%s/%s", dirs_home(), *path);
		cleanup_free char *spec = xprintf("~/%s:" SANDBOX_HOME "/%s:ro", *path, *path);

		if (result == 0 && access(source, F_OK) == 0)
			result = recipe_add_mount(sandbox, spec, err);
	}
	return result;
}

static int add_own_rules(const struct args *args, const char *name, bool allow, struct error *err)
{
	cleanup_strlist struct strlist resources = { 0 };

	args_items(args, allow ? "allow-network" : "deny-network", &resources);
	return resources.count > 0 ? rules_add(name, &resources, allow, RULES_LOCAL, err) : 0;
}

/* Its rules are in place before anything runs in it. */
static int bring_up(const struct args *args, const struct kits *kits, const struct sandbox *sandbox,
		    recipe_hook *prepare, void *context, struct error *err)
{
	cleanup_strlist struct strlist ports = { 0 };
	int result;

	if ((result = add_own_rules(args, sandbox->name, false, err)) < 0 ||
	    (result = add_own_rules(args, sandbox->name, true, err)) < 0 ||
	    (result = kits_grant(kits, sandbox->name, err)) < 0 ||
	    (prepare != NULL && (result = prepare(sandbox, context, err)) < 0))
		return result;
	if (sandbox->ssh_agent)
		bridge_note_agent(sandbox->name, true);
	args_values(args, "publish", &ports);
	result = ports.count > 0 ? publish_ports(sandbox->name, &ports, NULL, err)
				 : manage_start(sandbox->name, err);
	if (result < 0 || (result = pod_clone_send(args, sandbox, err)) < 0)
		return result;
	unmatched_warn(sandbox->name);
	return kit_setup_run(kits, sandbox, err);
}

static int create_from(const struct args *args, const struct kits *kits, struct sandbox *sandbox,
		       recipe_hook *prepare, void *context, struct error *err)
{
	cleanup_strlist struct strlist writable = { 0 };
	cleanup_pending struct pending note = { 0 };
	int result;

	sandbox_writable_dirs(sandbox, &writable);
	/* The daemon, which starts such a run, has none of the user's variables. */
	if (!args_has(args, "from-api"))
		host_env_note(&writable);
	if ((result = read_options(args, sandbox, err)) < 0 ||
	    (result = lend_skills(args_value(args, "skills"), &kits->items[0], sandbox, err)) < 0 ||
	    (result = kit_setup_agent(&kits->items[0], sandbox, err)) < 0 ||
	    (result = manage_begin(&note, err)) < 0 ||
	    (result = store_with_workspace(args, sandbox, &note, err)) < 0)
		return result;
	if ((result = bring_up(args, kits, sandbox, prepare, context, err)) < 0 ||
	    (result = sandbox_finish(sandbox->name, err)) < 0)
		removal_run_unfinished(sandbox, &note);
	else
		manage_refresh_ssh();
	return result;
}

void recipe_fixed_flags(const struct args *args, struct strlist *given)
{
	static const struct flag fixed[] = { FLAGS_FIXED, { "cloud" } };

	for (size_t i = 0; i < ARRAY_SIZE(fixed); i++) {
		cleanup_strlist struct strlist values = { 0 };

		args_values(args, fixed[i].name, &values);
		strlist_foreach(value, &values) {
			cleanup_free char *printable = text_printable(*value);

			strlist_take(given, xprintf("%s=%s", fixed[i].name, printable));
		}
	}
}

static int begin_creation(const struct args *args, struct error *err)
{
	progress_set_sink(args_has(args, "no-progress") ? PROGRESS_NOWHERE : PROGRESS_STDERR);
	return dirs_prepare_state(err);
}

int recipe_create_with(const struct args *args, const struct kits *kits, struct sandbox *sandbox,
		       recipe_hook *prepare, void *context, struct error *err)
{
	struct args merged;
	int result = begin_creation(args, err);

	if (result < 0)
		return result;
	recipe_fixed_flags(args, &sandbox->made_with);
	kits_merge_flags(kits, args, &merged);
	result = create_from(&merged, kits, sandbox, prepare, context, err);
	args_free(&merged);
	return result;
}

int recipe_create(const struct args *args, struct sandbox *sandbox, struct error *err)
{
	cleanup_kits struct kits kits = { 0 };
	int result;

	if ((result = begin_creation(args, err)) < 0 ||
	    (result = kits_choose(args, sandbox->agent, &kits, err)) < 0)
		return result;
	return recipe_create_with(args, &kits, sandbox, NULL, NULL, err);
}
