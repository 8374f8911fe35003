#include "launch/runtime.h"

#include <unistd.h>

#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "config/dirs.h"
#include "launch/base.h"
#include "sandbox/furnish.h"
#include "sandbox/mcp.h"
#include "sandbox/protocol.h"

#define SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/usr/games"
#define GIT_CONFIG "/run/sbx/gitconfig"
/* Has git send the placeholder of the secret `github`, if that is set. */
#define GITHUB_CREDENTIALS                                                                         \
	"[credential \"https://github.com\"]\n\thelper = \"!f() { test $1 = get && test -n "       \
	"\\\"$GH_TOKEN\\\" && "                                                                    \
	"echo username=x-access-token && echo password=$GH_TOKEN; :; }; f\"\n"
#define LIST_TIMEOUT_MS 5000

static void lend_file(struct plan *plan, const char *path, const char *target)
{
	cleanup_free char *real = path_resolve(path);

	plan_add(plan, STEP_BIND, real, target, STEP_READ_ONLY);
}

/* The loader lists what a program needs, as "NAME => PATH (…)", and itself as "PATH (…)". */
static void lend_with_libraries(const char *server, struct plan *plan)
{
	char *argv[] = { "env", "LD_TRACE_LOADED_OBJECTS=1", (char *)server, NULL };
	cleanup_buffer struct buffer listing = { 0 };
	cleanup_buffer struct buffer errors = { 0 };
	cleanup_strlist struct strlist lines = { 0 };
	struct error ignored;

	process_capture(argv, LIST_TIMEOUT_MS, &listing, &errors, &ignored);
	strlist_split(&lines, buffer_string(&listing), "\n");
	lend_file(plan, server, INIT_LENT_SFTP "/sftp-server");
	strlist_foreach(line, &lines) {
		cleanup_strlist struct strlist words = { 0 };
		cleanup_free char *target = NULL;

		strlist_split(&words, *line, " \t");
		if (words.count == 2 && words.items[0][0] == '/')
			lend_file(plan, words.items[0], INIT_LENT_SFTP "/loader");
		if (words.count != 4 || words.items[2][0] != '/')
			continue;
		target = xprintf(INIT_LENT_SFTP "/%s", path_last(words.items[0]));
		lend_file(plan, words.items[2], target);
	}
}

static void lend_sftp_server(const struct layout *layout, struct plan *plan)
{
	static const char *const servers[] = { INIT_SFTP_SERVERS };
	const char *hosts = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(servers); i++) {
		if (layout_has(layout, servers[i]))
			return;
		hosts = hosts == NULL && access(servers[i], X_OK) == 0 ? servers[i] : hosts;
	}
	if (hosts != NULL)
		lend_with_libraries(hosts, plan);
}

static void add_programs(const struct layout *layout, struct plan *plan)
{
	cleanup_free char *init = program_path("sbx-init");
	cleanup_free char *dpkg = program_path("sbx-dpkg");
	cleanup_free char *lock =
		layout->base != NULL ? xprintf("%s/" BASE_LOCK, layout->base) : NULL;

	/* Run from a read-only mount, /proc/self/exe gives no way to change the host's program. */
	lend_file(plan, init, INIT_PROGRAM);
	plan_add(plan, STEP_SYMLINK, INIT_PROGRAM, INIT_SUDO, 0);
	plan_add(plan, STEP_SYMLINK, INIT_PROGRAM, "/run/sbx/bin/su", 0);
	plan_add(plan, STEP_SYMLINK, INIT_PROGRAM, "/run/sbx/bin/runuser", 0);
	plan_add(plan, STEP_SYMLINK, INIT_PROGRAM, INIT_COPY, 0);
	plan_add(plan, STEP_SYMLINK, INIT_PROGRAM, MCP_PROGRAM, 0);
	plan_add(plan, STEP_DIRECTORY, "", "/run/lock", 0);
	if (layout_has(layout, "/usr/bin/dpkg"))
		lend_file(plan, dpkg, FURNISH_DPKG);
	if (lock != NULL)
		lend_file(plan, lock, LAYOUT_BASE_LOCK);
	lend_sftp_server(layout, plan);
}

