/* sbx-mcp NAME: stands in, inside a sandbox, for an MCP server that runs on the host. */
#pragma once

int mcp_main(int argc, char **argv);
