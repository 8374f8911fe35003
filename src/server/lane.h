/*
 * The fast lane: we answer at the ControlPath of a stock ssh, which hands us its standard streams
 * and waits for a status. There is no key exchange and no encryption; the daemon's check of the
 * socket's peer is the authentication.
 *
 * A lane carries one session or one -W, and the forwards that its client asked for. What it cannot
 * do faithfully it refuses before anything runs, and ssh then turns to the ProxyCommand.
 */
#pragma once

#include "base/watch.h"
#include "sandbox/link.h"
#include "server/job.h"
#include "server/mux.h"
#include "server/worker.h"

enum lane_state {
	LANE_ASKING,   /* The client sends its forwards, and then what to run. */
	LANE_WAITING,  /* For the sandbox to answer. */
	LANE_STARTING, /* Init has been asked. */
	LANE_RUNNING,
	LANE_EXITED, /* Output or forwarded connections may remain. */
};

struct lane {
	struct worker *worker;
	struct admission admission;
	struct event_source events;
	enum lane_state state;
	struct watch *watch;
	struct timer *deadline;
	struct buffer received;
	int fds[3];
	size_t fd_count;
	char *refusal;           /* Once set, the answer to every request. */
	bool is_control_command; /* `ssh -O check` sends only what a session also starts with. */

	struct link *link;
	bool link_ready;
	struct mux_request request; /* The session, or the -W. */
	struct job job;
	struct stdio_relay *stdio;
	uint32_t status;

	struct doorway *doorways;
	struct tunnel *tunnels;
	size_t tunnel_count;
	uint32_t last_id;
	uint64_t tunnel_bytes_in, tunnel_bytes_out;
	struct lane *prev, *next;
};

void lane_start(struct worker *worker, const struct admission *admission);
/* Ends the lane if its session and its forwarded connections are over. */
void lane_check_end(struct lane *lane);
void lane_close_all(struct worker *worker, const char *reason);
/* Gives each pty the size that its client's terminal has now. */
void lane_resize_all(struct worker *worker);
