#include "cli/checks.h"

#include <sys/stat.h>
#include <utlist.h>

#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "base/tree.h"
#include "cli/check_stored.h"
#include "cli/manage.h"
#include "cli/removal.h"
#include "config/dirs.h"
#include "config/known_hosts.h"
#include "config/login.h"
#include "config/settings.h"
#include "config/ssh_render.h"
#include "config/ssh_user_config.h"
#include "control/client.h"
#include "policy/name.h"
#include "sandbox/egress.h"
#include "sandbox/lifecycle.h"

#include <config.h>

#define SSH_TIMEOUT_MS 20000

static int check_settings(struct diagnosis *diagnosis, struct error *err)
{
	cleanup_settings struct settings settings = { 0 };

	(void)diagnosis;
	return settings_load(&settings, err);
}

static int check_login(struct diagnosis *diagnosis, struct error *err)
{
	(void)diagnosis;
	return login_check(err);
}

/* A mount keeps the very file or directory that it was made from, whatever takes its name. */
static bool is_replaced(int root, const struct workspace *workspace)
{
	cleanup_close int mounted = tree_open(root, workspace->target, O_PATH);
	struct stat inside, outside;

	if (mounted < 0 || fstat(mounted, &inside) < 0)
		return false;
	/* What differs in another way is a mask of --hide. */
	return inside.st_nlink == 0 ||
	       (S_ISDIR(inside.st_mode) && stat(workspace->source, &outside) == 0 &&
		inside.st_dev == outside.st_dev && inside.st_ino != outside.st_ino);
}

static int check_mounts_of(const char *name, struct error *err)
{
	cleanup_sandbox struct sandbox sandbox = { 0 };
	cleanup_free char *root_path = xprintf("/proc/%d/root", sandbox_init_pid(name));
	cleanup_close int root = open(root_path, O_PATH | O_CLOEXEC);
	struct error ignored;

	if (root < 0 || sandbox_load(name, &sandbox, &ignored) < 0)
		return 0;
	/* A private workspace, which comes first, is never the host's directory. */
	for (size_t i = sandbox.strategy != STRATEGY_NONE; i < sandbox.workspace_count; i++)
		if (is_replaced(root, &sandbox.workspaces[i]))
			return error_remedy(err,
					    error_set(err, ESTALE,
						      "%s was deleted or replaced while '%s' ran, "
						      "which still has the old one",
						      sandbox.workspaces[i].source, name),
					    "run: sbx stop %s", name);
	return 0;
}

static int check_workspaces(struct diagnosis *diagnosis, struct error *err)
{
	cleanup_strlist struct strlist names = { 0 };
	int result = dirs_list_sandboxes(&names, err);

	(void)diagnosis;
	strlist_foreach(name, &names)
		if (result == 0)
			result = check_mounts_of(*name, err);
	return result;
}

/* Runs an OpenSSH client with one config, and fails with its last word. */
static int run_client(const char *program, const char *config, const char *const *arguments,
		      struct buffer *output, struct error *err)
{
	cleanup_free char *usual = ssh_user_config_default();
	cleanup_free char *real_usual = path_resolve(usual != NULL ? usual : "/");
	cleanup_strlist struct strlist argv = { 0 };
	cleanup_buffer struct buffer errors = { 0 };
	cleanup_strlist struct strlist lines = { 0 };
	cleanup_free char *said = NULL;
	int result;

	strlist_add(&argv, program);
	/* With -F, ssh skips the system's config and its check of the file's permissions. */
	if (!streq(config, real_usual))
		strlist_take(&argv, xprintf("-F%s", config));
	while (*arguments != NULL)
		strlist_add(&argv, *arguments++);
	result = process_capture(argv.items, SSH_TIMEOUT_MS, output, &errors, err);
	if (result == -ENOENT)
		return error_remedy(
			err, result,
			"install OpenSSH's client (openssh-client on Debian and Ubuntu)");
	if (result <= 0)
		return result;
	strlist_split(&lines, buffer_string(&errors), "\r\n");
	said = strlist_join(&lines, "; ");
	return error_remedy(err, error_set(err, EIO, "%s failed: %s", program, said),
			    "correct what it names; sbx daemon logs may say more");
}

