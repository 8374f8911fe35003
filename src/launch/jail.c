#include "launch/jail.h"

#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/path.h"
#include "base/process.h"
#include "config/dirs.h"
#include "launch/confine.h"
#include "launch/layout.h"
#include "launch/mounts.h"
#include "launch/userns.h"
#include "workspace/git.h"

#define NAMESPACES (CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC)
#define SCRIPT "/run/" GIT_SCRIPT
#define FAILED 125
#define FINISH_SECONDS 5

static const char *const system_paths[] = {
	"/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache",
};
static const char *const devices[] = { "/dev/null", "/dev/urandom" };
static pid_t jailed;
static bool writes_repository;

static void report(const struct error *err)
{
	dprintf(STDERR_FILENO, "%s%s%s\n", err->message, err->remedy[0] != '\0' ? "; " : "",
		err->remedy);
}

static void plan_system(struct plan *plan)
{
	cleanup_free char *named = program_path(GIT_SCRIPT);
	cleanup_free char *script = path_resolve(named);

	plan_add(plan, STEP_FILESYSTEM, "tmpfs", "/", 0);
	for (size_t i = 0; i < ARRAY_SIZE(system_paths); i++) {
		char target[PATH_MAX] = "";

		if (readlink(system_paths[i], target, sizeof(target) - 1) > 0)
			plan_add(plan, STEP_SYMLINK, target, system_paths[i], 0);
		else if (errno == EINVAL)
			plan_add(plan, STEP_BIND, system_paths[i], system_paths[i], STEP_READ_ONLY);
	}
	layout_mask_private_dirs(plan);
	for (size_t i = 0; i < ARRAY_SIZE(devices); i++)
		plan_add(plan, STEP_BIND, devices[i], devices[i], STEP_DEVICE | STEP_READ_ONLY);
	plan_add(plan, STEP_DIRECTORY, "", "/tmp", 0);
	plan_add(plan, STEP_BIND, script, SCRIPT, STEP_READ_ONLY);
	plan_add(plan, STEP_FILE,
		 "[safe]\n\tdirectory = *\n[user]\n\tname = sbx\n\temail = sbx@localhost\n",
		 "/etc/gitconfig", 0);
}

static char **plan_views(char **argv, struct plan *plan)
{
	for (; argv[0] != NULL && !streq(argv[0], "--"); argv += 3) {
		if (argv[1] == NULL || argv[2] == NULL)
			return NULL;
		writes_repository |= streq(argv[0], "repository");
		if (streq(argv[0], "over"))
			plan_add(plan, STEP_OVERLAY, argv[1], argv[2],
				 STEP_OVER_TARGET | STEP_OWN_LAYER | STEP_READ_ONLY);
		else
			plan_add_workspace(plan, &(struct workspace){ argv[1], argv[2],
								      streq(argv[0], "ro") });
	}
	return argv[0] != NULL ? argv : NULL;
}

/* Runs as pid 1 of the new namespaces, and returns only on failure. */
static int become_script(struct plan *plan, const struct owner *owner, int parent, char **argv,
			 struct error *err)
{
	char *env[] = { "PATH=/usr/local/bin:/usr/bin:/bin", "LC_ALL=C", "HOME=/nonexistent",
			"GIT_CONFIG_SYSTEM=/etc/gitconfig", NULL };
	int listener, result;
	char go;

	if (read(parent, &go, 1) != 1)
		_exit(FAILED);
	if ((result = mounts_open(plan, err)) < 0 || (result = userns_become_agent(err)) < 0)
		return result;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	/* Nothing answers the filter here, so what it would ask about fails. */
	if ((result = mounts_enter(plan, err)) < 0 ||
	    (result = confine(&(struct sandbox){ 0 }, plan, owner, &listener, err)) < 0)
		return result;
	close_range(STDERR_FILENO + 1, ~0U, 0);
	argv[0] = SCRIPT;
	execve(SCRIPT, argv, env);
	return error_errno(err, "cannot run " GIT_SCRIPT);
}

/* We end only after it has, so that our starter can then remove what it was writing. */
static void end_jailed(int signal_number)
{
	if (writes_repository && signal_number == SIGTERM)
		alarm(FINISH_SECONDS);
	else
		kill(jailed, SIGKILL);
}

static int run(struct plan *plan, char **argv, struct error *err)
{
	struct owner owner = owner_of_sandboxes();
	int ends[2], result = mounts_prepare(NULL, plan, &owner, err);

	if (result < 0)
		return result;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_errno(err, "cannot run git");
	if ((jailed = userns_clone(NAMESPACES, err)) == 0) {
		close(ends[0]);
		become_script(plan, &owner, ends[1], argv, err);
		report(err);
		_exit(FAILED);
	}
	if (jailed < 0 || (result = userns_map(&owner, jailed, AGENT_ID, AGENT_ID, err)) < 0)
		return jailed < 0 ? jailed : result;
	signal(SIGALRM, end_jailed);
	signal(SIGTERM, end_jailed);
	if (write(ends[0], "", 1) < 0)
		return error_errno(err, "cannot run git");
	return process_wait(jailed);
}

int jail_run(char **argv)
{
	struct plan plan = { 0 };
	struct error err;
	int result;

	prctl(PR_SET_PDEATHSIG, SIGTERM);
	plan_system(&plan);
	argv = plan_views(argv, &plan);
	result = argv != NULL ? run(&plan, argv, &err) : error_set(&err, EINVAL, "wrong arguments");
	plan_free(&plan);
	if (result < 0)
		report(&err);
	return result < 0 ? FAILED : result;
}
