// An OpenID provider on loopback: npm's oidc-provider, with a sign-in page that asks only for a
// name. oidc.py starts it, and steers it through POST /control.
// usage: node oidc_provider.mjs NODE_MODULES PORT
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { json, text } from "node:stream/consumers";

const [modules, port] = process.argv.slice(2);
const load = (name) => import(createRequire(`${modules}/`).resolve(name));
const [{ Provider }, jose] = await Promise.all([load("oidc-provider"), load("jose")]);
const issuer = `http://127.0.0.1:${port}`;

const state = { people: {}, clients: [], tamper: null, holds: false, calls: {}, lastToken: null };
let keys = [];
let provider, answer;
const held = [];

async function newKey(alg) {
  const { privateKey } = await jose.generateKeyPair(alg, { extractable: true });
  return { ...(await jose.exportJWK(privateKey)), alg, use: "sig", kid: crypto.randomUUID() };
}

// The ID token that a broken or dishonest provider would give in place of this one.
async function tampered(token, { claims = {}, header = {}, key, whole }) {
  if (whole) return whole;
  const payload = { ...jose.decodeJwt(token), ...claims };
  for (const name in payload) if (payload[name] === null) delete payload[name];
  const head = { ...jose.decodeProtectedHeader(token), ...header };
  const part = (value) => jose.base64url.encode(JSON.stringify(value));
  if (head.alg === "none") return `${part(head)}.${part(payload)}.`;
  const secret = head.alg.startsWith("HS")
    ? new TextEncoder().encode(state.clients[0].client_secret)
    : await jose.importJWK(key === "foreign" ? await newKey("ES256") : keys[0]);
  const crit = Object.fromEntries((head.crit ?? []).map((name) => [name, true]));
  return new jose.SignJWT(payload).setProtectedHeader(head).sign(secret, { crit });
}

async function grantEverything(ctx) {
  const { client, session, params } = ctx.oidc;
  const grant = new provider.Grant({ clientId: client.clientId, accountId: session.accountId });
  grant.addOIDCScope(params.scope);
  await grant.save();
  return grant;
}

function start() {
  const hour = 3600;
  provider = new Provider(issuer, {
    clients: state.clients,
    clientDefaults: { id_token_signed_response_alg: keys[0].alg },
    enabledJWA: { idTokenSigningAlgValues: [keys[0].alg] },
    clientAuthMethods: state.auth_methods ?? ["client_secret_basic", "client_secret_post", "none"],
    jwks: { keys },
    cookies: { keys: ["only for tests"] },
    claims: { profile: ["preferred_username"], email: ["email", "email_verified"], groups: ["groups", "access"] },
    conformIdTokenClaims: !state.claims_in_token,
    pkce: { required: () => true },
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ ...state.people[sub], sub }) }),
    loadExistingGrant: grantEverything,
    interactions: { url: (_, { uid }) => `/login/${uid}` },
    renderError: (ctx, out) => void (ctx.body = out),
    ttl: {
      ...{ AccessToken: hour, IdToken: hour, Interaction: hour, Session: hour, Grant: hour },
      ClientCredentials: () => state.token_seconds ?? hour,
    },
    features: {
      devInteractions: { enabled: false },
      clientCredentials: { enabled: true },
      resourceIndicators: {
        defaultResource: (ctx) => (ctx.oidc.params.grant_type === "client_credentials" ? "urn:api" : undefined),
        getResourceServerInfo: (_, __, client) => ({
          scope: client.scope ?? "",
          audience: state.audience,
          accessTokenFormat: "jwt",
          jwt: { sign: { alg: keys[0].alg } },
        }),
      },
    },
  });
  provider.use(async (ctx, next) => {
    await next();
    if (!ctx.body?.id_token) return;
    if (state.tamper) ctx.body.id_token = await tampered(ctx.body.id_token, state.tamper);
    state.lastToken = ctx.body.id_token;
  });
  answer = provider.callback();
}

async function control(request, response) {
  const { rotate, ...changes } = await json(request);
  Object.assign(state, changes);
  if (rotate) keys = [await newKey(rotate)];
  if (rotate || "clients" in changes || "claims_in_token" in changes) start();
  while (!state.holds && held.length) held.pop()();
  response.end(JSON.stringify(state));
}

async function login(request, response) {
  if (request.method === "POST") {
    const accountId = new URLSearchParams(await text(request)).get("login");
    const result = accountId ? { login: { accountId } } : { error: "access_denied" };
    return provider.interactionFinished(request, response, result);
  }
  response.setHeader("Content-Type", "text/html");
  response.end(`<!doctype html><title>Provider</title><link rel="icon" href="data:,">
    <form method="post"><label>Login <input name="login"></label><button>Continue</button></form>`);
}

createServer(async (request, response) => {
  const path = new URL(request.url, issuer).pathname;
  if (path === "/control") return control(request, response);
  state.calls[path] = (state.calls[path] ?? 0) + 1;
  if (path === "/token" && state.holds) await new Promise((go) => held.push(go));
  return (path.startsWith("/login/") ? login : answer)(request, response);
}).listen(port, "127.0.0.1", () => console.log("listening"));
