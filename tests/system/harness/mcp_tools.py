"""Rule files whose tools are those of mcp_peer.py, and a `warden exec` to keep asking."""

import hashlib
import json
import shutil
import subprocess
import threading

from harness import mcp_peer, schemas
from harness.jobs import descendants, status_of
from harness.programs import BIN, PATIENCE, environment
from harness.remote import CANARY

COMMAND = ["/usr/bin/python3", "-IS", "/peer/mcp_peer.py"]


def pin(definition):
    text = json.dumps(definition, sort_keys=True, separators=(",", ":"))
    return "sha256:" + hashlib.sha256(text.encode()).hexdigest()


def peer_folder(parent):
    folder = parent / "peer"
    folder.mkdir(exist_ok=True)
    shutil.copy(mcp_peer.__file__, folder)
    return folder


def local(parent, *words, sandbox=None, **more):
    mounts = [{"host": str(peer_folder(parent)), "at": "/peer"}]
    return {"command": [*COMMAND, *words], "sandbox": {"mounts": mounts} | (sandbox or {})} | more


def rules(**servers):
    """For each server a tool of its name, which is its `act`. The agents a and b may use them."""
    parameters = {"do": {"type": "string"}, "text": {"type": "string", "optional": True}}
    run = {"kind": "mcp", "tool": "act", "pin": pin(mcp_peer.ACT)}
    return {
        "version": 1,
        "servers": servers,
        "agents": {name: {"auth": "topic", "tools": list(servers)} for name in "ab"},
        "tools": {n: {"parameters": dict(parameters), "run": run | {"server": n}} for n in servers},
        "rules": [{"id": "free", "tool": list(servers), "then": "allow"}],
    }


def peers(pid):
    """The servers that run beneath a process."""
    return [each for each in descendants(pid) if status_of(each).get("Name") == ["python3"]]


class Endpoint:
    """A Site's route that serves peers. `posts` has the headers and the body of each POST.

    A stream stays open after its answer. `deletes` has the headers of each DELETE.
    """

    def __init__(self, stateless, streams):
        self.stateless, self.streams = stateless, streams
        self.sessions, self.posts, self.closing = {None: mcp_peer.Peer(True)}, [], threading.Event()
        self.deletes, self.answers_deletes = [], True

    def __call__(self, handler):
        if handler.command == "DELETE":
            self.deletes.append(handler.headers)
            return handler.answer(b"") if self.answers_deletes else self.closing.wait()
        message = json.loads(b"".join(handler.pieces()))
        self.posts.append((handler.headers, message))
        session, own = handler.headers["Mcp-Session-Id"], {}
        if message.get("method") == "initialize":
            if self.stateless:
                return handler.answer(b"", 400)
            session = own["Mcp-Session-Id"] = f"session-{len(self.posts)}"
            self.sessions[session] = mcp_peer.Peer()
        if session not in self.sessions:
            return handler.answer(b"", 404)
        replies = self.sessions[session].handle(message)
        if not ("id" in message and "method" in message):
            return handler.answer("".join(replies).encode(), 202)
        if not self.streams:
            return handler.answer("".join(replies).encode(), **own)
        handler.send_response(200)
        for header in (own | {"Content-Type": "text/event-stream; charset=utf-8"}).items():
            handler.send_header(*header)
        handler.end_headers()
        handler.wfile.write(b": hello\n\nid: 1\ndata:\n\n")
        for reply in replies:
            lines = reply.replace(', "', ',\r\ndata: "', 1)
            handler.wfile.write(f"event: message\r\ndata: {lines}\r\n\r\n".encode())
        self.closing.wait()


class Exec:
    """The secret `key` is the canary, unless the rules have secrets of their own."""

    def __init__(self, folder, rules, agent="a", env=None):
        path = folder / "rules.yaml"
        path.write_text(json.dumps({"secrets": {"key": {"env": "KEY"}}} | rules, indent=1))
        self.log = folder / "exec.log"
        with open(self.log, "w") as log:
            self.popen = subprocess.Popen(
                [BIN / "warden", "exec", "--rules", path, "--agent", agent],
                env=environment({"KEY": CANARY} | (env or {})),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.popen.communicate(timeout=PATIENCE)

    def ask(self, tool, parameters, session="s"):
        request = {"tool_name": tool, "parameters": parameters, "session_id": session}
        print(json.dumps(request), file=self.popen.stdin, flush=True)
        line = self.popen.stdout.readline()
        assert line and CANARY not in line, self.log.read_text()
        return schemas.parse("results", line)

    def act(self, do, text=None, tool="peer", session="s"):
        return self.ask(tool, {"do": do, "text": text}, session)
