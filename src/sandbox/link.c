#include "sandbox/link.h"

#include <signal.h>
#include <unistd.h>

#include "base/address.h"
#include "base/helper.h"
#include "base/socket.h"
#include "base/watch.h"
#include "base/wire.h"
#include "config/invocation.h"
#include "sandbox/lifecycle.h"
#include "sandbox/protocol.h"
#include "sandbox/record.h"
#include "sandbox/request.h"

/* A `stop` can undo a launch before we connect; past this many, something else is wrong. */
#define MAX_LAUNCHES 5
#define LAUNCHER_TIMEOUT_MS 120000
#define MESSAGES_PER_TURN 64

/* A running launcher. It outlives a link that closes, since it still has to be reaped. */
struct launch {
	struct link *link;
	uv_loop_t *loop;
	pid_t pid;
	struct wire report;
	struct watch *watch;
	struct timer *deadline;
};

struct link {
	uv_loop_t *loop;
	char *name;
	enum lease_kind kind;
	uint32_t holder;
	const struct link_handler *handler;
	void *context;
	int lease;
	struct wire wire;
	struct watch *watch;
	struct timer *timer; /* The deadline for opening, or the prompt report of a failure. */
	struct launch *launch;
	int launches;
	bool ready;
	bool *closed;          /* While a handler runs: tells its caller that the link is gone. */
	struct message spares; /* Sockets in the sandbox's network, yet to be connected. */
	bool spares_asked;     /* Stays set if init is too old to answer. */
	struct message answer; /* Made here, and delivered by the timer. */
	int failure;
	struct error error;
};

static void attempt(struct link *link);

static void disconnect(struct link *link)
{
	watch_close(&link->watch);
	wire_close(&link->wire);
	close_fd(&link->lease);
	message_free(&link->spares);
	message_free(&link->answer);
	if (link->launch != NULL)
		link->launch->link = NULL;
	link->launch = NULL;
}

static void report_failure(void *context)
{
	struct link *link = context;
	struct error error = link->error;

	timer_close(&link->timer);
	link->handler->lost(link->context, link->failure, &error);
}

/* The caller has filled in link->error. */
static void fail(struct link *link, int result)
{
	link->failure = result;
	disconnect(link);
	timer_close(&link->timer);
	link->timer = timer_new(link->loop, 0, report_failure, link);
}

static void on_deadline(void *context)
{
	struct link *link = context;
	int result = error_set(&link->error, ETIMEDOUT, "sandbox '%s' did not answer within %d s",
			       link->name, LINK_OPEN_TIMEOUT_MS / 1000);

	fail(link, error_remedy(&link->error, result, "run: sbx stop --force %s", link->name));
}

static void kill_launcher(void *context)
{
	const struct launch *launch = context;

	kill(launch->pid, SIGKILL);
}

static void restart_timer(struct timer **timer, uv_loop_t *loop, uint64_t delay_ms,
			  watch_callback *callback, void *context)
{
	timer_close(timer);
	*timer = timer_new(loop, delay_ms, callback, context);
}

static void end_launch(struct launch *launch)
{
	struct link *link = launch->link;

	process_wait(launch->pid);
	watch_close(&launch->watch);
	timer_close(&launch->deadline);
	wire_close(&launch->report);
	free(launch);
	if (link != NULL)
		link->launch = NULL;
}

/* Progress shows that the launcher is not stuck, so it puts both deadlines off. */
static void on_report(void *context)
{
	struct launch *launch = context;
	struct link *link = launch->link;
	cleanup_message struct message report = { 0 };
	int result = wire_receive(&launch->report, &report);

	if (result < 0) {
		end_launch(launch);
		if (link != NULL)
			attempt(link);
	} else if (result == 1 && report.type == MESSAGE_PROGRESS) {
		restart_timer(&launch->deadline, launch->loop, LAUNCHER_TIMEOUT_MS, kill_launcher,
			      launch);
		if (link == NULL)
			return;
		restart_timer(&link->timer, link->loop, LINK_OPEN_TIMEOUT_MS, on_deadline, link);
		if (link->handler->progress != NULL)
			link->handler->progress(link->context, message_to_progress(&report));
	} else if (result == 1 && report.type == MESSAGE_FAILED && link != NULL) {
		fail(link, message_to_error(&report, &link->error));
	}
}

