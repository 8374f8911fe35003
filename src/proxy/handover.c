#include "proxy/handover.h"

#include <poll.h>
#include <unistd.h>

#include "base/file.h"
#include "base/relay.h"
#include "base/socket.h"

#define BANNER_TIMEOUT_MS 15000

static void end_upload(struct relay *upload)
{
	shutdown(upload->to, SHUT_WR);
	/* A client that writes without reading would otherwise never learn that the server left. */
	if (upload->write_result < 0 && shutdown(upload->from, SHUT_RD) < 0)
		close(upload->from);
}

int handover_relay(int stream, struct error *err)
{
	static struct relay upload;
	struct relay download = { .from = stream, .to = STDOUT_FILENO, .drain_fd = -1 };
	int result;

	upload = (struct relay){
		.from = STDIN_FILENO, .to = stream, .drain_fd = -1, .finished = end_upload
	};
	result = relay_start(&upload, err);
	if (result < 0)
		return result;
	pthread_detach(upload.thread);
	relay_run(&download);
	return 0;
}

/*
 * The same ProxyCommand serves clients that take a descriptor and clients that expect bytes, and
 * nothing tells us which this is. So it gets both: a copy of the server's first bytes, with the
 * descriptor attached. OpenSSH takes the descriptor and hangs up; any other client answers.
 */
int handover(int stream, struct error *err)
{
	struct pollfd ends[] = { { STDIN_FILENO, POLLIN, 0 }, { stream, POLLRDHUP, 0 } };
	char banner[256], answer;
	ssize_t size, sent;

	if (fd_wait(stream, POLLIN, BANNER_TIMEOUT_MS) == 0 ||
	    (size = recv(stream, banner, sizeof(banner), MSG_PEEK)) <= 0)
		return error_remedy(err,
				    error_set(err, ECONNRESET, "the SSH server did not greet us"),
				    "see: sbx daemon logs");
	if (fd_wait(STDIN_FILENO, POLLIN, 0) != 0 ||
	    (sent = socket_send(STDOUT_FILENO, banner, (size_t)size, &stream, 1)) < 0)
		return handover_relay(stream, err);
	if (TEMP_FAILURE_RETRY(poll(ends, ARRAY_SIZE(ends), -1)) < 0 || ends[0].revents == 0)
		return 0;
	size = recv(STDIN_FILENO, &answer, 1, MSG_PEEK);
	if (size == 0 || (size < 0 && errno != ENOTSOCK))
		return 0;
	if (read(stream, banner, (size_t)sent) != sent)
		return error_errno(err, "lost the SSH server");
	return handover_relay(stream, err);
}
