#include "init/sudo.h"

#include <getopt.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pwd.h>
#include <sched.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define USAGE "usage: sudo [-u USER] [-i | -s] [NAME=VALUE...] [COMMAND...]\n"
#define PRETEND BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | 0)
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define PRETEND_CALL(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), PRETEND
/* These leave the filter, so they need not put the call's number back. */
#define PRETEND_SETUID_MODE(call, mode)                                                            \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 4), LOAD(args[mode]),                         \
		BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, S_ISUID | S_ISGID, 0, 1), PRETEND, ALLOW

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

/* A sandbox that root started may not set these bits, and dpkg would give up on such a file. */
static const struct sock_filter pretend_modes[] = {
	LOAD(nr),
#ifdef SYS_chmod
	PRETEND_SETUID_MODE(SYS_chmod, 1),
#endif
	PRETEND_SETUID_MODE(SYS_fchmod, 1),
	PRETEND_SETUID_MODE(SYS_fchmodat, 2),
	ALLOW,
};

static int add_filter(const struct sock_filter *filter, size_t length)
{
	struct sock_fprog program = { (unsigned short)length, (struct sock_filter *)filter };

	return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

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
	bool modes_refused = fchmod(-1, S_ISUID) < 0 && errno == EPERM;
	int result;

	if (user->pw_uid == geteuid())
		return 0;
	if (unshare(CLONE_NEWUSER) < 0)
		return error_remedy(err, error_errno(err, "cannot become %s", user->pw_name),
				    "a sandbox that was created with --strict has no sudo");
	if ((result = file_write("/proc/self/uid_map", uid_map, err)) < 0 ||
	    (result = file_write("/proc/self/gid_map", gid_map, err)) < 0)
		return result;
	if (add_filter(pretend_ids, ARRAY_SIZE(pretend_ids)) < 0 ||
	    (modes_refused && add_filter(pretend_modes, ARRAY_SIZE(pretend_modes)) < 0))
		return error_errno(err, "cannot become %s", user->pw_name);
	return 0;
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

static void set_variables(const struct request *request, const struct passwd *user)
{
	const char *caller = getenv("USER");

	setenv("SUDO_USER", caller != NULL ? caller : "agent", 1);
	putenv(xprintf("SUDO_UID=%u", getuid()));
	putenv(xprintf("SUDO_GID=%u", getgid()));
	setenv("USER", user->pw_name, 1);
	setenv("LOGNAME", user->pw_name, 1);
	if (!request->keep_home)
		setenv("HOME", user->pw_dir, 1);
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
	user = find_user(request.user);
	if (user != NULL)
		set_variables(&request, user);
	result = user != NULL ? become(user, &err)
			      : error_set(&err, ENOENT, "unknown user %s", request.user);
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