static int start_launcher(struct link *link, struct error *err)
{
	cleanup_invocation struct invocation launcher = invocation_of("sbx-launch");
	cleanup_wire struct wire report = WIRE_CLOSED;
	struct launch *launch;
	pid_t pid;
	int result;

	if (link->launches++ == MAX_LAUNCHES)
		return error_remedy(
			err,
			error_set(err, EIO, "sandbox '%s' stops as soon as it starts", link->name),
			"see: sbx daemon logs");
	strlist_add(&launcher.argv, link->name);
	result = helper_start(invocation_options(&launcher, STDERR_FILENO), &pid, &report, err);
	if (result < 0)
		return result;
	launch = xzalloc(sizeof(*launch));
	*launch = (struct launch){ .link = link, .loop = link->loop, .pid = pid };
	wire_open(&launch->report, take_fd(&report.fd), HELPER_MAX_MESSAGE);
	launch->watch = watch_new(link->loop, launch->report.fd, on_report, launch);
	if (launch->watch == NULL) {
		kill_launcher(launch);
		end_launch(launch);
		return error_set(err, ENOMEM, "cannot watch the launcher");
	}
	watch_set(launch->watch, UV_READABLE);
	launch->deadline = timer_new(link->loop, LAUNCHER_TIMEOUT_MS, kill_launcher, launch);
	link->launch = launch;
	return 0;
}

/* The launcher also waits out a `stop` or `rm` in progress, which the loop must not do. */
static void launch_and_retry(struct link *link)
{
	int result;

	disconnect(link);
	result = start_launcher(link, &link->error);
	if (result < 0)
		fail(link, result);
}

static void on_wire_result(struct link *link, int result)
{
	if (result >= 0)
		watch_set(link->watch,
			  UV_READABLE | (wire_has_unsent(&link->wire) ? UV_WRITABLE : 0));
	else if (result == -ECONNRESET && !link->ready)
		launch_and_retry(link);
	else if (result == -ECONNRESET)
		fail(link, error_set(&link->error, ECONNRESET, "sandbox '%s' stopped", link->name));
	else
		fail(link, error_set(&link->error, -result, "lost sandbox '%s': %s", link->name,
				     strerror(-result)));
}

static void greet(struct link *link, const struct message *hello)
{
	if (hello->type != INIT_HELLO ||
	    message_number(hello, INIT_FIELD_VERSION) != INIT_PROTOCOL_VERSION) {
		int result = error_set(&link->error, EPROTO, "another version of sbx started '%s'",
				       link->name);

		fail(link, error_remedy(&link->error, result, "run: sbx stop %s", link->name));
		return;
	}
	link->ready = true;
	timer_close(&link->timer);
	link->handler->ready(link->context);
}

static void ask_for_spares(struct link *link, const struct message *connected)
{
	/* A trunk's sockets only stand for the sandbox's, and have no address. */
	if (link->spares_asked || link->spares.fd_count > 0 || connected->fd_count != 1 ||
	    address_local(connected->fds[0]).port == 0)
		return;
	link->spares_asked = true;
	link_send(link, (struct message){ .type = INIT_SPARES });
}

/* The link may be gone afterwards. */
static void deliver(struct link *link, struct message *message)
{
	if (message->type == INIT_SPARES) {
		message_free(&link->spares);
		link->spares = *message;
		link->spares_asked = false;
		*message = (struct message){ 0 };
		return;
	}
	if (message->type == INIT_CONNECTED)
		ask_for_spares(link, message);
	link->handler->message(link->context, message);
}

