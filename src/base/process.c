#include "base/process.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"

#define KILL_TIMEOUT_MS 10000

int process_spawn(const struct process_options *options, pid_t *pid, struct error *err)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none, all;
	int code, staging = 3 + options->more_fd_count;

	for (int i = 0; i < options->more_fd_count; i++)
		staging = options->more_fds[i] >= staging ? options->more_fds[i] + 1 : staging;
	sigemptyset(&none);
	/* sigfillset() leaves out the C library's own signals, which would then be ignored. */
	memset(&all, 0xff, sizeof(all));
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
						      (options->detach ? POSIX_SPAWN_SETSID : 0));
	posix_spawn_file_actions_init(&actions);
	for (int fd = 0; fd < 3; fd++) {
		if (options->stdio[fd] < 0)
			posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
		else
			posix_spawn_file_actions_adddup2(&actions, options->stdio[fd], fd);
	}
	/* By way of higher numbers, since a source may have the number of a target. */
	for (int i = 0; i < options->more_fd_count; i++)
		posix_spawn_file_actions_adddup2(&actions, options->more_fds[i], staging + i);
	for (int i = 0; i < options->more_fd_count; i++)
		posix_spawn_file_actions_adddup2(&actions, staging + i, 3 + i);
	posix_spawn_file_actions_addclosefrom_np(&actions, 3 + options->more_fd_count);
	if (options->detach)
		posix_spawn_file_actions_addchdir_np(&actions, "/");
	code = posix_spawnp(pid, options->argv[0], &actions, &attributes, options->argv,
			    options->env != NULL ? options->env : environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	if (code != 0)
		return error_set(err, code, "cannot run %s: %s", options->argv[0], strerror(code));
	return 0;
}

