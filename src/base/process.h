/* Starting, naming and ending processes. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

struct process_options {
	char *const *argv;   /* argv[0] is looked up in PATH. */
	char *const *env;    /* NULL keeps ours. */
	int stdio[3];        /* -1 is /dev/null. */
	const int *more_fds; /* These become 3, 4 and so on. */
	int more_fd_count;
	bool detach; /* A session of its own, in the root directory. */
};

/* What we use of /proc/PID/stat. */
struct process_status {
	char state;
	pid_t group;
	uint32_t terminal;
	pid_t foreground_group; /* Of that terminal. */
	int64_t child_faults;   /* The minor page faults of the children that it has waited for. */
	int64_t start_time;
};

/* The child has only these descriptors, and every signal at its default. Safe in any thread. */
int process_spawn(const struct process_options *options, pid_t *pid, struct error *err);
/* Waits for a child. Returns its status as a shell would report it. */
int process_wait(pid_t pid);
/* A wait status as a shell would report it. */
int process_exit_code(int wait_status);
/* Gives the calling process default signal handling, with nothing blocked. */
void process_reset_signals(void);
/* Returns a pidfd. ESRCH if the process is gone. */
int process_open(pid_t pid, struct error *err);
/* Fails with EINTR if a signal to end us is being held back. */
int process_check_interrupt(struct error *err);
/* Opens /dev/null on whichever of descriptors 0 to 2 is closed, so no file lands there. */
void process_fill_stdio(void);
/* Sets the soft limit on descriptors, as far as the hard limit allows. */
void process_limit_files(unsigned long count);

/* Where PATH has this program, allocated, or NULL. */
char *process_find_program(const char *name);
/* The same for another list of directories, which may be NULL. */
char *process_find_in(const char *search, const char *name);
/* Opens what process_read_status() reads. That stays this process's, whoever gets its pid. */
int process_open_status(pid_t pid);
/* False once the process is gone. */
bool process_read_status(int fd, struct process_status *status);
/* Tells this process from any other that has or had its pid. NULL once it has exited. */
char *process_identity(pid_t pid);
/* Whether the process that had this identity still runs. */
bool process_is(const char *identity);
/* Its command name, allocated, or NULL. */
char *process_name(pid_t pid);
/* How many pid namespaces, from that of /proc down, the process is in. 0 if it is not there. */
size_t process_namespace_depth(pid_t pid);
/* Sends SIGTERM, then SIGKILL after `grace_ms`, and waits for the end. */
int process_end(int pidfd, int grace_ms, struct error *err);
/* Runs a program to its end, or kills it at the timeout. Returns its exit status. */
int process_capture(char *const *argv, int timeout_ms, struct buffer *output, struct buffer *errors,
		    struct error *err);
/* The same with these variables alone. Unlike arguments, other users cannot read them. */
int process_capture_with(char *const *argv, char *const *env, int timeout_ms, struct buffer *output,
			 struct buffer *errors, struct error *err);