static void on_socket(void *context)
{
	struct link *link = context;
	bool closed = false;
	int result = 0;

	for (int turn = 0; turn < MESSAGES_PER_TURN; turn++) {
		cleanup_message struct message message = { 0 };

		result = wire_receive(&link->wire, &message);
		if (result <= 0)
			break;
		link->closed = &closed;
		if (link->ready)
			deliver(link, &message);
		else
			greet(link, &message);
		if (closed)
			return;
		link->closed = NULL;
		if (link->watch == NULL)
			return;
	}
	on_wire_result(link, result < 0 ? result : wire_flush(&link->wire));
}

/* A warden that is lost again at once must not keep the user out. */
static bool needs_launcher(const struct link *link)
{
	return sandbox_is_starting(link->name) ||
	       (link->launches == 0 && sandbox_lost_warden(link->name));
}

static void attempt(struct link *link)
{
	cleanup_free char *dir = sandbox_path(link->name, "");

	link->lease = sandbox_lease_take(link->name, link->kind, link->holder);
	if (link->lease < 0 ? errno == ENOENT : sandbox_is_remnant(link->name)) {
		fail(link, sandbox_not_found(link->name, &link->error));
		return;
	}
	wire_open(&link->wire, link->lease < 0 ? -1 : socket_connect(dir, INIT_SOCKET),
		  INIT_MAX_REPLY);
	/* Asked once connected, since a start may begin at any moment before. */
	if (link->wire.fd >= 0 && needs_launcher(link)) {
		launch_and_retry(link);
		return;
	}
	link->watch = watch_new(link->loop, link->wire.fd, on_socket, link);
	if (link->watch != NULL)
		watch_set(link->watch, UV_READABLE);
	else if (link->lease < 0 ? errno == EAGAIN : socket_is_absent(errno))
		launch_and_retry(link);
	else
		fail(link, error_errno(&link->error, "cannot reach sandbox '%s'", link->name));
}

struct link *link_open(uv_loop_t *loop, const char *name, enum lease_kind kind, uint32_t holder,
		       const struct link_handler *handler, void *context)
{
	struct link *link = xzalloc(sizeof(*link));

	link->loop = loop;
	link->name = xstrdup(name);
	link->kind = kind;
	link->holder = holder;
	link->handler = handler;
	link->context = context;
	link->wire.fd = -1;
	link->timer = timer_new(loop, LINK_OPEN_TIMEOUT_MS, on_deadline, link);
	attempt(link);
	return link;
}

void link_send(struct link *link, struct message message)
{
	if (link->watch != NULL)
		on_wire_result(link, wire_send(&link->wire, &message));
	message_free(&message);
}

static void on_answer(void *context)
{
	struct link *link = context;
	cleanup_message struct message answer = link->answer;

	link->answer = (struct message){ 0 };
	timer_close(&link->timer);
	deliver(link, &answer);
}

void link_connect(struct link *link, uint32_t id, const struct strlist *addresses, unsigned port)
{
	bool has_spare = link->spares.fd_count > 0 && link->timer == NULL;
	cleanup_close int fd = has_spare ? link->spares.fds[--link->spares.fd_count] : -1;
	struct message request;

	if (fd >= 0 && !address_connect_socket(fd, addresses->items[0], port))
		close_fd(&fd);
	/* Loopback usually connects within the call. Whatever else happens is left to init. */
	if (fd >= 0 && address_peer(fd).port != 0) {
		link->answer = (struct message){ .type = INIT_CONNECTED, .id = id };
		message_add_fd(&link->answer, take_fd(&fd));
		link->timer = timer_new(link->loop, 0, on_answer, link);
		return;
	}
	request = request_socket(INIT_CONNECT, id, addresses, port);
	if (fd >= 0)
		message_add_fd(&request, take_fd(&fd));
	link_send(link, request);
}

void link_hand_over(struct link *link, struct message *message)
{
	watch_close(&link->watch);
	message_add_fd(message, take_fd(&link->wire.fd));
	message_add_fd(message, take_fd(&link->lease));
}

void link_close(struct link **link)
{
	struct link *closing = *link;

	if (closing == NULL)
		return;
	*link = NULL;
	if (closing->closed != NULL)
		*closing->closed = true;
	disconnect(closing);
	timer_close(&closing->timer);
	free(closing->name);
	free(closing);
}
