// Signs the official client in to the MCP server at a URL as a person, runs a query, and prints the result as JSON.
// It is told nothing of the provider: it finds it, and registers with it, from the server's first refusal.

import {
  Client,
  type OAuthClientProvider,
  type OAuthDiscoveryState,
  type StoredOAuthClientInformation,
  type StoredOAuthTokens,
  StreamableHTTPClientTransport,
  UnauthorizedError,
} from "@modelcontextprotocol/client";

const [url, name, sql] = process.argv.slice(2);
// The redirect is read, never followed.
const redirectUrl = "http://127.0.0.1/callback";

/** Does what the person's browser would, and gives the query that it is sent back with. */
async function browse(start: URL): Promise<URLSearchParams> {
  const cookies = new Map<string, string>();
  let at = start;
  while (!at.href.startsWith(redirectUrl)) {
    const response = await fetch(at, { redirect: "manual", headers: { cookie: [...cookies.values()].join("; ") } });
    for (const [cookie] of response.headers.getSetCookie().map((header) => header.split(";"))) {
      cookies.set(cookie.split("=")[0], cookie);
    }
    if (response.status >= 400) {
      throw new Error(await response.text());
    }
    at = new URL(response.headers.get("location") ?? `?name=${name}`, at);
  }
  return at.searchParams;
}

const kept: {
  client?: StoredOAuthClientInformation;
  tokens?: StoredOAuthTokens;
  discovery?: OAuthDiscoveryState;
  verifier: string;
  reply: URLSearchParams;
} = { verifier: "", reply: new URLSearchParams() };

const authProvider: OAuthClientProvider = {
  redirectUrl,
  clientMetadata: { redirect_uris: [redirectUrl], token_endpoint_auth_method: "none" },
  clientInformation: () => kept.client,
  saveClientInformation: (client) => void Object.assign(kept, { client }),
  tokens: () => kept.tokens,
  saveTokens: (tokens) => void Object.assign(kept, { tokens }),
  codeVerifier: () => kept.verifier,
  saveCodeVerifier: (verifier) => void Object.assign(kept, { verifier }),
  discoveryState: () => kept.discovery,
  saveDiscoveryState: (discovery) => void Object.assign(kept, { discovery }),
  redirectToAuthorization: async (at) => void Object.assign(kept, { reply: await browse(at) }),
};

const transport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider });
const client = new Client({ name: "typescript", version: "1" });
const first = transport();
const refusal = await client.connect(first).catch((error: unknown) => error);
if (!(refusal instanceof UnauthorizedError)) {
  throw new Error("the client was not sent to sign in", { cause: refusal });
}
await first.finishAuth(kept.reply);
await client.connect(transport());
console.log(JSON.stringify({ result: await client.callTool({ name: "execute_query_sql", arguments: { sql } }) }));
await client.close();
