#include "bridge/mcp.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/document.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/path.h"
#include "base/process.h"
#include "base/relay.h"
#include "config/dirs.h"
#include "config/host_env.h"
#include "config/log.h"
#include "sandbox/bridge.h"
#include "sandbox/events.h"
#include "sandbox/mcp.h"
#include "sandbox/request.h"
#include "sandbox/scoped.h"
#include "sandbox/scratch.h"

#define MAX_RUNNING 64
#define MAX_NAME 64
#define NAME_TIMEOUT_MS 10000
/* Less than a bridge has to end in. */
#define END_GRACE_MS 500
/* How long a server has to end by itself once its client has gone. */
#define LINGER_MS 2000

static bool read_name(int fd, char name[MAX_NAME + 1])
{
	int64_t deadline = clock_ms() + NAME_TIMEOUT_MS;

	for (size_t i = 0; i <= MAX_NAME && fd_wait(fd, POLLIN, clock_left(deadline)) != 0 &&
			   read(fd, &name[i], 1) == 1;
	     i++) {
		if (name[i] == '\n') {
			name[i] = '\0';
			return true;
		}
	}
	return false;
}

struct server {
	const char *sandbox, *name;
	char *program;
	struct strlist argv;
	struct strlist env;
	struct streams streams;
};

static int look_up(struct server *server, struct error *err)
{
	json_auto_t *stored = NULL;
	int result = scoped_load(server->sandbox, MCP_FILE, &stored, err);
	const json_t *entry = json_object_get(json_object_get(stored, "servers"), server->name);
	const char *program = json_string_value(json_object_get(entry, "program"));

	if (result < 0)
		return result;
	if (json_is_true(json_object_get(stored, "disabled")))
		return error_set(err, EPERM,
				 "--skip-host-commands has disabled it; run sbx env run");
	if (program == NULL || !document_to_strings(json_object_get(entry, "argv"), &server->argv))
		return error_set(err, ENOENT, "no such MCP command has been approved");
	server->program = path_resolve(program);
	if (!streq(server->program, program) || access(program, X_OK) < 0)
		return error_set(err, EPERM, "its program has moved; approve it with sbx env run");
	return 0;
}

static void list_variables(struct strlist *env)
{
	cleanup_strlist struct strlist writable = { 0 };
	cleanup_strlist struct strlist names = { 0 };

	sandboxes_writable_dirs(&writable);
	strlist_take(env, host_env_search_path(&writable));
	strlist_take(env, xprintf("HOME=%s", dirs_home()));
	strlist_split(&names, HOST_ENV_NAMES, " ");
	strlist_foreach(name, &names) {
		cleanup_free char *value = host_env_get(*name);

		if (value != NULL)
			strlist_take(env, xprintf("%s=%s", *name, value));
	}
}

/* It gets pipes of ours, never the sandbox's socket, over which descriptors could come. */
static pid_t start(const struct server *server, const char *dir, struct streams *streams)
{
	int in[2], out[2], errors[2];
	pid_t child;

	if (pipe2(in, O_CLOEXEC) < 0 || pipe2(out, O_CLOEXEC) < 0 || pipe2(errors, O_CLOEXEC) < 0 ||
	    (child = fork()) < 0)
		return -1;
	if (child == 0) {
		process_reset_signals();
		if (setsid() >= 0 && chdir(dir) == 0 && dup2(in[0], STDIN_FILENO) >= 0 &&
		    dup2(out[1], STDOUT_FILENO) >= 0 && dup2(errors[1], STDERR_FILENO) >= 0)
			execve(server->program, server->argv.items, server->env.items);
		perror(server->program);
		_exit(127);
	}
	close(in[0]);
	close(out[1]);
	close(errors[1]);
	*streams = (struct streams){ .input = in[1], .output = out[0], .error = errors[0] };
	return child;
}

/* The sandbox may choose what a server complains of, so it goes through the log's escaping. */
static void *log_complaints(void *context)
{
	const struct server *server = context;
	FILE *errors = fdopen(server->streams.error, "r");
	char line[KIB];

	while (errors != NULL && fgets(line, sizeof(line), errors) != NULL)
		log_line("%s: MCP server %s: %.*s", server->sandbox, server->name,
			 (int)strcspn(line, "\n"), line);
	if (errors != NULL)
		fclose(errors);
	return NULL;
}

