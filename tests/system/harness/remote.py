"""For the `http` and `email` tools: a mail server on the loopback, and a file of one tool."""

import asyncio
import json
import logging
import subprocess
import threading
from email import message_from_bytes, policy

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from harness import schemas
from harness.programs import BIN, PATIENCE, environment, free_port, run

CANARY = "canary-7f3a9c1e5b2d8046"

logging.getLogger("mail.log").setLevel(logging.CRITICAL)


class MailServer:
    """Takes the user "bot" with the canary. `tls` is "starttls", "smtps" or None.

    It refuses mail to nobody@. It never answers one to silent@, and hangs up after one to gone@.
    """

    def __init__(self, context, tls="starttls", offers_login=True, address="127.0.0.1"):
        self.offers_login = offers_login
        self.envelopes, self.logins, self.closing = [], [], threading.Event()
        port = free_port()
        self.url = f"{'smtps' if tls == 'smtps' else 'smtp'}://{address}:{port}"
        self.controller = Controller(
            self,
            hostname=address,
            port=port,
            server_hostname="mail.example.org",
            ready_timeout=PATIENCE,
            tls_context=context if tls == "starttls" else None,
            ssl_context=context if tls == "smtps" else None,
            authenticator=self.authenticate,
            auth_require_tls=tls == "starttls",
        )

    def __enter__(self):
        self.controller.start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.controller.stop()

    def authenticate(self, server, session, envelope, mechanism, login):
        self.logins.append(login)
        return AuthResult(success=login == (b"bot", CANARY.encode()), handled=False)

    async def handle_EHLO(self, server, session, envelope, name, lines):
        session.host_name = name
        return [line for line in lines if self.offers_login or not line.startswith("250-AUTH")]

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody@"):
            return "550 No such mailbox"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        envelope.message = message_from_bytes(envelope.content, policy=policy.default)
        envelope.greeting = session.host_name
        self.envelopes.append(envelope)
        if envelope.rcpt_tos[0].startswith("gone@"):
            server.transport.abort()
        while envelope.rcpt_tos[0].startswith("silent@") and not self.closing.is_set():
            await asyncio.sleep(0.01)
        return "250 Queued as 17"


class Tool:
    """The tool `t`, which the agents `a` and `b` may use freely. The secret `key` is the canary."""

    def __init__(self, folder, run, parameters=None, sandbox=None, secret=None):
        tool = {"parameters": parameters or {}, "run": run, "sandbox": sandbox or {}}
        rules = {
            "version": 1,
            "secrets": {"key": {"env": "KEY"} | (secret or {})},
            "agents": {name: {"auth": "topic", "tools": ["t"]} for name in "ab"},
            "tools": {"t": tool},
            "rules": [{"id": "free", "tool": "t", "then": "allow"}],
        }
        self.path = folder / "rules.yaml"
        self.path.write_text(json.dumps(rules, indent=1))

    def argv(self, command="exec", agent="a"):
        return [BIN / "warden", command, "--rules", self.path, "--agent", agent]

    def load_error(self):
        done = run(*self.argv("check"))
        assert done.returncode == 2 and "rules.yaml:" in done.stderr, done.stderr
        return done.stderr

    def __call__(self, parameters=None, agent="a", env=None, **fields):
        request = {"tool_name": "t", "parameters": parameters or {}} | fields
        done = run(*self.argv(agent=agent), input=request, env={"KEY": CANARY} | (env or {}))
        assert done.stdout and CANARY not in done.stdout + done.stderr, done.stderr
        return schemas.parse("results", done.stdout)

    def start(self, parameters=None):
        """`warden exec` in the background, with one request."""
        popen = subprocess.Popen(
            self.argv(),
            env=environment({"KEY": CANARY}),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        print(json.dumps({"tool_name": "t", "parameters": parameters or {}}), file=popen.stdin)
        popen.stdin.flush()
        return popen
