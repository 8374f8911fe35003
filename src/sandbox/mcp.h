/*
 * MCP servers that run on the host for one sandbox.
 *
 * Inside, MCP_PROGRAM NAME connects to MCP_SOCKET and sends the name as a line. A bridge answers
 * with an empty line and then carries the server's standard streams, or with a line that says why
 * it will not.
 */
#pragma once

#define MCP_PROGRAM "/run/sbx/bin/sbx-mcp"
#define MCP_SOCKET "/run/sbx/mcp.sock"

/*
 * In the sandbox's directory: {"disabled": BOOL, "servers": {NAME: SERVER}}. A server has its
 * "url", or its "argv" and, as "program", the path that argv[0] resolved to when it was approved.
 */
#define MCP_FILE "mcp.json"