/* Asks ssh itself, so that whatever comes before our lines is accounted for. */
static int check_not_shadowed(const char *config, const struct ssh_alias *alias, struct error *err)
{
	static const char *const expected[] = { " ssh proxy --config-dir ",
						"\nstricthostkeychecking true\n",
						"\nforwardagent no\n", "\nforwardx11 no\n" };
	cleanup_free char *host = name_to_host(alias->pattern, "probe");
	cleanup_buffer struct buffer options = { 0 };
	int result = run_client("ssh", config, (const char *[]){ "-G", host, NULL }, &options, err);

	for (size_t i = 0; i < ARRAY_SIZE(expected) && result == 0; i++)
		if (strstr(buffer_string(&options), expected[i]) == NULL)
			result = error_set(err, EINVAL, "%s is shadowed by earlier lines in %s",
					   alias->pattern, config);
	return result;
}

static int check_user_config(const struct ssh_setup *setup, const char *path, struct error *err)
{
	struct ssh_user_config config = { 0 };
	const struct ssh_alias *alias;
	int result = ssh_user_config_read(setup, path, &config, err);

	if (result == 0 && config.block_count > 1)
		result = error_set(err, EINVAL, "sbx's block is duplicated in %s", path);
	if (result == 0 && config.block_count == 0 && !ssh_user_config_is_current(&config))
		result = error_set(err, EINVAL, "sbx's block is missing from %s", path);
	DL_FOREACH(setup->aliases, alias)
		if (result == 0)
			result = check_not_shadowed(path, alias, err);
	if (result == 0 && !ssh_user_config_is_current(&config))
		result = error_set(err, EINVAL,
				   "sbx's block in %s is stale, or no longer at the top", path);
	if (result < 0 && err->remedy[0] == '\0') {
		cleanup_free char *word = text_shell_word(path);

		error_remedy(err, result, "run: sbx setup ssh --config %s", word);
	}
	ssh_user_config_free(&config);
	return result;
}

static int check_ssh_config(struct diagnosis *diagnosis, struct error *err)
{
	cleanup_ssh_setup struct ssh_setup setup = SSH_SETUP_CLOSED;
	cleanup_free char *path = ssh_setup_config_path();
	cleanup_buffer struct buffer current = { 0 };
	cleanup_buffer struct buffer wanted = { 0 };
	int result = ssh_setup_open(&setup, err);

	if (result == 0 && setup.configs.count == 0)
		return error_remedy(err, error_set(err, ENOENT, "SSH is not set up"),
				    "run: sbx setup ssh");
	if (result < 0 || (result = ssh_render_config(&setup, &wanted, err)) < 0 ||
	    (result = file_read_optional(path, 16 * MIB, &current, err)) < 0)
		return result;
	if (!streq(buffer_string(&current), wanted.data))
		return error_remedy(err, error_set(err, EINVAL, "%s is stale", path),
				    "run: sbx setup ssh");
	strlist_foreach(config, &setup.configs)
		if ((result = check_user_config(&setup, *config, err)) < 0)
			return result;
	diagnosis->config = xstrdup(setup.configs.items[0]);
	return 0;
}

static int check_daemon(struct diagnosis *diagnosis, struct error *err)
{
	cleanup_control struct control control = CONTROL_CLOSED;
	int result = control_call(&control, (struct message){ .type = CONTROL_RELOAD }, err);
	const char *version = message_string(&control.reply, CONTROL_FIELD_VERSION);

	diagnosis->daemon_is_frozen = result == -ETIMEDOUT;
	if (result == 0 && (version == NULL || !streq(version, PACKAGE_VERSION)))
		return error_remedy(
			err,
			error_set(err, EINVAL,
				  "the daemon is of another version than sbx " PACKAGE_VERSION),
			"run: sbx daemon restart");
	return result;
}

