// Runs the scenario in its argument with the official TypeScript client, and prints what it saw as JSON.

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

interface Scenario {
  revision: string;
  server: { url: string; secret: string } | { command: string; args: string[] };
  calls: { name: string; arguments: Record<string, unknown> }[];
  /** The answer to each approval form. Without one, the client does not declare elicitation. */
  approve?: boolean;
}

const { revision, server, calls, approve }: Scenario = JSON.parse(process.argv[2]);
const era =
  revision >= "2026-07-28"
    ? { versionNegotiation: { mode: "auto" as const } }
    : { supportedProtocolVersions: [revision] };
const capabilities = approve === undefined ? {} : { elicitation: { form: {} } };
const client = new Client({ name: "typescript", version: "1" }, { ...era, capabilities });

const prompts: string[] = [];
if (approve !== undefined) {
  client.setRequestHandler("elicitation/create", async (request) => {
    prompts.push(request.params.message);
    return { action: "accept", content: { approve } };
  });
}

await client.connect(
  "url" in server
    ? new StreamableHTTPClientTransport(new URL(server.url), {
        requestInit: { headers: { Authorization: `Bearer ${server.secret}` } },
      })
    : new StdioClientTransport(server),
);
const tools = (await client.listTools()).tools.map((tool) => tool.name);
const results = [];
for (const call of calls) {
  results.push(await client.callTool(call));
}
console.log(JSON.stringify({ revision: client.getNegotiatedProtocolVersion(), tools, results, prompts }));
await client.close();