/* At the system's level, so that the sandbox's own git config can override it. */
static void add_git_config(const struct sandbox *sandbox, struct plan *plan)
{
	cleanup_buffer struct buffer text = { 0 };

	buffer_add_string(&text, "[include]\n\tpath = /etc/gitconfig\n" GITHUB_CREDENTIALS);
	/* A branch's upstream cannot be recorded in a config that is guarded. */
	if (!sandbox->writable_git && sandbox->strategy == STRATEGY_NONE)
		buffer_add_string(&text, "[push]\n\tdefault = current\n");
	strlist_foreach(entry, &sandbox->git_config) {
		int section = (int)strcspn(*entry, "."), key = (int)strcspn(*entry, "=");

		if (section >= key || (*entry)[key] == '\0')
			continue;
		buffer_printf(&text, "[%.*s]\n\t%.*s = \"", section, *entry, key - section - 1,
			      *entry + section + 1);
		for (const char *at = *entry + key + 1; *at != '\0'; at++)
			buffer_printf(&text, strchr("\"\\\n", *at) != NULL ? "\\%c" : "%c",
				      *at == '\n' ? 'n' : *at);
		buffer_add_string(&text, "\"\n");
	}
	plan_add(plan, STEP_FILE, text.data, GIT_CONFIG, 0);
	plan_set_variable(plan, "GIT_CONFIG_SYSTEM=" GIT_CONFIG);
}

static void set_environment(const struct layout *layout, struct plan *plan)
{
	const struct sandbox *sandbox = layout->sandbox;
	cleanup_free char *tools = strlist_join(&plan->tool_path, ":");

	plan_set_variable(plan, "PATH=" SYSTEM_PATH);
	plan_set_variable(plan, "LANG=C.UTF-8");
	/* Debian keeps pip from the system's Python, which here is the sandbox's own to change. */
	plan_set_variable(plan, "PIP_BREAK_SYSTEM_PACKAGES=1");
	if (layout->image != NULL)
		strlist_foreach(assignment, &layout->image->env)
			plan_set_variable(plan, "%s", *assignment);
	plan_set_variable(plan, "PATH=/run/sbx/bin:" SANDBOX_HOME "/.local/bin:%s%s%s", tools,
			  tools[0] != '\0' ? ":" : "", plan_variable(plan, "PATH"));
	plan_set_variable(plan, "HOME=" SANDBOX_HOME);
	plan_set_variable(plan, "USER=agent");
	plan_set_variable(plan, "LOGNAME=agent");
	plan_set_variable(plan, "SHELL=%s", settings_string(layout->settings, SETTING_SHELL));
	plan_set_variable(plan, "SANDBOX_NAME=%s", sandbox->name);
	plan_set_variable(plan, "SANDBOX_ID=%s", sandbox->id);
	plan_set_variable(plan, "SBX_AGENT=%s", sandbox->agent);
	if (sandbox->ssh_agent)
		plan_set_variable(plan, "SSH_AUTH_SOCK=" INIT_AGENT_SOCKET);
	strlist_foreach(assignment, &sandbox->env)
		plan_set_variable(plan, "%s", *assignment);
}

/* /etc/profile resets PATH, and this puts it back, so that every kind of session has the same. */
static void add_profile(struct plan *plan)
{
	cleanup_free char *path = text_shell_word(plan_variable(plan, "PATH"));
	cleanup_free char *text = xprintf("PATH=%s\n[ -z \"${PS1-}\" ] || [ -n \"${BASH-}\" ] || "
					  "PS1='$USER@$SANDBOX_NAME:$PWD$ '\n",
					  path);

	plan_add(plan, STEP_FILE, text, FURNISH_PROFILE, 0);
}

void runtime_plan(const struct layout *layout, struct plan *plan)
{
	add_programs(layout, plan);
	add_git_config(layout->sandbox, plan);
	set_environment(layout, plan);
	add_profile(plan);
}
