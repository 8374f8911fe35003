#include "sandbox/bridge.h"

#include <unistd.h>

#include "base/file.h"
#include "base/lock.h"
#include "base/text.h"
#include "config/invocation.h"
#include "config/log.h"
#include "sandbox/mcp.h"

#define PID_BITS 23
#define ANY_LABEL (-1)
#define STOP_GRACE_MS 1000

int64_t bridge_label(const char *purpose, pid_t pid)
{
	return (int64_t)(text_hash(purpose) << (PID_BITS + 2) >> 2) | pid;
}

int64_t bridge_port_label(const struct port *port, pid_t pid)
{
	cleanup_free char *purpose = xprintf("%s %d", port->address, port->host_port);

	return bridge_label(purpose, pid);
}

int64_t bridge_server_label(const char *server, pid_t pid)
{
	cleanup_free char *purpose = xprintf(BRIDGE_MCP " %s", server);

	return bridge_label(purpose, pid);
}

int bridge_start_port(const char *name, struct port *port, struct error *err)
{
	cleanup_invocation struct invocation bridge = invocation_of("sbx-bridge");
	cleanup_message struct message done = { 0 };
	int result;

	strlist_add(&bridge.argv, name);
	strlist_take(&bridge.argv,
		     xprintf(strchr(port->address, ':') != NULL ? "[%s]:%d:%d" : "%s:%d:%d",
			     port->address, port->host_port, port->sandbox_port));
	result = invocation_run_detached(&bridge, &done, err);
	if (result == 0)
		port->host_port = (int)message_number(&done, BRIDGE_FIELD_PORT);
	return result;
}

static int start_kind(const char *name, const char *kind, struct error *err)
{
	cleanup_invocation struct invocation bridge = invocation_of("sbx-bridge");

	strlist_add(&bridge.argv, name);
	strlist_add(&bridge.argv, kind);
	return invocation_run_detached(&bridge, NULL, err);
}

/* A port that something else has taken meanwhile must not lock the user out of the sandbox. */
void bridge_start_all(struct sandbox *sandbox)
{
	struct error err;

	for (size_t i = 0; i < sandbox->port_count; i++)
		if (bridge_start_port(sandbox->name, &sandbox->ports[i], &err) < 0)
			log_line("%s: %s", sandbox->name, err.message);
	if (sandbox->ssh_agent && start_kind(sandbox->name, BRIDGE_AGENT, &err) < 0)
		log_line("%s: %s", sandbox->name, err.message);
	if (bridge_start_mcp(sandbox->name, &err) < 0)
		log_line("%s: %s", sandbox->name, err.message);
}

struct search {
	int64_t label; /* With a pid of 0. ANY_LABEL matches every bridge. */
	bool stop;
	bool found;
};

static void visit(int64_t label, void *context)
{
	struct search *search = context;
	pid_t pid = (pid_t)(label & ((1 << PID_BITS) - 1));
	cleanup_close int pidfd = -1;
	struct error ignored;

	if (search->label != ANY_LABEL && label != (search->label | pid))
		return;
	search->found = true;
	if (search->stop && (pidfd = process_open(pid, &ignored)) >= 0)
		process_end(pidfd, STOP_GRACE_MS, &ignored);
}

static bool find(const char *name, struct search search)
{
	cleanup_free char *path = sandbox_path(name, BRIDGE_LEASES);

	lease_list(path, visit, &search);
	return search.found;
}

void bridge_stop_port(const char *name, const struct port *port)
{
	find(name, (struct search){ bridge_port_label(port, 0), .stop = true });
}

void bridge_stop_all(const char *name)
{
	find(name, (struct search){ ANY_LABEL, .stop = true });
}

bool bridge_is_running(const char *name, const struct port *port)
{
	return find(name, (struct search){ bridge_port_label(port, 0) });
}

int bridge_start_mcp(const char *name, struct error *err)
{
	cleanup_free char *servers = sandbox_path(name, MCP_FILE);

	return access(servers, F_OK) < 0 ||
			       find(name, (struct search){ bridge_label(BRIDGE_MCP, 0) })
		       ? 0
		       : start_kind(name, BRIDGE_MCP, err);
}

void bridge_stop_mcp_server(const char *name, const char *server)
{
	find(name, (struct search){ bridge_server_label(server, 0), .stop = true });
}

void bridge_note_agent(const char *name, bool first)
{
	cleanup_free char *path = sandbox_path(name, BRIDGE_AGENT_FILE);
	const char *agent = getenv("SSH_AUTH_SOCK");
	struct error ignored;

	if (agent != NULL && agent[0] == '/' && (first || access(path, F_OK) == 0))
		file_replace(path, agent, strlen(agent), &ignored);
}
