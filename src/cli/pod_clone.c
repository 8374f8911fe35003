#include "cli/pod_clone.h"

#include <signal.h>

#include "base/file.h"
#include "cli/attach.h"
#include "cli/output.h"
#include "control/client.h"
#include "sandbox/lifecycle.h"
#include "workspace/clone.h"
#include "workspace/private.h"

#define HAS_COMMITS 3
#define HAS_FILES 4
/* Its input is the commits that the host has. What has been pushed elsewhere is safe too. */
#define FIND_WORK                                                                                  \
	"known=$(cat); trees=$(git worktree list --porcelain) || exit 1; "                         \
	"echo \"$trees\" | sed -n 's/^worktree //p' | while IFS= read -r tree; do "                \
	"cd \"$tree\" 2>/dev/null || continue; "                                                   \
	"commit=$(echo \"$known\" | git rev-list -n1 --ignore-missing --stdin --branches --tags "  \
	"HEAD refs/stash --not --remotes --) && "                                                  \
	"files=$(git status --porcelain -unormal --ignore-submodules=none) || exit 1; "            \
	"[ -z \"$commit\" ] || exit 3; [ -z \"$files\" ] || exit 4; done"

extern const struct command cmd_cp;

static int check_out(const struct sandbox *sandbox, struct error *err)
{
	struct spawn_request spawn = { .program = INIT_RUN_ARGV, .directory = SANDBOX_OWN_WORKDIR };
	int status;

	strlist_split(&spawn.arguments, "git read-tree -u --reset HEAD", " ");
	status = attach_run(sandbox->name, &spawn, false, err);
	spawn_request_free(&spawn);
	if (status <= 0)
		return status;
	return error_remedy(err, error_set(err, EIO, "cannot check the clone out in the sandbox"),
			    "--clone needs an image that has git");
}

int pod_clone_send(const struct args *args, const struct sandbox *sandbox, struct error *err)
{
	cleanup_scratch struct scratch draft = SCRATCH_NONE;
	cleanup_repo struct repo repo = { 0 };
	cleanup_free char *to = xprintf("%s:" SANDBOX_OWN_WORKDIR "/", sandbox->name);
	cleanup_free char *from = NULL;
	int result;

	if (sandbox->engine.repository == NULL)
		return 0;
	if ((result = clone_find(sandbox->engine.folder, &repo, err)) < 0 ||
	    (result = scratch_make(&draft, err)) < 0 ||
	    (result = clone_make_whole(&repo, args_value(args, "ref"), draft.path, err)) < 0)
		return result;
	from = xprintf("%s/" PRIVATE_SOURCE "/.git", draft.path);
	if ((result = cmd_cp.run(&(struct args){ &cmd_cp, { (char *[]){ from, to, NULL }, 2 } },
				 err)) < 0 ||
	    (result = check_out(sandbox, err)) < 0)
		return result;
	return clone_add_remote_to(sandbox->engine.repository, sandbox->name, err);
}

int pod_clone_serve(const struct sandbox *sandbox, const char *program, struct error *err)
{
	struct spawn_request spawn = { .program = INIT_RUN_ARGV };
	int result;

	strlist_split(&spawn.arguments, "git -c receive.denyCurrentBranch=updateInstead", " ");
	strlist_add(&spawn.arguments, program);
	strlist_add(&spawn.arguments, SANDBOX_OWN_WORKDIR "/.git");
	result = attach_run(sandbox->name, &spawn, true, err);
	spawn_request_free(&spawn);
	return result;
}

void pod_clone_forget(const struct sandbox *sandbox)
{
	const char *git_dir = sandbox->engine.repository;
	struct git git = { .timeout_ms = GIT_QUERY_TIMEOUT_MS };
	struct error err;

	if (git_dir == NULL)
		return;
	git_show(&git, "rw", git_dir, git_dir);
	if (git_run(&git, &err, "forget_remote", git_dir, sandbox->name, NULL) < 0)
		output_note("warning: the remote sandbox-%s is still in %s", sandbox->name,
			    git_dir);
}

/* Returns the status of FIND_WORK. */
static int find_work(const struct sandbox *sandbox, struct error *err)
{
	const char *git_dir = sandbox->engine.repository;
	struct spawn_request spawn = { .program = INIT_RUN_ARGV, .directory = SANDBOX_OWN_WORKDIR };
	cleanup_buffer struct buffer known = { 0 };
	struct git git = { .output = &known, .timeout_ms = GIT_QUERY_TIMEOUT_MS };
	cleanup_wire struct wire init = WIRE_CLOSED;
	cleanup_close int lease = -1;
	struct streams streams;
	int result;

	strlist_split(&spawn.arguments, "/bin/sh -c", " ");
	strlist_add(&spawn.arguments, FIND_WORK);
	git_show(&git, "ro", git_dir, git_dir);
	if ((result = git_run(&git, err, "known", git_dir, NULL)) == 0 &&
	    (result = control_attach(sandbox->name, &init, &lease, err)) == 0)
		result = attach_start(&init, &spawn, &streams, err);
	spawn_request_free(&spawn);
	if (result != 0)
		return result;
	signal(SIGPIPE, SIG_IGN);
	fd_write_all(streams.input, known.data, known.size);
	close_fd(&streams.input);
	result = attach_wait(&init, GIT_QUERY_TIMEOUT_MS, err);
	close_fd(&streams.output);
	close_fd(&streams.error);
	return result;
}

int pod_clone_check(const struct sandbox *sandbox, struct error *err)
{
	const char *name = sandbox->name;
	bool was_stopped = sandbox_is_stopped(name);
	int status = find_work(sandbox, err);
	struct error ignored;

	if (was_stopped)
		sandbox_stop(name, false, &ignored);
	if (status == 0)
		return 0;
	if (status == HAS_COMMITS || status == HAS_FILES)
		return error_remedy(
			err,
			error_set(err, ENOTEMPTY, "'%s' has %s", name,
				  status == HAS_FILES ? "uncommitted changes"
						      : "commits that are not on the host"),
			"git fetch sandbox-%s gets what is on its branches; --force drops the rest",
			name);
	if (status > 0)
		status = error_set(err, EIO, "git failed there");
	return error_remedy(
		err, error_prefix(err, status, "cannot tell what removing '%s' would lose", name),
		"--force removes it all the same");
}
