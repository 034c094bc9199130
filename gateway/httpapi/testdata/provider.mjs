// An OpenID provider on loopback, from npm's oidc-provider, which prints its issuer.
// Its arguments are the directory where that is installed and termgate's address.
// Anyone signs in by a name, as NAME@example.com. sam is in the groups sre and eng,
// and all others are in eng.

import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { createRequire } from "node:module";

const [installed, gateway] = process.argv.slice(2);
const { default: Provider } = await import(createRequire(`${installed}/`).resolve("oidc-provider"));

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;

const claimsOf = (name) => ({ email: `${name}@example.com`, email_verified: true, groups: name === "sam" ? ["sre", "eng"] : ["eng"] });
const scope = "openid email groups";

const provider = new Provider(issuer, {
  clients: [{ client_id: "console", client_secret: "the-secret-of-the-console", redirect_uris: [`${gateway}/`] }],
  jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
  claims: { email: ["email", "email_verified"], groups: ["groups"] },
  pkce: { required: () => true },
  findAccount: (_, name) => ({ accountId: name, claims: () => ({ sub: name, ...claimsOf(name) }) }),
  extraTokenClaims: (_, token) => claimsOf(token.accountId),
  features: {
    devInteractions: { enabled: false },
    registration: { enabled: true },
    resourceIndicators: {
      useGrantedResource: () => true,
      getResourceServerInfo: (_, resource) => ({ scope, audience: resource === `${gateway}/mcp` ? "termgate-api" : "other", accessTokenFormat: "jwt" }),
    },
  },
});

async function signIn(request, response) {
  const name = new URL(request.url, issuer).searchParams.get("login");
  if (!name) {
    response.setHeader("Content-Type", "text/html");
    return response.end('<link rel="icon" href="data:,"><form><input name="login"></form>');
  }
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId: name, clientId: params.client_id });
  grant.addOIDCScope(scope);
  if (params.resource) grant.addResourceScope(params.resource, scope);
  await provider.interactionFinished(request, response, { login: { accountId: name }, consent: { grantId: await grant.save() } });
}

const serve = provider.callback();
server.on("request", (request, response) => (request.url.startsWith("/interaction/") ? signIn : serve)(request, response));
console.log(`issuer ${issuer}`);
