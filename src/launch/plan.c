#include "launch/plan.h"

#include <glob.h>
#include <limits.h>
#include <unistd.h>
#include <utlist.h>

#include "base/path.h"
#include "config/dirs.h"
#include "sandbox/guard.h"
#include "sandbox/protocol.h"

#define SANDBOX_PATH                                                                               \
	SANDBOX_HOME "/.local/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* The host's programs, and the parts of /etc that they need and that hold no secret. */
static const char *const lent_paths[] = {
	"/usr",
	"/bin",
	"/sbin",
	"/lib",
	"/lib32",
	"/lib64",
	"/libx32",
	"/etc/alternatives",
	"/etc/bash.bashrc",
	"/etc/debian_version",
	"/etc/emacs",
	"/etc/fonts",
	"/etc/inputrc",
	"/etc/java-*",
	"/etc/ld.so.*",
	"/etc/localtime",
	"/etc/mime.types",
	"/etc/os-release",
	"/etc/perl",
	"/etc/protocols",
	"/etc/python3*",
	"/etc/services",
	"/etc/shells",
	"/etc/skel",
	"/etc/ssl/certs",
	"/etc/ssl/openssl.cnf",
	"/etc/terminfo",
	"/etc/timezone",
	"/etc/vim",
};

static const char *const devices[] = {
	"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty",
};

static const struct {
	const char *path, *leads_to;
} links[] = {
	{ "/dev/ptmx", "pts/ptmx" },
	{ "/dev/fd", "/proc/self/fd" },
	{ "/dev/stdin", "/proc/self/fd/0" },
	{ "/dev/stdout", "/proc/self/fd/1" },
	{ "/dev/stderr", "/proc/self/fd/2" },
	{ "/etc/mtab", "/proc/self/mounts" },
	{ "/var/run", "/run" },
};

static const struct {
	const char *type, *target, *options;
	unsigned flags;
} filesystems[] = {
	{ "proc", "/proc", "", 0 },
	{ "sysfs", "/sys", "", STEP_READ_ONLY | STEP_OPTIONAL },
	{ "devpts", "/dev/pts", "ptmxmode=0666,mode=0620", STEP_DEVICE },
	{ "tmpfs", "/dev/shm", "mode=1777", 0 },
	{ "tmpfs", "/tmp", "mode=1777", 0 },
	{ "tmpfs", "/var/tmp", "mode=1777", 0 },
	{ "tmpfs", "/run", "mode=0755", 0 },
};

struct step *plan_add(struct plan *plan, enum step_kind kind, const char *source,
		      const char *target, unsigned flags)
{
	struct step *step = xzalloc(sizeof(*step));

	step->kind = kind;
	step->flags = flags;
	step->source = xstrdup(source);
	step->target = xstrdup(target);
	step->options = "";
	step->tree = -1;
	DL_APPEND(plan->steps, step);
	return step;
}

static void lend(struct plan *plan, const char *pattern)
{
	glob_t found;

	if (glob(pattern, 0, NULL, &found) != 0)
		return;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *path = found.gl_pathv[i];
		cleanup_free char *real = path_resolve(path);

		if (path_contains("/usr", real) && !path_contains("/usr", path))
			plan_add(plan, STEP_SYMLINK, real, path, 0);
		else if (access(real, R_OK) == 0)
			plan_add(plan, STEP_BIND, real, path, STEP_READ_ONLY);
	}
	globfree(&found);
}

/* Some systems keep homes below /usr. */
static void cover_private_dirs(struct plan *plan)
{
	cleanup_strlist struct strlist dirs = { 0 };

	guard_private_dirs(&dirs);
	strlist_foreach(dir, &dirs)
		if (path_contains("/usr", *dir) && !path_contains(*dir, "/usr/bin") &&
		    access(*dir, F_OK) == 0)
			plan_add(plan, STEP_FILESYSTEM, "tmpfs", *dir, 0);
}

