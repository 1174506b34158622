"""MCP by hand, over HTTP and stdio, and the rules that the MCP and client tests share."""

import http.client
import itertools
import json
import secrets
import subprocess
import threading
from contextlib import asynccontextmanager

from harness.programs import BIN, PATIENCE, environment, wait_for

STATELESS = "2026-07-28"
META = "io.modelcontextprotocol/"
RULES = """
version: 1
agents:
  worker: {auth: topic, tools: [shell, deploy, permit, refund, wipe]}
  other: {auth: topic, tools: [permit, secret_tool, browse]}
tools:
  shell:
    description: Run a script.
    parameters: {script: {type: string, description: POSIX shell}}
    run: {kind: code, language: shell, source: '${script}'}
    sandbox: {time: 90s, mounts: [{host: data, at: /data, write: true}]}
  deploy:
    parameters: {script: {type: string}}
    run: {kind: code, language: shell, source: '${script}'}
    sandbox: {mounts: [{host: data, at: /data, write: true}]}
  permit: {parameters: {path: {type: path, optional: true}, n: {type: integer, default: 3}}}
  refund: {parameters: {order: {type: string}}}
  wipe: {parameters: {}}
  browse:
    parameters: {script: {type: string}}
    run: {kind: code, language: shell, source: '${script}'}
    marks: [untrusted]
    sandbox: {outputs: [page, none]}
  secret_tool: {parameters: {}}
rules:
  - {id: free, tool: [shell, permit, secret_tool, browse], then: allow}
  - {id: people, tool: [deploy, refund], then: ask}
  - {id: never, tool: wipe, then: deny, reason: Nothing is wiped here.}
"""


class Tally:
    """A script that counts its own runs, and prints the count."""

    def __init__(self, stack, then=""):
        self.stack, self.name = stack, secrets.token_hex(6)
        path = f"/data/{self.name}"
        self.arguments = {"script": f"echo >>{path}; {then or ':'}; wc -l <{path}"}

    def runs(self):
        path = self.stack.data / self.name
        return len(path.read_text()) if path.exists() else 0

    def requests(self):
        query = (
            "SELECT r.id, request_id, r.status FROM requests r JOIN audit_events e ON e.id = event"
            " WHERE member_of(payload, 'body') LIKE %s ORDER BY event"
        )
        return self.stack.sql(query, f"%{self.name}%")

    def statuses(self):
        return [row["status"] for row in self.requests()]

    def decide(self, token, verb="approve"):
        [row] = wait_for(lambda: [r for r in self.requests() if r["status"] == "pending"])
        self.stack.run("approvals", verb, row["id"], settings={"token": token})


def text_of(result):
    return result["content"][0]["text"]


def status_of(result):
    return result["_meta"]["warden/result"]["status"]


@asynccontextmanager
async def python_client(s, transport, mode):
    """MCP's official one, as the agent of `s.token`."""
    import httpx2  # here, so that collecting the tests does not pay for them
    from mcp import Client, StdioServerParameters
    from mcp.client.streamable_http import streamable_http_client

    headers = {"Authorization": f"Bearer {s.token}"}
    async with httpx2.AsyncClient(headers=headers, trust_env=False, timeout=None) as http:
        if transport == "stdio":
            env = {"WARDEN_URL": s.url, "WARDEN_AGENT_TOKEN": s.token}
            server = StdioServerParameters(command=str(BIN / "warden"), args=["mcp"], env=env)
        else:
            server = streamable_http_client(f"{s.url}/mcp", http_client=http)
        async with Client(server, mode=mode) as client:
            yield client


class Speaker:
    def __init__(self, stateless):
        self.stateless, self.ids = stateless, itertools.count(1)

    def message(self, method, meta=None, **params):
        meta = dict(meta or {})
        if self.stateless:
            meta |= {META + "protocolVersion": STATELESS, META + "clientCapabilities": {}}
        params |= {"_meta": meta} if meta else {}
        return {"jsonrpc": "2.0", "id": next(self.ids), "method": method, "params": params}

    def calling(self, name, arguments, meta=None):
        return self.message("tools/call", meta, name=name, arguments=arguments)

    def call(self, name, arguments):
        return self.ask(self.calling(name, arguments))["result"]

    def cancel(self, message):
        params = {"requestId": message["id"]}
        self.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params})


class OverHttp(Speaker):
    def __init__(self, url, token, stateless=False, path="/mcp"):
        super().__init__(stateless)
        self.address, self.path = url.removeprefix("http://"), path
        self.headers = {
            "Authorization": f"Bearer {token}",
            "Accept": "application/json, text/event-stream",
            "Connection": "close",  # so that closing the response hangs up
        } | ({} if stateless else {"Mcp-Session-Id": secrets.token_hex(8)})

    def post(self, message, headers=None):
        """Returns the connection."""
        own = dict(self.headers)
        if isinstance(message, dict):
            if self.stateless:
                own |= {"MCP-Protocol-Version": STATELESS, "Mcp-Method": message["method"]}
                own["Mcp-Name"] = message["params"].get("name", "")
            message = json.dumps(message)
        connection = http.client.HTTPConnection(self.address, timeout=PATIENCE)
        connection.request("POST", self.path, message, own | (headers or {}))
        return connection

    def send(self, message, headers=None):
        """Returns when the reply has begun."""
        return self.post(message, headers).getresponse()

    @staticmethod
    def read(response):
        """Every message of the reply."""
        body = response.read().decode()
        if response.headers["Content-Type"] == "application/json":
            return [json.loads(body)]
        return [json.loads(line[5:]) for line in body.split("\n") if line.startswith("data:")]

    def ask(self, message):
        return self.read(self.send(message))[-1]


class OverStdio(Speaker):
    def __init__(self, url, token, *flags, stateless=False):
        super().__init__(stateless)
        self.process = subprocess.Popen(
            [BIN / "warden", "mcp", *flags],
            env=environment({"WARDEN_URL": url, "WARDEN_AGENT_TOKEN": token}),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.heard = []
        self.reader = threading.Thread(target=self._listen, daemon=True)
        self.reader.start()

    def _listen(self):
        for line in self.process.stdout:
            self.heard.append(json.loads(line))

    def send(self, message):
        self.process.stdin.write(json.dumps(message).encode() + b"\n")
        self.process.stdin.flush()

    def answer(self, message):
        return wait_for(lambda: [m for m in self.heard if m.get("id") == message["id"]])[0]

    def ask(self, message):
        self.send(message)
        return self.answer(message)

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        self.process.stdin.close()
        try:
            assert kind or self.process.wait(PATIENCE) == 0, self.process.returncode
        finally:
            self.process.kill()
        self.reader.join()
