#include "launch/confine.h"

#include <fcntl.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sandbox/landlock.h"

#define DEFAULT_PROCESS_LIMIT 8192

/* Calls newer than some libseccomp versions. Every current architecture numbers them alike. */
#define SYSCALL_FCHMODAT2 452
#define SYSCALL_SETXATTRAT 463
#define SYSCALL_LAST_BLOCKED 500

/* The kernel reads an int from these arguments, so their upper half must not decide a match. */
#define INT_IS(index, value) SCMP_CMP(index, SCMP_CMP_MASKED_EQ, 0xffffffffU, value)
#define HAS_BITS(index, bits) SCMP_CMP(index, SCMP_CMP_MASKED_EQ, bits, bits)

/* Large parts of the kernel that builds do not need, and state that namespaces do not divide. */
static const int absent_calls[] = {
	SCMP_SYS(bpf),
	SCMP_SYS(perf_event_open),
	SCMP_SYS(userfaultfd),
	SCMP_SYS(io_uring_setup),
	SCMP_SYS(io_uring_enter),
	SCMP_SYS(io_uring_register),
	SCMP_SYS(add_key),
	SCMP_SYS(keyctl),
	SCMP_SYS(request_key),
	SCMP_SYS(syslog),
	SCMP_SYS(kexec_load),
	SCMP_SYS(kexec_file_load),
	SCMP_SYS(init_module),
	SCMP_SYS(finit_module),
	SCMP_SYS(delete_module),
	SCMP_SYS(open_by_handle_at),
};

/* The calls that give a file a mode. `flags` is -1 where the mode always counts. */
static const struct {
	int call, mode, flags;
	bool takes_directories;
} mode_calls[] = {
	{ SCMP_SYS(chmod), 1, -1, true },    { SCMP_SYS(fchmod), 1, -1, true },
	{ SCMP_SYS(fchmodat), 2, -1, true }, { SYSCALL_FCHMODAT2, 2, -1, true },
	{ SCMP_SYS(creat), 1, -1 },          { SCMP_SYS(mknod), 1, -1 },
	{ SCMP_SYS(mknodat), 2, -1 },        { SCMP_SYS(open), 2, 1 },
	{ SCMP_SYS(openat), 3, 2 },
};

/* Each of these returns whether libseccomp took every rule. */
static bool deny(scmp_filter_ctx filter, int code, int call, unsigned count,
		 const struct scmp_arg_cmp *conditions)
{
	return seccomp_rule_add_array(filter, SCMP_ACT_ERRNO((unsigned)code), call, count,
				      conditions) == 0;
}

/* With `ask_init`, init deals with the call in place of the error. */
static bool refer(scmp_filter_ctx filter, bool ask_init, int code, int call, unsigned count,
		  const struct scmp_arg_cmp *conditions)
{
	return ask_init ? seccomp_rule_add_array(filter, SCMP_ACT_NOTIFY, call, count,
						 conditions) == 0
			: deny(filter, code, call, count, conditions);
}

/* A filter cannot read clone3's flags. Programs fall back to clone. */
static bool add_common_rules(scmp_filter_ctx filter)
{
	bool ok = deny(filter, ENOSYS, SCMP_SYS(clone3), 0, NULL) &&
		  deny(filter, EPERM, SCMP_SYS(ioctl), 1, &INT_IS(1, TIOCSTI)) &&
		  deny(filter, EPERM, SCMP_SYS(ioctl), 1, &INT_IS(1, TIOCLINUX)) &&
		  deny(filter, EAFNOSUPPORT, SCMP_SYS(socket), 1, &INT_IS(0, AF_VSOCK));

	for (size_t i = 0; i < ARRAY_SIZE(absent_calls); i++)
		ok = ok && deny(filter, ENOSYS, absent_calls[i], 0, NULL);
	return ok;
}

static bool deny_mode_bit(scmp_filter_ctx filter, bool ask_init, unsigned bit)
{
	static const unsigned creating[] = { O_CREAT, O_TMPFILE };
	bool ok = true;

	for (size_t i = 0; i < ARRAY_SIZE(mode_calls); i++) {
		bool always = mode_calls[i].flags < 0;

		for (size_t j = 0; j < (always ? 1 : ARRAY_SIZE(creating)); j++) {
			struct scmp_arg_cmp conditions[] = {
				HAS_BITS((unsigned)mode_calls[i].mode, bit),
				HAS_BITS((unsigned)mode_calls[i].flags, creating[j]),
			};

			ok = ok && refer(filter, ask_init && mode_calls[i].takes_directories, EPERM,
					 mode_calls[i].call, always ? 1 : 2, conditions);
		}
	}
	return ok;
}

/*
 * Under root, workspace files really belong to root, so a setuid bit or a file capability would
 * hand the host to whoever ran the file. A filter cannot read an attribute's name, so those
 * calls go altogether, along with any call newer than these rules.
 */
