"""Jobs that a test can watch and hold, and an executor that a test plays itself."""

import base64
import hashlib
import http.client
import json
import secrets
from datetime import UTC, datetime

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from harness.programs import PATIENCE, wait_for


def _tool(**more):
    return {
        "parameters": {"script": {"type": "string"}},
        "run": {"kind": "code", "language": "shell", "source": "${script}"},
        "sandbox": {"time": "5m", "mounts": [{"host": "data", "at": "/data", "write": True}]},
    } | more


TOOLS = {
    "shell": _tool(),
    "again": _tool(idempotent=True),
    "far": _tool(pool="far"),
    "gated": _tool(),
    "note": {"parameters": {"text": {"type": "string"}}},
    "banned": {"parameters": {}},
}
RULES = {
    "version": 1,
    "agents": {name: {"auth": "topic", "tools": list(TOOLS)} for name in ("worker", "other")},
    "tools": TOOLS,
    "rules": [
        {"id": "work", "tool": ["shell", "again", "far", "note"], "then": "allow"},
        {"id": "gate", "tool": "gated", "then": "ask"},
    ],
}


def events(s, kind, row_id=None):
    found = s.sql("SELECT * FROM audit_events WHERE kind = %s ORDER BY id", kind)
    return [event for event in found if row_id in (None, event["request"])]


class Work:
    """A request whose job counts its starts and, if held, goes on until it is released."""

    def __init__(self, s, tool="shell", held=False, agent="worker"):
        self.s, self.agent, self.name = s, agent, secrets.token_hex(8)
        script = f"echo >>/data/{self.name}\n"
        if held:
            script += f"until [ -e /data/{self.name}.go ]; do sleep 0.1; done\n"
        s.ask(agent, tool, {"script": script}, request_id=self.name)
        self.pool = TOOLS[tool].get("pool", "default")

    def starts(self):
        path = self.s.data / self.name
        return path.stat().st_size if path.exists() else 0

    def started(self, times=1):
        wait_for(lambda: self.starts() >= times, "the job to start")
        return self

    def release(self):
        (self.s.data / f"{self.name}.go").touch()
        return self

    def result(self):
        return self.s.result(self.agent, self.name)

    def status(self):
        return self.result()["status"]

    def message(self):
        """Its first job, as Kafka holds it."""

        def found():
            jobs = self.s.messages(f"jobs.{self.pool}")
            return [m for m in jobs if self.name.encode() in (m.value() or b"")]

        return wait_for(found, "the job's message")[0]

    def job(self):
        return json.loads(self.message().value())


class Key:
    """One of a stack's keys."""

    def __init__(self, s, name):
        path, self.public = s.key(name)
        seed = base64.b64decode(path.read_text().partition(":")[2])
        self.secret = Ed25519PrivateKey.from_private_bytes(seed)

    def sign(self, purpose, subject, body):
        signed = f"warden-{purpose}-v1\n{subject}\n".encode() + body
        return base64.b64encode(self.secret.sign(signed)).decode()


class PlayedExecutor:
    """Claims and reports by hand, and runs nothing."""

    def __init__(self, s, name, pool="default"):
        self.s, self.key = s, Key(s, name)
        if pool:
            s.run("executor", "enrol", name, "--key", self.key.public, "--pool", pool)

    def _signed(self, purpose, job, **fields):
        body = json.dumps({key: job[key] for key in ("id", "digest", "attempt")} | fields).encode()
        signature = self.key.sign(purpose, self.key.public, body)
        return body, {"warden-executor": self.key.public, "warden-signature": signature}

    def claim(self, job, nonce="first"):
        """True or False, as the lease says; else the HTTP status."""
        now = datetime.now(UTC).isoformat()
        body, headers = self._signed("claim", job, nonce=nonce, issued_at=now)
        connection = http.client.HTTPConnection(self.s.listen, timeout=PATIENCE)
        try:
            headers["content-type"] = "application/json"
            connection.request("POST", "/v1/jobs/claim", body, headers)
            reply = connection.getresponse()
            if reply.status != 200:
                return reply.status
            lease = json.load(reply)
        finally:
            connection.close()
        assert lease["claim"] == hashlib.sha256(body).hexdigest()
        return lease["run"]

    def report(self, job, reason, nonce="first"):
        report = {"status": "succeeded", "reason": reason}
        body, headers = self._signed("outcome", job, nonce=nonce, report=report)
        self.s.publish("outcomes", body, headers=headers, partition=0)
