#include "cli/pod_clone.h"

#include "base/file.h"
#include "cli/attach.h"
#include "cli/cp.h"
#include "cli/output.h"
#include "config/dirs.h"
#include "workspace/clone.h"
#include "workspace/private.h"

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
	if ((result = cp_copy(from, to, err)) < 0 || (result = check_out(sandbox, err)) < 0)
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
	git_show(&git, "repository", git_dir, git_dir);
	if (git_run(&git, &err, "forget_remote", git_dir, sandbox->name, NULL) < 0)
		output_note("warning: the remote sandbox-%s is still in %s", sandbox->name,
			    git_dir);
}

int pod_clone_git(const struct sandbox *sandbox, const struct git *git, const char *verb,
		  struct error *err)
{
	const char *clone = SANDBOX_OWN_WORKDIR;
	cleanup_free char *path = program_path(GIT_SCRIPT);
	cleanup_buffer struct buffer script = { 0 };
	int result = file_read(path, INIT_MAX_REQUEST, &script, err);

	if (result < 0)
		return result;
	return attach_script(
		sandbox->name, git,
		(const char *[]){ script.data, GIT_SCRIPT, "in_pod", verb, clone, NULL }, err);
}
