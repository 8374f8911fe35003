/*
 * Bridges join a running sandbox to the host: one sbx-bridge process for each published port, one
 * for a lent SSH agent, and one for MCP servers. Like the sandbox, and unlike SSH connections, they
 * outlive the daemon.
 */
#pragma once

#include "sandbox/record.h"

/* The kinds that have no port. */
#define BRIDGE_AGENT "agent"
#define BRIDGE_MCP "mcp"
/* Each bridge, and each running MCP server, holds a lease here. */
#define BRIDGE_LEASES "bridges"
/* Holds the path of the host's agent. */
#define BRIDGE_AGENT_FILE "agent-socket"
/* In a bridge's MESSAGE_DONE. */
#define BRIDGE_FIELD_PORT 1

/* Fills in a host port of 0. */
int bridge_start_port(const char *name, struct port *port, struct error *err);
/* Does nothing if it runs already, or the sandbox has no servers. */
int bridge_start_mcp(const char *name, struct error *err);
/* For a sandbox that has just started. A failure is only logged. */
void bridge_start_all(struct sandbox *sandbox);
/* These return once the process has ended. */
void bridge_stop_port(const char *name, const struct port *port);
void bridge_stop_all(const char *name);
void bridge_stop_mcp_server(const char *name, const char *server);
bool bridge_is_running(const char *name, const struct port *port);

/*
 * An agent's path changes at each log-in, so the agent that is lent is that of whoever connected
 * last. This records ours, if the sandbox has been lent one or `first` is set.
 */
void bridge_note_agent(const char *name, bool first);

/* The labels of their leases. */
int64_t bridge_label(const char *purpose, pid_t pid);
int64_t bridge_port_label(const struct port *port, pid_t pid);
int64_t bridge_server_label(const char *server, pid_t pid);
