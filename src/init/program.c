#include "init/program.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "sandbox/protocol.h"

/* What programs that use select() expect. They may raise it themselves. */
#define USUAL_FILE_LIMIT 1024

static const char *workspace = "/";

void program_set_workspace(const char *path)
{
	workspace = path;
}

static noreturn void fail(const struct error *err, int status)
{
	error_print("error", err);
	_exit(status);
}

static const char *variable(const char *name)
{
	const char *value = getenv(name);

	return value != NULL ? value : "";
}

static void set_variable(char *assignment)
{
	const char *fallback = text_after(assignment, INIT_ENV_FALLBACK);
	char *equals = strchr(assignment, '=');

	if (fallback == NULL || equals == NULL) {
		putenv(assignment);
		return;
	}
	*equals = '\0';
	setenv(fallback, equals + 1, 0);
}

static void enter_directory(const char *wanted)
{
	bool in_workspace = wanted != NULL && wanted[0] != '/';
	struct error err;

	if (wanted == NULL && chdir(variable("HOME")) == 0)
		return;
	if (wanted != NULL && ((in_workspace && chdir(workspace) < 0) || chdir(wanted) < 0)) {
		error_errno(&err, "cannot enter %s", streq(wanted, ".") ? workspace : wanted);
		fail(&err, 125);
	}
}

static void choose_sftp_server(struct strlist *argv)
{
	static const char *const servers[] = { INIT_SFTP_SERVERS };
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(servers) && argv->count == 0; i++)
		if (access(servers[i], X_OK) == 0)
			strlist_add(argv, servers[i]);
	if (argv->count == 0 && access(INIT_LENT_SFTP, F_OK) == 0)
		strlist_split(argv,
			      INIT_LENT_SFTP "/loader --library-path " INIT_LENT_SFTP
					     " " INIT_LENT_SFTP "/sftp-server",
			      " ");
	if (argv->count > 0)
		return;
	error_remedy(&err, error_set(&err, ENOENT, "OpenSSH's sftp-server is not installed"),
		     "install it on the host; Debian's package is openssh-sftp-server");
	fail(&err, 127);
}

/* Fills in the arguments, and returns the file to run. */
static const char *choose_program(const struct message *request, struct strlist *argv)
{
	const char *shell = variable("SHELL");

	switch (message_number(request, INIT_FIELD_PROGRAM)) {
	case INIT_RUN_LOGIN_SHELL:
		strlist_take(argv, xprintf("-%s", path_last(shell)));
		return shell;
	case INIT_RUN_SHELL_COMMAND:
		strlist_add(argv, path_last(shell));
		strlist_add(argv, "-c");
		message_strings(request, INIT_FIELD_ARGUMENT, argv);
		return shell;
	case INIT_RUN_SFTP:
		/* No shell runs first, so a start-up file that prints cannot corrupt the stream. */
		choose_sftp_server(argv);
		return argv->items[0];
	default:
		message_strings(request, INIT_FIELD_ARGUMENT, argv);
		if (argv->count == 0)
			strlist_add(argv, "");
		return argv->items[0];
	}
}

noreturn void program_run(const struct message *request, bool pty, const int stdio[3])
{
	struct strlist env = { 0 }, argv = { 0 };
	const char *program;
	struct error err;

	setsid();
	for (int fd = 0; fd < 3; fd++)
		dup2(stdio[pty ? 0 : fd], fd);
	/* Until now this copy of init has held the master open, and every other session's. */
	close_range(3, ~0U, 0);
	if (pty && ioctl(STDIN_FILENO, TIOCSCTTY, 0) < 0)
		_exit(125);
	enter_directory(message_string(request, INIT_FIELD_DIRECTORY));
	program = choose_program(request, &argv);
	message_strings(request, INIT_FIELD_ENV, &env);
	strlist_foreach(assignment, &env)
		set_variable(*assignment);
	if (pty && getenv("SSH_CONNECTION") != NULL && ttyname(STDIN_FILENO) != NULL)
		setenv("SSH_TTY", ttyname(STDIN_FILENO), 1);
	process_limit_files(USUAL_FILE_LIMIT);
	process_reset_signals();
	execvp(program, argv.items);
	fail(&err, error_errno(&err, "cannot run '%s'", program) == -ENOENT ? 127 : 126);
}
