// client.js SERVER_JSON TOOL ARGUMENTS_JSON: calls one tool, as an agent with that setting would.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [server, name, input] = process.argv.slice(2);
const { url, command, args } = JSON.parse(server);
const client = new Client({ name: "test", version: "1" });
await client.connect(
  url ? new StreamableHTTPClientTransport(new URL(url)) : new StdioClientTransport({ command, args }),
);
const result = await client.callTool({ name, arguments: JSON.parse(input) });
process.stdout.write(result.content[0].text);
await client.close();
