// Drives MCP's official TypeScript clients for test_mcp_sdks.py, and prints what they saw.
// usage: node mcp_sdk_client.mjs NODE_MODULES PLAN
import { createRequire } from "node:module";

const require = createRequire(`${process.argv[2]}/`);
const { url, token, warden, runs } = JSON.parse(process.argv[3]);

function load(sdk) {
  const parts =
    sdk === "sdk"
      ? ["sdk/client/index.js", "sdk/client/stdio.js", "sdk/client/streamableHttp.js"]
      : ["client", "client/stdio"];
  return Object.assign({}, ...parts.map((part) => require(`@modelcontextprotocol/${part}`)));
}

async function play({ sdk, transport, pin, asked }) {
  const { Client, StdioClientTransport, StreamableHTTPClientTransport } = load(sdk);
  const options = pin ? { versionNegotiation: { mode: { pin } } } : {};
  const client = new Client({ name: "test", version: "1" }, options);
  const env = { WARDEN_URL: url, WARDEN_AGENT_TOKEN: token };
  const requestInit = { headers: { Authorization: `Bearer ${token}` } };
  await client.connect(
    transport === "stdio"
      ? new StdioClientTransport({ command: warden, args: ["mcp"], env })
      : new StreamableHTTPClientTransport(new URL(`${url}/mcp`), { requestInit }),
  );
  const progress = [];
  const waiting = { onprogress: (p) => progress.push(p.message), timeout: 300_000 };
  const call = (name, args) =>
    client.callTool({ name, arguments: args }, ...(sdk === "sdk" ? [undefined] : []), waiting);
  const seen = {
    tools: (await client.listTools()).tools.map((tool) => tool.name),
    denied: await call("wipe", {}),
    approved: await call("deploy", asked),
    progress,
  };
  await client.close();
  return seen;
}

const seen = [];
for (const run of runs) seen.push(await play(run));
console.log(JSON.stringify(seen));
