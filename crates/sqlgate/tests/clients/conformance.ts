// Runs the MCP conformance suite: conformance.ts URL SECRET REVISION. The suite cannot send a key, so it talks to a
// proxy that adds one and changes nothing else.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";

const [url, secret, revision] = process.argv.slice(2);

const proxy = createServer((incoming, outgoing) => {
  const headers = [...incoming.rawHeaders, "X-MCP-Server-Key", secret];
  const upstream = request(url, { method: incoming.method, headers, agent: false }, (response) => {
    outgoing.writeHead(response.statusCode ?? 502, response.rawHeaders).flushHeaders();
    response.pipe(outgoing);
  });
  upstream.on("error", () => outgoing.destroy());
  outgoing.on("close", () => upstream.destroy());
  incoming.pipe(upstream);
});
await once(proxy.listen(0, "127.0.0.1"), "listening");

const suite = spawn(
  join(import.meta.dirname, "node_modules/.bin/conformance"),
  [
    "server",
    `--url=http://127.0.0.1:${(proxy.address() as AddressInfo).port}/mcp`,
    `--requirements=${revision}`,
    `--expected-failures=${join(import.meta.dirname, "expected-failures.yml")}`,
  ],
  { stdio: "inherit" },
);
const [code] = await once(suite, "exit");
process.exit(code ?? 1);