static bool add_root_rules(scmp_filter_ctx filter, bool ask_init)
{
	bool ok = deny_mode_bit(filter, ask_init, S_ISUID) &&
		  deny_mode_bit(filter, ask_init, S_ISGID) &&
		  refer(filter, ask_init, ENOSYS, SCMP_SYS(openat2), 0, NULL) &&
		  deny(filter, ENOTSUP, SCMP_SYS(setxattr), 0, NULL) &&
		  deny(filter, ENOTSUP, SCMP_SYS(lsetxattr), 0, NULL) &&
		  deny(filter, ENOTSUP, SCMP_SYS(fsetxattr), 0, NULL);

	for (int call = SYSCALL_SETXATTRAT; call <= SYSCALL_LAST_BLOCKED; call++)
		ok = ok && deny(filter, ENOSYS, call, 0, NULL);
	return ok;
}

/* Without namespaces or mounts, most of the kernel's privileged code is out of reach. */
static bool add_strict_rules(scmp_filter_ctx filter)
{
	static const int calls[] = {
		SCMP_SYS(unshare),
		SCMP_SYS(setns),
		SCMP_SYS(mount),
		SCMP_SYS(umount2),
		SCMP_SYS(pivot_root),
		SCMP_SYS(chroot),
		SCMP_SYS(fsopen),
		SCMP_SYS(fspick),
		SCMP_SYS(open_tree),
		SCMP_SYS(move_mount),
		SCMP_SYS(ptrace),
		SCMP_SYS(process_vm_readv),
		SCMP_SYS(process_vm_writev),
		SCMP_SYS(pidfd_getfd),
		SCMP_SYS(modify_ldt),
	};
	bool ok =
		deny(filter, EPERM, SCMP_SYS(clone), 1, &HAS_BITS(0, CLONE_NEWUSER)) &&
		deny(filter, EAFNOSUPPORT, SCMP_SYS(socket), 1, &SCMP_A0(SCMP_CMP_GT, AF_NETLINK));

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		ok = ok && deny(filter, EPERM, calls[i], 0, NULL);
	return ok;
}

/* Mounting a cgroup file system takes a new cgroup namespace. */
static bool add_cgroup_rules(scmp_filter_ctx filter, bool ask_init)
{
	return refer(filter, ask_init, EPERM, SCMP_SYS(clone), 1, &HAS_BITS(0, CLONE_NEWCGROUP)) &&
	       refer(filter, ask_init, EPERM, SCMP_SYS(unshare), 1, &HAS_BITS(0, CLONE_NEWCGROUP));
}

static int limit_processes(const struct limits *limits, struct error *err)
{
	rlim_t wanted = limits->pids > DEFAULT_PROCESS_LIMIT ? limits->pids : DEFAULT_PROCESS_LIMIT;
	struct rlimit limit;

	/* The kernel counts this for each user namespace, and so for each sandbox. */
	if (getrlimit(RLIMIT_NPROC, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max = wanted < limit.rlim_max ? wanted : limit.rlim_max;
		if (setrlimit(RLIMIT_NPROC, &limit) == 0)
			return 0;
	}
	return error_errno(err, "cannot limit the sandbox's processes");
}

/* Other ABIs would pass by the rules, so they are refused. */
static bool add_rules(scmp_filter_ctx filter, const struct sandbox *sandbox, bool for_root,
		      bool ask_init)
{
	return filter != NULL &&
	       seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS)) == 0 &&
	       add_common_rules(filter) && (!for_root || add_root_rules(filter, ask_init)) &&
	       (sandbox->strict ? add_strict_rules(filter) : add_cgroup_rules(filter, ask_init));
}

int confine_export(const struct sandbox *sandbox, bool for_root, int fd, struct error *err)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	bool ok =
		add_rules(filter, sandbox, for_root, false) && seccomp_export_bpf(filter, fd) == 0;

	seccomp_release(filter);
	return ok ? 0 : error_set(err, EIO, "cannot write the sandbox's seccomp filter");
}

/* Loading also sets no_new_privs. */
static bool load_filter(const struct sandbox *sandbox, const struct owner *owner, bool ask_init,
			int *listener)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	bool ok =
		add_rules(filter, sandbox, owner->for_root, ask_init) && seccomp_load(filter) == 0;

	*listener = ok ? fcntl(seccomp_notify_fd(filter), F_DUPFD_CLOEXEC, 0) : -1;
	seccomp_release(filter);
	return ok;
}

static int filter_calls(const struct sandbox *sandbox, const struct owner *owner, int *listener,
			struct error *err)
{
	unsigned long capability = 0;

	/* The agent is not uid 0 inside, so execve() clears the capabilities that remain. */
	while (prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0)
		capability++;
	/* A process can have one listener, and within another sandbox that is taken. */
	if (errno != EINVAL || (!load_filter(sandbox, owner, true, listener) &&
				!load_filter(sandbox, owner, false, listener)))
		return error_remedy(
			err, error_set(err, ENOTSUP, "cannot install the sandbox's seccomp filter"),
			"sbx needs a kernel with CONFIG_SECCOMP_FILTER");
	return 0;
}

int confine(const struct sandbox *sandbox, const struct plan *plan, const struct owner *owner,
	    int *listener, struct error *err)
{
	cleanup_strlist struct strlist workspaces = { 0 };
	int result;

	plan_list_workspaces(sandbox, plan, &workspaces);
	if ((result = limit_processes(&sandbox->limits, err)) < 0 ||
	    (sandbox->strict && (result = landlock_restrict(&workspaces, err)) < 0))
		return result;
	return filter_calls(sandbox, owner, listener, err);
}
