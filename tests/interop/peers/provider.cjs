// oidc-provider on loopback. Its options are JSON in argv; /control reads and changes `state`.
const { writeFileSync } = require("node:fs");
const { createServer } = require("node:http");
const { createPublicKey, verify } = require("node:crypto");

const { default: Provider, errors } = require("oidc-provider");

const JWT_BEARER = "urn:ietf:params:oauth:grant-type:jwt-bearer";
const options = JSON.parse(process.argv[2]);
const state = { lifetime: 600, down: false, slow_down: false, rotate: true, delay_ms: 0, token_requests: 0, grants: [] };
const resourceServer = (resource) => ({ scope: "read write admin", audience: resource, accessTokenFormat: "opaque" });

const server = createServer().listen(0, "127.0.0.1", () => {
  const { address, port } = server.address();
  const provider = new Provider(`http://${address}:${port}`, {
    clients: options.clients,
    scopes: ["openid", "offline_access", "read", "write", "admin"],
    clockTolerance: 0,
    rotateRefreshToken: () => state.rotate,
    issueRefreshToken: (ctx, client) => client.grantTypeAllowed("refresh_token"),
    ttl: { AccessToken: () => state.lifetime, ClientCredentials: () => state.lifetime },
    features: {
      registration: { enabled: options.registration },
      revocation: { enabled: true },
      introspection: { enabled: true, allowedPolicy: () => true },
      clientCredentials: { enabled: true },
      deviceFlow: { enabled: true },
      resourceIndicators: { enabled: true, getResourceServerInfo: (ctx, resource) => resourceServer(resource) },
    },
  });

  // The provider has no grant for a workload's identity token, so this one trusts a single RSA key.
  provider.registerGrantType(JWT_BEARER, async (ctx) => {
    const { assertion, resource, scope } = ctx.oidc.params;
    const [header, payload, signature = ""] = assertion.split(".");
    const key = createPublicKey({ key: options.workloadKey, format: "jwk" });
    if (!verify("sha256", Buffer.from(`${header}.${payload}`), key, Buffer.from(signature, "base64url"))) {
      throw new errors.InvalidGrant("bad assertion");
    }
    const token = new provider.ClientCredentials({ client: ctx.oidc.client, scope });
    token.resourceServer = new provider.ResourceServer(resource, resourceServer(resource));
    ctx.body = { access_token: await token.save(), token_type: "Bearer", expires_in: token.expiration };
  }, ["assertion", "resource", "scope"]);
  provider.on("grant.success", (ctx) => {
    state.grants.push(ctx.oidc.params.grant_type);
    state.last_token = ctx.body.access_token;
  });

  // The delay comes after the work, like a slow network: the old refresh token is already spent.
  provider.use(async (ctx, next) => {
    const delay = ctx.path === "/token" ? (state.token_requests++, state.delay_ms) : 0;
    await next();
    if (delay) await new Promise((resolve) => setTimeout(resolve, delay));
  });

  const handle = provider.callback();
  server.on("request", (request, response) => {
    const url = new URL(request.url, provider.issuer);
    if (url.pathname === "/control") {
      for (const [name, value] of url.searchParams) state[name] = JSON.parse(value);
      response.end(JSON.stringify(state));
    } else if (state.down && url.pathname !== "/token/introspection") {
      response.writeHead(503).end();
    } else if (state.slow_down && url.pathname === "/token") {
      state.slow_down = false;
      response.writeHead(400, { "Content-Type": "application/json" }).end('{"error": "slow_down"}');
    } else {
      handle(request, response);
    }
  });
  writeFileSync(process.env.ADDRESS_FILE, `${address} ${port}\n`);
});