static int check_host_key(struct diagnosis *diagnosis, struct error *err)
{
	cleanup_control struct control control = CONTROL_CLOSED;
	cleanup_free char *path = known_hosts_path(NULL);
	int result;

	if (diagnosis->daemon_is_frozen ||
	    control_call_running(&control, (struct message){ .type = CONTROL_STATUS }, err) < 0)
		return CHECK_SKIPPED;
	result = known_hosts_pin(NULL, message_string(&control.reply, CONTROL_FIELD_HOST_KEY), err);
	return result < 0 ? error_remedy(err, result, "delete %s, and make its directory writable",
					 path)
			  : 0;
}

static int check_namespaces(struct diagnosis *diagnosis, struct error *err)
{
	cleanup_sandbox struct sandbox probe = { .name = xprintf("diagnose-%08x", arc4random()),
						 .agent = xstrdup("shell"),
						 .workdir = xstrdup(SANDBOX_OWN_WORKDIR) };
	struct error ignored;
	int result;

	if (diagnosis->daemon_is_frozen)
		return CHECK_SKIPPED;
	if ((result = manage_begin(&diagnosis->note, err)) == 0)
		result = sandbox_create(&probe, &diagnosis->note, err);
	if (result == 0 && (result = manage_start(probe.name, err)) < 0)
		removal_run(probe.name, true, &ignored);
	if (result == 0)
		diagnosis->probe = xstrdup(probe.name);
	return result;
}

static int check_network(struct diagnosis *diagnosis, struct error *err)
{
	cleanup_free char *note =
		diagnosis->probe != NULL ? sandbox_path(diagnosis->probe, EGRESS_PROXY_ONLY) : NULL;
	cleanup_buffer struct buffer why = { 0 };

	if (note == NULL)
		return CHECK_SKIPPED;
	if (file_read(note, KIB, &why, err) < 0)
		return 0;
	return error_remedy(err,
			    error_set(err, ENOTSUP,
				      "nftables cannot be used (%s), so only programs that honour "
				      "the proxy variables reach the network",
				      buffer_string(&why)),
			    "run: sudo modprobe -a nf_tables nft_chain_nat nft_redir");
}

static int check_round_trip(struct diagnosis *diagnosis, struct error *err)
{
	cleanup_free char *host =
		diagnosis->probe != NULL ? manage_host_name(diagnosis->probe) : NULL;
	cleanup_buffer struct buffer output = { 0 };
	int result;

	if (diagnosis->config == NULL || host == NULL)
		return CHECK_SKIPPED;
	result = run_client("ssh", diagnosis->config,
			    (const char *[]){ "-T", host, "printf %s $SANDBOX_NAME", NULL },
			    &output, err);
	if (result == 0 && !streq(buffer_string(&output), diagnosis->probe))
		return error_remedy(err, error_set(err, EIO, "ssh %s reached something else", host),
				    "run: sbx setup ssh");
	return result < 0 ? result
			  : run_client("sftp", diagnosis->config,
				       (const char *[]){ "-b", "/dev/null", host, NULL }, &output,
				       err);
}

/* The config comes before anything that starts the daemon, which would refresh a stale one. */
const struct check checks[] = {
	{ "settings", "Settings", check_settings },
	{ "login", "Login", check_login },
	{ "sandboxes", "Stored sandboxes", check_stored_sandboxes },
	{ "shared", "Stored rules, secrets and templates", check_stored_shared },
	{ "workspaces", "Workspaces", check_workspaces },
	{ "ssh_config", "SSH config", check_ssh_config },
	{ "daemon", "Daemon", check_daemon },
	{ "host_key", "Host key", check_host_key },
	{ "namespaces", "Namespaces", check_namespaces },
	{ "network", "Network redirection", check_network },
	{ "round_trip", "Round trip by ssh and sftp", check_round_trip },
	{ 0 },
};

void diagnosis_end(struct diagnosis *diagnosis)
{
	struct error err;

	if (diagnosis->probe != NULL && removal_run(diagnosis->probe, true, &err) < 0)
		error_print("warning", &err);
	pending_end(&diagnosis->note);
	free(diagnosis->probe);
	free(diagnosis->config);
}