static void write_etc(const struct sandbox *sandbox, const char *shell, struct plan *plan)
{
	cleanup_free char *passwd =
		xprintf("root:x:0:0:root:/root:/bin/sh\n"
			"agent:x:%d:%d:agent:" SANDBOX_HOME ":%s\n"
			"nobody:x:65534:65534:nobody:/nonexistent:/usr/sbin/nologin\n",
			AGENT_ID, AGENT_ID, shell);
	cleanup_free char *group = xprintf("root:x:0:\nagent:x:%d:\nnogroup:x:65534:\n", AGENT_ID);
	cleanup_free char *hostname = xprintf("%s\n", sandbox->name);
	cleanup_free char *hosts =
		xprintf("127.0.0.1\tlocalhost\n::1\tlocalhost\n127.0.1.1\t%s\n", sandbox->name);

	plan_add(plan, STEP_FILE, passwd, "/etc/passwd", 0);
	plan_add(plan, STEP_FILE, group, "/etc/group", 0);
	plan_add(plan, STEP_FILE, hostname, "/etc/hostname", 0);
	plan_add(plan, STEP_FILE, hosts, "/etc/hosts", 0);
	plan_add(plan, STEP_FILE, "multi on\n", "/etc/host.conf", 0);
	plan_add(plan, STEP_FILE, "passwd: files\ngroup: files\nhosts: files\n",
		 "/etc/nsswitch.conf", 0);
	/* Unlike a distribution's, this leaves PATH alone, so every kind of session has the same.
	 */
	plan_add(plan, STEP_FILE,
		 "if [ \"${PS1-}\" ] && [ \"${BASH-}\" ] && [ -r /etc/bash.bashrc ]; then\n\t. "
		 "/etc/bash.bashrc\nfi\n",
		 "/etc/profile", 0);
}

static void set_environment(const struct sandbox *sandbox, const char *shell, struct strlist *env)
{
	strlist_split(env,
		      "HOME=" SANDBOX_HOME
		      " USER=agent LOGNAME=agent LANG=C.UTF-8 PATH=" SANDBOX_PATH,
		      " ");
	strlist_take(env, xprintf("SHELL=%s", shell));
	strlist_take(env, xprintf("SANDBOX_NAME=%s", sandbox->name));
	strlist_take(env, xprintf("SANDBOX_ID=%s", sandbox->id));
	strlist_take(env, xprintf("SBX_AGENT=%s", sandbox->agent));
}

void plan_sandbox(const struct sandbox *sandbox, struct plan *plan)
{
	cleanup_free char *home = sandbox_path(sandbox->name, "home");
	cleanup_free char *init = program_path("sbx-init");
	cleanup_free char *real_init = path_resolve(init);
	const char *shell = access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh";

	for (size_t i = 0; i < ARRAY_SIZE(lent_paths); i++)
		lend(plan, lent_paths[i]);
	cover_private_dirs(plan);
	write_etc(sandbox, shell, plan);
	for (size_t i = 0; i < ARRAY_SIZE(filesystems); i++)
		plan_add(plan, STEP_FILESYSTEM, filesystems[i].type, filesystems[i].target,
			 filesystems[i].flags)
			->options = filesystems[i].options;
	for (size_t i = 0; i < ARRAY_SIZE(devices); i++)
		plan_add(plan, STEP_BIND, devices[i], devices[i], STEP_DEVICE | STEP_READ_ONLY);
	for (size_t i = 0; i < ARRAY_SIZE(links); i++)
		plan_add(plan, STEP_SYMLINK, links[i].leads_to, links[i].path, 0);
	/* Run from a read-only mount, /proc/self/exe gives no way to change the host's program. */
	plan_add(plan, STEP_BIND, real_init, INIT_PROGRAM, STEP_READ_ONLY);
	plan_add(plan, STEP_BIND, home, SANDBOX_HOME, 0);
	if (sandbox->workspace_count == 0)
		plan_add(plan, STEP_DIRECTORY, "", sandbox_workdir(sandbox), STEP_OPTIONAL);
	for (size_t i = 0; i < sandbox->workspace_count; i++) {
		const struct workspace *workspace = &sandbox->workspaces[i];

		plan_add(plan, STEP_BIND, workspace->source, workspace->target,
			 STEP_WORKSPACE | (workspace->read_only ? STEP_READ_ONLY : 0));
	}
	set_environment(sandbox, shell, &plan->env);
}

void plan_free(struct plan *plan)
{
	struct step *step, *next;

	DL_FOREACH_SAFE(plan->steps, step, next) {
		close_fd(&step->tree);
		free(step->source);
		free(step->target);
		free(step);
	}
	plan->steps = NULL;
	strlist_free(&plan->env);
}
