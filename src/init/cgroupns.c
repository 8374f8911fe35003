#include "init/cgroupns.h"

#include <elf.h>
#include <errno.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#if defined(__x86_64__)
#define FIRST_ARGUMENT rdi
#elif defined(__aarch64__)
#define FIRST_ARGUMENT regs[0]
#endif

#ifdef FIRST_ARGUMENT
/* The stop ends the caller's wait for our answer, and the kernel repeats its call afterwards. */
static bool repeat_without_flag(const struct seccomp_notif *call)
{
	pid_t pid = (pid_t)call->pid;
	struct user_regs_struct registers;
	struct iovec room = { &registers, sizeof(registers) };
	siginfo_t stop;
	long pending_signal;
	bool was_waiting;

	if (ptrace(PTRACE_SEIZE, pid, 0L, 0L) < 0)
		return false;
	was_waiting = supervisor_is_waiting(call);
	ptrace(PTRACE_INTERRUPT, pid, 0L, 0L);
	/* If it has died, its status is left for spawn_reap(). */
	if (waitid(P_PID, call->pid, &stop, WSTOPPED | WEXITED | WNOWAIT | __WALL) < 0 ||
	    stop.si_code != CLD_TRAPPED)
		return false;
	if (was_waiting && ptrace(PTRACE_GETREGSET, pid, (long)NT_PRSTATUS, &room) == 0 &&
	    registers.FIRST_ARGUMENT == call->data.args[0]) {
		registers.FIRST_ARGUMENT &= ~(unsigned long long)CLONE_NEWCGROUP;
		ptrace(PTRACE_SETREGSET, pid, (long)NT_PRSTATUS, &room);
	}
	pending_signal = stop.si_status >> 8 == PTRACE_EVENT_STOP ? 0 : stop.si_status;
	return ptrace(PTRACE_DETACH, pid, 0L, pending_signal) == 0;
}
#endif

void cgroupns_leave_out(const struct seccomp_notif *call)
{
#ifdef FIRST_ARGUMENT
	if (repeat_without_flag(call))
		return;
#endif
	supervisor_answer(call, -EPERM);
}
