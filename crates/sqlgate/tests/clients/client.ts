// Runs the scenario in its argument with the official TypeScript client, and prints what it saw as JSON.

import { writeFileSync } from "node:fs";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

interface Scenario {
  revision: string;
  server: { url: string; secret: string } | { command: string; args: string[] };
  calls: { name: string; arguments: Record<string, unknown> }[];
  /** Without a user, the client does not declare elicitation. */
  user?: {
    modes: ("form" | "url")[];
    /** The answer to each question. */
    answer: { action: "accept" | "decline" | "cancel"; content?: { approve: boolean } };
    /** A file that is made once a question has been put. */
    marker: string;
  };
}

const { revision, server, calls, user }: Scenario = JSON.parse(process.argv[2]);
const era =
  revision >= "2026-07-28"
    ? { versionNegotiation: { mode: "auto" as const } }
    : { supportedProtocolVersions: [revision] };
const capabilities = user ? { elicitation: Object.fromEntries(user.modes.map((mode) => [mode, {}])) } : {};
const client = new Client({ name: "typescript", version: "1" }, { ...era, capabilities });

const questions: unknown[] = [];
if (user) {
  client.setRequestHandler("elicitation/create", async (request) => {
    questions.push(request.params);
    writeFileSync(user.marker, "");
    return user.answer;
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
console.log(JSON.stringify({ revision: client.getNegotiatedProtocolVersion(), tools, results, questions }));
await client.close();
