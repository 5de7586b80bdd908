// Usage: node provider.mjs FOLDER PORT, where tests/rigs/openid-provider printed FOLDER.
//
// Each line of stdin is a set of private keys. It prints "ready" once it publishes those and signs
// with the first. Any name logs in, with any password. With a key and its certificate in $TLS_PEM,
// it speaks https.
import http from "node:http";
import https from "node:https";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const [folder, port] = process.argv.slice(2);
const library = createRequire(`${folder}/`).resolve("oidc-provider");
const { default: Provider } = await import(library);

const HOUR = 3600;
const SCOPES = "sandbox:read sandbox:write openshell:all";

const forPeople = {
  application_type: "native",
  token_endpoint_auth_method: "none",
  redirect_uris: ["http://127.0.0.1/callback"],
  grant_types: [
    "authorization_code",
    "refresh_token",
    "urn:ietf:params:oauth:grant-type:device_code",
  ],
};
const forMachines = {
  client_secret: "sesame",
  token_endpoint_auth_method: "client_secret_post",
  grant_types: ["client_credentials"],
  response_types: [],
};

// Clients renew a token that has under 30 seconds left, so those of "hasty" at each use.
const clients = {
  "openshell-cli": { kind: forPeople },
  hasty: { kind: forPeople, seconds: 29 },
  robot: { kind: forMachines },
  mayfly: { kind: forMachines, seconds: 1 },
  stranger: { kind: forMachines, audience: "another-service" },
};

function rolesOf(name) {
  if (name.startsWith("guest")) return [];
  return name.startsWith("boss") || name === "robot" ? ["openshell-admin"] : ["openshell-user"];
}

function configure(jwks) {
  const lifetime = (_request, _token, client) => clients[client.clientId].seconds ?? HOUR;

  return {
    jwks,
    cookies: { keys: ["only for tests"] },
    clients: Object.entries(clients).map(([client_id, { kind }]) => ({ client_id, ...kind })),
    ttl: { AccessToken: lifetime, ClientCredentials: lifetime },
    issueRefreshToken: () => true,
    findAccount: (_request, sub) => ({ accountId: sub, claims: () => ({ sub }) }),
    extraTokenClaims(_request, token) {
      const name = token.accountId ?? token.clientId;
      return { preferred_username: name.toUpperCase(), realm_access: { roles: rolesOf(name) } };
    },
    features: {
      clientCredentials: { enabled: true },
      deviceFlow: { enabled: true },
      resourceIndicators: {
        defaultResource: () => "urn:gateway",
        useGrantedResource: () => true,
        getResourceServerInfo: (_request, _resource, client) => ({
          scope: SCOPES,
          audience: clients[client.clientId].audience ?? "openshell-cli",
          accessTokenFormat: "jwt",
          jwt: { sign: { alg: "RS256", kid: jwks.keys[0].kid } },
        }),
      },
    },
  };
}

// Without this, a device waits five seconds between its questions.
async function hurryDevices(request, next) {
  await next();
  if (request.body?.device_code) request.body.interval = 1;
}

let serve;
const pem = process.env.TLS_PEM;
const server = pem ? https.createServer({ key: pem, cert: pem }) : http.createServer();
const issuer = `${pem ? "https" : "http"}://127.0.0.1:${port}`;

server.on("request", (request, response) => serve(request, response));

for await (const line of createInterface({ input: process.stdin })) {
  const provider = new Provider(issuer, configure(JSON.parse(line)));

  provider.use(hurryDevices);
  serve = provider.callback();
  if (!server.listening) await new Promise((done) => server.listen(port, "127.0.0.1", done));
  console.log("ready");
}
process.exit();
