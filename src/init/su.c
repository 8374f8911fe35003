#include "init/su.h"

#include <getopt.h>
#include <stdio.h>
#include <unistd.h>

#include "base/path.h"
#include "init/sudo.h"

#define USAGE                                                                                      \
	"usage: su|runuser [-] [-m] [-s SHELL] [-c COMMAND] [USER [ARGUMENT...]]\n"                \
	"       runuser -u USER [--] COMMAND...\n"

struct request {
	const char *user, *shell, *script;
	bool login, keep_variables;
	bool without_shell;
};

static bool parse(int argc, char **argv, struct request *request)
{
	static const struct option options[] = {
		{ "command", required_argument, NULL, 'c' },
		{ "session-command", required_argument, NULL, 'c' },
		{ "login", no_argument, NULL, 'l' },
		{ "preserve-environment", no_argument, NULL, 'm' },
		{ "shell", required_argument, NULL, 's' },
		{ "user", required_argument, NULL, 'u' },
		{ "whitelist-environment", required_argument, NULL, 'w' },
		{ "pty", no_argument, NULL, 'P' },
		{ 0 },
	};
	int option;

	while ((option = getopt_long(argc, argv, "c:lmps:u:w:P", options, NULL)) != -1 &&
	       option != '?') {
		request->script = option == 'c' ? optarg : request->script;
		request->shell = option == 's' ? optarg : request->shell;
		request->user = option == 'u' ? optarg : request->user;
		request->without_shell |= option == 'u';
		request->login |= option == 'l';
		request->keep_variables |= option == 'm' || option == 'p';
	}
	if (request->without_shell)
		return option != '?' && optind < argc;
	if (optind < argc && streq(argv[optind], "-")) {
		request->login = true;
		optind++;
	}
	if (optind < argc)
		request->user = argv[optind++];
	request->keep_variables &= !request->login;
	return option != '?';
}

/* Adds the shell's first arguments, and returns the file to run. */
static const char *add_shell(const struct request *request, const struct passwd *user,
			     struct strlist *command)
{
	const char *shell = request->shell;

	if (shell == NULL)
		shell = request->keep_variables ? getenv("SHELL") : user->pw_shell;
	if (shell == NULL || shell[0] == '\0')
		shell = "/bin/sh";
	if (!request->keep_variables)
		setenv("SHELL", shell, 1);
	if (request->login && chdir(user->pw_dir) < 0)
		fprintf(stderr, "su: warning: cannot enter %s\n", user->pw_dir);
	strlist_take(command, xprintf("%s%s", request->login ? "-" : "", path_last(shell)));
	if (request->script != NULL) {
		strlist_add(command, "-c");
		strlist_add(command, request->script);
	}
	return shell;
}

int su_main(int argc, char **argv)
{
	struct request request = { .user = "root" };
	struct strlist command = { 0 };
	const struct passwd *user;
	const char *program;
	struct error err;

	if (!parse(argc, argv, &request)) {
		fputs(USAGE, stderr);
		return 1;
	}
	if (sudo_become(request.user, &user, &err) < 0) {
		error_print(path_last(argv[0]), &err);
		return 1;
	}
	if (!request.keep_variables)
		sudo_name_user(user, true);
	program = argv[optind];
	if (request.without_shell)
		strlist_add(&command, argv[optind++]);
	else
		program = add_shell(&request, user, &command);
	while (optind < argc)
		strlist_add(&command, argv[optind++]);
	execvp(program, command.items);
	error_errno(&err, "%s", program);
	error_print(path_last(argv[0]), &err);
	return 127;
}
