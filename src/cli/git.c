/* The far end of the host's remote for a clone. */
#include <fcntl.h>
#include <unistd.h>

#include "cli/pod_clone.h"
#include "sandbox/lease.h"
#include "workspace/private.h"

static int serve(const struct args *args, const char *verb, bool writes, struct error *err)
{
	cleanup_sandbox struct sandbox sandbox = { 0 };
	cleanup_close int input = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3);
	cleanup_close int lease = -1;
	struct git git = { .input_fd = input, .output_fd = STDOUT_FILENO };
	int result = sandbox_load(args->operands.items[0], &sandbox, err);

	if (result < 0)
		return result;
	if (sandbox.engine.repository != NULL)
		return pod_clone_serve(&sandbox, writes ? "receive-pack" : "upload-pack", err);
	if (!private_is_checkout(&sandbox))
		return error_set(err, EINVAL, "'%s' has no clone", sandbox.name);
	/* Only git's pipes may go to a repository that is hostile. */
	for (int fd = STDIN_FILENO; fd <= STDOUT_FILENO; fd++)
		if (fcntl(fd, F_GETPIPE_SZ) < 0)
			return error_remedy(err, error_set(err, EINVAL, "this command is for git"),
					    "run: git fetch sandbox-%s", sandbox.name);
	lease = sandbox_lease_take(sandbox.name, LEASE_EXEC, (uint32_t)getpid());
	private_show(&sandbox, &git, writes);
	return git_run(&git, err, verb, sandbox.workspaces[0].target, NULL);
}

static int run_upload(const struct args *args, struct error *err)
{
	return serve(args, "upload_pack", false, err);
}

static int run_receive(const struct args *args, struct error *err)
{
	return serve(args, "receive_pack", true, err);
}

const struct command cmd_git_upload_pack = {
	.name = "git upload-pack",
	.usage = "NAME [URL]",
	.summary = "Serve git fetch from a clone; the remote sandbox-NAME runs it",
	.example = "sbx git upload-pack demo",
	.flags = (const struct flag[]){ FLAGS_INSTANCE, { 0 } },
	.min_operands = 1,
	.max_operands = 2,
	.takes_sandbox = true,
	.run = run_upload,
};

const struct command cmd_git_receive_pack = {
	.name = "git receive-pack",
	.usage = "NAME [URL]",
	.summary = "Serve git push to a clone; the remote sandbox-NAME runs it",
	.example = "sbx git receive-pack demo",
	.flags = (const struct flag[]){ FLAGS_INSTANCE, { 0 } },
	.min_operands = 1,
	.max_operands = 2,
	.takes_sandbox = true,
	.run = run_receive,
};
