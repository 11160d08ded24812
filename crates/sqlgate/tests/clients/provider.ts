// An OpenID provider on a free loopback port, which prints its issuer. Whoever types a name is that person.

import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import Provider from "oidc-provider";

const people: Record<string, Record<string, unknown>> = {
  ann: { name: "Administrator", email_verified: true, groups: ["staff", "dba"], owner: 1 },
  bo: { name: "Bo Staff", email_verified: true, groups: ["staff"], owner: 2 },
  cy: { name: "Cy Unverified", email_verified: false, groups: ["dba"] },
};
const claimsOf = (id: string) => ({ ...people[id], email: `${id}@example.com` });

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
// To a browser this is another site than sqlgate's 127.0.0.1.
const issuer = `http://localhost:${(server.address() as AddressInfo).port}`;

const provider = new Provider(issuer, {
  jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
  cookies: { keys: ["for tests only"] },
  clients: [
    {
      client_id: "console",
      client_secret: "a secret: with + and %",
      // Only such a client may come back to any port.
      application_type: "native",
      redirect_uris: ["http://127.0.0.1/sign-in/callback"],
    },
  ],
  pkce: { required: () => true },
  scopes: ["openid", "offline_access", "sql"],
  claims: { email: ["email", "email_verified"], profile: ["name"], groups: ["groups"] },
  findAccount: (_, id) => ({ accountId: id, claims: () => ({ ...claimsOf(id), sub: id }) }),
  extraTokenClaims: (_, token) => ("accountId" in token ? claimsOf(token.accountId) : undefined),
  renderError: (context, error) => {
    context.body = error;
  },
  features: {
    devInteractions: { enabled: false },
    registration: { enabled: true },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo: (_, audience) => ({ scope: "sql", audience, accessTokenFormat: "jwt" }),
    },
  },
});

/** Asks for a name, and consents to everything. */
async function interact(request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { params, session, prompt } = await provider.interactionDetails(request, response);
  const name = new URL(request.url ?? "", issuer).searchParams.get("name");
  if (prompt.name === "consent") {
    const grant = new provider.Grant({ accountId: session?.accountId, clientId: String(params.client_id) });
    grant.addOIDCScope(String(params.scope));
    if (params.resource) {
      grant.addResourceScope(String(params.resource), "sql");
    }
    await provider.interactionFinished(request, response, { consent: { grantId: await grant.save() } });
  } else if (name) {
    await provider.interactionFinished(request, response, { login: { accountId: name } });
  } else {
    response.setHeader("content-type", "text/html");
    response.end('<form><input id="name" name="name"><button>Continue</button></form>');
  }
}

const serve = provider.callback();
server.on("request", (request, response) =>
  (request.url?.startsWith("/interaction/") ? interact : serve)(request, response),
);
console.log(`listening on ${issuer}`);