static void close_target(struct relay *relay)
{
	close_fd(&relay->to);
}

/* With that, the connection shows as hung up. */
static void hang_up(struct relay *relay)
{
	shutdown(relay->to, SHUT_RDWR);
}

/* Returns once the server's output has ended, the client has gone, or we are told to stop. */
static void carry(int fd, const struct streams *streams, int server, int signals)
{
	/* Their threads may outlast this call, until the process exits. */
	static struct relay inward, outward;
	struct pollfd watched[] = { { signals, POLLIN, 0 }, { fd, 0, 0 } };
	struct error ignored;

	inward = (struct relay){ fd, streams->input, -1, close_target };
	outward = (struct relay){ streams->output, fd, -1, hang_up };
	if (relay_start(&inward, &ignored) < 0 || relay_start(&outward, &ignored) < 0)
		return;
	poll(watched, ARRAY_SIZE(watched), -1);
	/* The server's input has ended with the connection, so it may now end by itself. */
	watched[1] = (struct pollfd){ server, POLLIN, 0 };
	poll(watched, ARRAY_SIZE(watched), LINGER_MS);
}

static int run(const char *sandbox, const char *name, int fd, struct error *err)
{
	/* The logging thread may outlast this call. */
	static struct server server;
	cleanup_free char *leases = sandbox_path(sandbox, BRIDGE_LEASES);
	cleanup_scratch struct scratch dir = SCRATCH_NONE;
	struct timespec deadline;
	pthread_t logger;
	int pidfd, result;
	sigset_t stop;
	pid_t child;

	server = (struct server){ sandbox, name };
	sigemptyset(&stop);
	sigaddset(&stop, SIGTERM);
	sigprocmask(SIG_BLOCK, &stop, NULL);
	/* The lease comes first: whoever withdraws the approval after we have read it finds us. */
	if (lease_take(leases, bridge_server_label(name, getpid())) < 0)
		return error_errno(err, "cannot take a lease");
	if ((result = look_up(&server, err)) < 0 || (result = scratch_make(&dir, err)) < 0)
		return result;
	list_variables(&server.env);
	if ((child = start(&server, dir.path, &server.streams)) < 0 ||
	    (errno = pthread_create(&logger, NULL, log_complaints, &server)) != 0)
		return error_errno(err, "cannot start it");
	event_record(&(struct event_source){ sandbox, event_new_connection() }, "mcp", "%s", name);
	pidfd = pidfd_open(child, 0);
	/* An empty line tells the client that there is no refusal. */
	fd_write_all(fd, "\n", 1);
	carry(fd, &server.streams, pidfd, signalfd(-1, &stop, SFD_CLOEXEC));
	kill(-child, SIGTERM);
	fd_wait(pidfd, POLLIN, END_GRACE_MS);
	kill(-child, SIGKILL);
	process_wait(child);
	/* A process that left its group may keep the pipe open. */
	deadline = (struct timespec){ .tv_sec = time(NULL) + 2 };
	pthread_timedjoin_np(logger, NULL, &deadline);
	return 0;
}

static void serve(const char *sandbox, int fd)
{
	char name[MAX_NAME + 1];
	struct error err;

	if (!read_name(fd, name) || run(sandbox, name, fd, &err) == 0)
		return;
	event_refusal(&(struct event_source){ sandbox, 0 }, err.message, "the MCP server %s", name);
	dprintf(fd, "%s: %s\n", name, err.message);
}

void mcp_serve(const char *sandbox, int fd)
{
	static const char busy[] = "too many MCP servers are running for this sandbox\n";
	static int running;
	pid_t child = -1;

	if (fd < 0)
		return;
	while (waitpid(-1, NULL, WNOHANG) > 0)
		running--;
	if (running < MAX_RUNNING && (child = fork()) == 0) {
		/* The bridge's lease and its connection to init must end with the bridge. */
		dup2(fd, STDIN_FILENO);
		closefrom(STDERR_FILENO + 1);
		serve(sandbox, STDIN_FILENO);
		_exit(0);
	}
	running += child > 0;
	if (child < 0)
		send(fd, busy, strlen(busy), MSG_DONTWAIT);
	close(fd);
}
