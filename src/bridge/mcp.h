/* Runs a host MCP server for each connection from a sandbox; see sandbox/mcp.h. */
#pragma once

/* Closes `fd`, and goes on in a child process. The caller must have no other thread. */
void mcp_serve(const char *sandbox, int fd);
