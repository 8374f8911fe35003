// An MCP server on a free port of loopback, which it prints.
import { webcrypto } from "node:crypto";
import { createServer } from "node:http";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";

// The SDK needs this global, which Debian 12's Node.js 18 lacks.
globalThis.crypto ??= webcrypto;

const http = createServer(async (request, response) => {
  const server = new McpServer({ name: "test", version: "1" });
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
  server.registerTool("greet", {}, () => ({ content: [{ type: "text", text: "hello" }] }));
  await server.connect(transport);
  await transport.handleRequest(request, response);
});
http.listen(0, "127.0.0.1", () => console.log(String(http.address().port)));
