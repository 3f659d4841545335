// better-auth on loopback, for $RESOURCE. Tokens last $LIFETIME seconds.
// It brings no pages, so /sign-in and /consent are ours, and agree at once.
const fs = require("node:fs");
const http = require("node:http");
const { randomUUID } = require("node:crypto");
const { oauthProvider, oauthProviderAuthServerMetadata } = require("@better-auth/oauth-provider");
const { betterAuth } = require("better-auth");
const { memoryAdapter } = require("better-auth/adapters/memory");
const { toNodeHandler } = require("better-auth/node");
const { jwt } = require("better-auth/plugins");
const { createLocalJWKSet, jwtVerify } = require("jose");

const { ADDRESS_FILE, LIFETIME, RESOURCE } = process.env;
const server = http.createServer().listen(0, "127.0.0.1", async () => {
  const origin = `http://127.0.0.1:${server.address().port}`;
  const plugins = [
    jwt(),
    oauthProvider({
      loginPage: "/sign-in",
      consentPage: "/consent",
      scopes: ["read", "offline_access"],
      resources: [RESOURCE],
      clientRegistrationDefaultResources: [RESOURCE],
      accessTokenExpiresIn: Number(LIFETIME),
      allowDynamicClientRegistration: true,
      allowUnauthenticatedClientRegistration: true,
    }),
  ];
  const names = ["user", "session", "account", "verification", ...plugins.flatMap((p) => Object.keys(p.schema))];
  const tables = Object.fromEntries(names.map((name) => [name, []]));
  const auth = betterAuth({
    baseURL: origin,
    secret: randomUUID(),
    database: memoryAdapter(tables),
    emailAndPassword: { enabled: true },
    telemetry: { enabled: false },
    plugins,
  });

  async function submit(request, path, fields) {
    const answer = await auth.handler(
      new Request(`${origin}/api/auth${path}`, {
        method: "POST",
        headers: { "content-type": "application/json", origin, cookie: request.headers.get("cookie") ?? "" },
        body: JSON.stringify({ ...fields, oauth_query: new URL(request.url).search.slice(1) }),
      }),
    );
    if (!answer.ok) return answer;
    const cookies = answer.headers.getSetCookie().map((cookie) => ["set-cookie", cookie]);
    return new Response(null, { status: 302, headers: [["location", (await answer.json()).url], ...cookies] });
  }

  const routes = {
    "/.well-known/oauth-authorization-server/api/auth": oauthProviderAuthServerMetadata(auth),
    "/sign-in": (request) =>
      submit(request, "/sign-up/email", { name: "user", email: "user@example.com", password: randomUUID() }),
    "/consent": (request) => submit(request, "/oauth2/consent", { accept: true }),
    "/logins": () => Response.json({ live: tables.oauthRefreshToken.filter((row) => !row.revoked).length }),
    "/check": async (request) => {
      const token = new URL(request.url).searchParams.get("token");
      const keys = createLocalJWKSet(await auth.api.getJwks());
      const active = await jwtVerify(token, keys, { audience: RESOURCE }).then(Boolean, () => false);
      return Response.json({ active });
    },
  };
  server.on("request", toNodeHandler((request) => (routes[new URL(request.url).pathname] ?? auth.handler)(request)));
  await auth.$context;
  fs.writeFileSync(ADDRESS_FILE, `127.0.0.1 ${server.address().port}\n`);
});
