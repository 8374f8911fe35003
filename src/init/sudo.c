#include "init/sudo.h"

#include <getopt.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define USAGE "usage: sudo [-u USER] [-i | -s] [NAME=VALUE...] [COMMAND...]\n"
#define PRETEND BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | 0)
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define PRETEND_CALL(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), PRETEND

/* Raw BPF, since init is static. The sandbox's own filter has already refused other ABIs. */
static const struct sock_filter pretend_ids[] = {
	LOAD(nr),
#ifdef SYS_chown
	PRETEND_CALL(SYS_chown),
	PRETEND_CALL(SYS_lchown),
#endif
	PRETEND_CALL(SYS_fchown),
	PRETEND_CALL(SYS_fchownat),
	PRETEND_CALL(SYS_setuid),
	PRETEND_CALL(SYS_setgid),
	PRETEND_CALL(SYS_setreuid),
	PRETEND_CALL(SYS_setregid),
	PRETEND_CALL(SYS_setresuid),
	PRETEND_CALL(SYS_setresgid),
	PRETEND_CALL(SYS_setgroups),
	ALLOW,
};

/* Not getpwnam(), which would load the sandbox's shared libraries into a static program. */
static const struct passwd *find_user(const char *name)
{
	FILE *accounts = fopen("/etc/passwd", "re");
	const struct passwd *user = NULL;
	unsigned long id;
	bool by_id = text_to_number(name + (name[0] == '#'), UINT32_MAX, &id);

	while (accounts != NULL && (user = fgetpwent(accounts)) != NULL)
		if (by_id ? user->pw_uid == id : streq(user->pw_name, name))
			break;
	if (accounts != NULL)
		fclose(accounts);
	return user;
}

static int become(const struct passwd *user, struct error *err)
{
	cleanup_free char *uid_map = xprintf("%u %u 1", user->pw_uid, geteuid());
	cleanup_free char *gid_map = xprintf("%u %u 1", user->pw_gid, getegid());
	struct sock_fprog filter = { ARRAY_SIZE(pretend_ids), (struct sock_filter *)pretend_ids };
	bool is_another = user->pw_uid != geteuid();
	int result;

	/* In a container the agent may be root already, though with no power to change an owner. */
	if (!is_another && user->pw_uid != 0)
		return 0;
	if (is_another && unshare(CLONE_NEWUSER) < 0)
		return error_remedy(err, error_errno(err, "cannot become %s", user->pw_name),
				    "a sandbox that was created with --strict has no sudo, and an "
				    "engine may forbid it");
	if (is_another && ((result = file_write("/proc/self/uid_map", uid_map, err)) < 0 ||
			   (result = file_write("/proc/self/gid_map", gid_map, err)) < 0))
		return result;
	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) < 0)
		return error_errno(err, "cannot become %s", user->pw_name);
	return 0;
}

int sudo_become(const char *name, const struct passwd **user, struct error *err)
{
	*user = find_user(name);
	return *user != NULL ? become(*user, err) : error_set(err, ENOENT, "unknown user %s", name);
}

void sudo_name_user(const struct passwd *user, bool with_home)
{
	setenv("USER", user->pw_name, 1);
	setenv("LOGNAME", user->pw_name, 1);
	if (with_home)
		setenv("HOME", user->pw_dir, 1);
}

struct request {
	const char *user;
	bool login, shell, keep_home, only_check;
};

static bool parse(int argc, char **argv, struct request *request)
{
	static const struct option options[] = {
		{ "user", required_argument, NULL, 'u' },
		{ "login", no_argument, NULL, 'i' },
		{ "shell", no_argument, NULL, 's' },
		{ "preserve-env", optional_argument, NULL, 'E' },
		{ "non-interactive", no_argument, NULL, 'n' },
		{ "set-home", no_argument, NULL, 'H' },
		{ "stdin", no_argument, NULL, 'S' },
		{ "prompt", required_argument, NULL, 'p' },
		{ "validate", no_argument, NULL, 'v' },
		{ 0 },
	};
	bool set_home = false;
	int option;

	/* Options about passwords are accepted and mean nothing, since none is asked for. */
	while ((option = getopt_long(argc, argv, "+u:isEHnSAp:vkKl", options, NULL)) != -1 &&
	       option != '?') {
		request->user = option == 'u' ? optarg : request->user;
		request->login |= option == 'i';
		request->shell |= option == 'i' || option == 's';
		request->keep_home |= option == 'E';
		set_home |= option == 'H' || option == 'i';
		request->only_check |= option == 'v' || option == 'l' ||
				       (strchr("kK", option) != NULL && optind == argc);
	}
	request->keep_home &= !set_home;
	while (optind < argc && strchr(argv[optind], '=') != NULL && argv[optind][0] != '/')
		putenv(argv[optind++]);
	return option != '?' && (optind < argc || request->shell || request->only_check);
}

static void name_caller(void)
{
	const char *caller = getenv("USER");

	setenv("SUDO_USER", caller != NULL ? caller : "agent", 1);
	putenv(xprintf("SUDO_UID=%u", getuid()));
	putenv(xprintf("SUDO_GID=%u", getgid()));
}

int sudo_main(int argc, char **argv)
{
	struct request request = { .user = "root" };
	struct strlist command = { 0 };
	const struct passwd *user;
	struct error err;
	int result;

	if (!parse(argc, argv, &request)) {
		fputs(USAGE, stderr);
		return 1;
	}
	name_caller();
	result = sudo_become(request.user, &user, &err);
	if (result == 0)
		sudo_name_user(user, !request.keep_home);
	if (result == 0 && request.only_check)
		return 0;
	if (result == 0 && request.shell) {
		strlist_add(&command, getenv("SHELL") != NULL ? getenv("SHELL") : "/bin/sh");
		if (request.login && chdir(user->pw_dir) == 0)
			strlist_add(&command, "-l");
		if (optind < argc)
			strlist_split(&command, "-c|\"$@\"|sh", "|");
	}
	while (optind < argc)
		strlist_add(&command, argv[optind++]);
	if (result == 0 && command.count > 0) {
		execvp(command.items[0], command.items);
		error_errno(&err, "%s", command.items[0]);
	}
	error_print("sudo", &err);
	return 1;
}