int process_exit_code(int wait_status)
{
	return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

int process_wait(pid_t pid)
{
	int status;

	return TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 ? 255 : process_exit_code(status);
}

void process_reset_signals(void)
{
	sigset_t none;

	for (int number = 1; number < NSIG; number++)
		signal(number, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

int process_check_interrupt(struct error *err)
{
	sigset_t held;

	sigpending(&held);
	if (sigismember(&held, SIGINT) || sigismember(&held, SIGTERM) || sigismember(&held, SIGHUP))
		return error_set(err, EINTR, "interrupted");
	return 0;
}

void process_fill_stdio(void)
{
	for (int fd = 0; fd < 3; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
			abort();
}

void process_limit_files(unsigned long count)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = count < limit.rlim_max ? count : limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

char *process_find_program(const char *name)
{
	return process_find_in(getenv("PATH"), name);
}

char *process_find_in(const char *search, const char *name)
{
	cleanup_strlist struct strlist dirs = { 0 };

	strlist_split(&dirs, search != NULL ? search : "", ":");
	strlist_foreach(dir, &dirs) {
		char *path = xprintf("%s/%s", *dir, name);
		struct stat status;

		if (access(path, X_OK) == 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode))
			return path;
		free(path);
	}
	return NULL;
}

/* A small file of /proc without its final newline, or NULL. */
static char *read_proc(const char *path)
{
	cleanup_buffer struct buffer text = { 0 };
	struct error ignored;

	if (file_read(path, MIB, &text, &ignored) < 0 || text.size == 0)
		return NULL;
	return xstrndup(text.data, text.size - 1);
}

static char *boot_id;

static void read_boot_id(void)
{
	boot_id = read_proc("/proc/sys/kernel/random/boot_id");
}

int process_open_status(pid_t pid)
{
	cleanup_free char *path = xprintf("/proc/%d/stat", pid);

	return open(path, O_RDONLY | O_CLOEXEC);
}

bool process_read_status(int fd, struct process_status *status)
{
	/* As proc(5) numbers the fields. The second is the name, which may hold anything. */
	enum {
		STATE = 3,
		GROUP = 5,
		TERMINAL = 7,
		FOREGROUND_GROUP = 8,
		CHILD_FAULTS = 11,
		START_TIME = 22
	};
	int64_t fields[START_TIME + 1];
	char line[KIB] = "", *at;

	if (pread(fd, line, sizeof(line) - 1, 0) <= 0 || (at = strrchr(line, ')')) == NULL ||
	    strlen(at) < strlen(") S"))
		return false;
	status->state = at[2];
	at += strlen(") S");
	for (size_t i = STATE + 1; i <= START_TIME; i++)
		fields[i] = strtoll(at, &at, 10);
	status->group = (pid_t)fields[GROUP];
	status->terminal = (uint32_t)fields[TERMINAL];
	status->foreground_group = (pid_t)fields[FOREGROUND_GROUP];
	status->child_faults = fields[CHILD_FAULTS];
	status->start_time = fields[START_TIME];
	return *at == ' ';
}

char *process_identity(pid_t pid)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	cleanup_close int fd = process_open_status(pid);
	struct process_status status;
	struct error unless_fatal;

	if (fd < 0)
		error_errno(&unless_fatal, "cannot look at process %d", pid);
	pthread_once(&once, read_boot_id);
	if (!process_read_status(fd, &status) || boot_id == NULL ||
	    strchr("ZX", status.state) != NULL)
		return NULL;
	return xprintf("%d %" PRId64 " %s", pid, status.start_time, boot_id);
}

bool process_is(const char *identity)
{
	cleanup_free char *current = process_identity((pid_t)strtol(identity, NULL, 10));

	return current != NULL && streq(current, identity);
}

char *process_name(pid_t pid)
{
	cleanup_free char *path = xprintf("/proc/%d/comm", pid);

	return read_proc(path);
}

size_t process_namespace_depth(pid_t pid)
{
	cleanup_free char *path = xprintf("/proc/%d/status", pid);
	cleanup_free char *status = read_proc(path);
	const char *line = status != NULL ? strstr(status, "\nNSpid:") : NULL;
	size_t depth = 0;

	while (line != NULL && *++line != '\n' && *line != '\0')
		depth += *line == '\t';
	return depth;
}

int process_open(pid_t pid, struct error *err)
{
	int pidfd = pidfd_open(pid, 0);

	return pidfd < 0 ? error_errno(err, "cannot reach process %d", pid) : pidfd;
}

int process_end(int pidfd, int grace_ms, struct error *err)
{
	pidfd_send_signal(pidfd, SIGCONT, NULL, 0);
	if (pidfd_send_signal(pidfd, SIGTERM, NULL, 0) < 0 && errno != ESRCH)
		return error_errno(err, "cannot signal the process");
	if (fd_wait(pidfd, POLLIN, grace_ms) != 0)
		return 0;
	pidfd_send_signal(pidfd, SIGKILL, NULL, 0);
	if (fd_wait(pidfd, POLLIN, KILL_TIMEOUT_MS) != 0)
		return 0;
	return error_remedy(err, error_set(err, ETIMEDOUT, "a killed process has not ended"),
			    "it may be waiting for a file system that does not answer; try again");
}

static void read_back(int fd, struct buffer *text)
{
	struct error ignored;

	lseek(fd, 0, SEEK_SET);
	file_read_fd(fd, "output", 16 * MIB, text, &ignored);
}

int process_capture(char *const *argv, int timeout_ms, struct buffer *output, struct buffer *errors,
		    struct error *err)
{
	return process_capture_with(argv, NULL, timeout_ms, output, errors, err);
}

int process_capture_with(char *const *argv, char *const *env, int timeout_ms, struct buffer *output,
			 struct buffer *errors, struct error *err)
{
	cleanup_close int output_fd = memfd_create("output", MFD_CLOEXEC);
	cleanup_close int errors_fd = memfd_create("errors", MFD_CLOEXEC);
	cleanup_close int pidfd = -1;
	bool ended;
	pid_t pid;
	int result = process_spawn(
		&(struct process_options){
			.argv = argv, .env = env, .stdio = { -1, output_fd, errors_fd } },
		&pid, err);

	if (result < 0)
		return result;
	pidfd = pidfd_open(pid, 0);
	ended = fd_wait(pidfd, POLLIN, timeout_ms) != 0;
	if (!ended)
		kill(pid, SIGKILL);
	result = process_wait(pid);
	read_back(output_fd, output);
	read_back(errors_fd, errors);
	return ended ? result
		     : error_set(err, ETIMEDOUT, "%s did not finish within %d s", argv[0],
				 timeout_ms / 1000);
}
