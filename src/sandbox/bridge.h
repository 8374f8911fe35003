/*
 * Bridges join a running sandbox to the host: one sbx-bridge process for each published port, and
 * one for a lent SSH agent. Like the sandbox, and unlike SSH connections, they outlive the daemon.
 */
#pragma once

#include "sandbox/record.h"

/* Each bridge holds a lease here, with bridge_label(). */
#define BRIDGE_LEASES "bridges"
/* Holds the path of the host's agent. */
#define BRIDGE_AGENT_FILE "agent-socket"
/* In a bridge's MESSAGE_DONE. */
#define BRIDGE_FIELD_PORT 1

/* Fills in a host port of 0. */
int bridge_start_port(const char *name, struct port *port, struct error *err);
int bridge_start_agent(const char *name, struct error *err);
/* For a sandbox that has just started. A failure is only logged. */
void bridge_start_all(struct sandbox *sandbox);
/* These return once the port is free. */
void bridge_stop_port(const char *name, const struct port *port);
void bridge_stop_all(const char *name);
bool bridge_is_running(const char *name, const struct port *port);

/*
 * An agent's path changes at each log-in, so the agent that is lent is that of whoever connected
 * last. This records ours, if the sandbox has been lent one or `first` is set.
 */
void bridge_note_agent(const char *name, bool first);

/* `port` is NULL for the agent. */
int64_t bridge_label(const struct port *port, pid_t pid);
