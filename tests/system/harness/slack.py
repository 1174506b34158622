"""A stand-in for Slack on loopback. Its signatures and block checks are those of slack_sdk."""

import json
import secrets
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from types import SimpleNamespace
from urllib.parse import urlencode

from slack_sdk.models.blocks import Block, BlockElement
from slack_sdk.signature import SignatureVerifier
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from harness.programs import PATIENCE, wait_for
from harness.web import Client

BOT_TOKEN = "xoxb-not-a-real-token"
APP_TOKEN = "xapp-not-a-real-token"
SIGNING_SECRET = "not-a-real-signing-secret"
HOOK_SECRET = "not-a-real-hook"
TEAM = "T0TEAM"
PATH = "/v1/slack/actions"


def parts(value):
    """Every object in a message, the message included."""
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from parts(inner)


def check_blocks(message):
    """Raises unless the SDK knows each block and element, and finds it within Slack's limits."""
    assert 1 <= len(message["blocks"]) <= 50
    assert len(json.dumps(message["blocks"], ensure_ascii=False)) < 11_000
    assert all(part.get("text") != "" and part.get("elements") != [] for part in parts(message))
    for block in message["blocks"]:
        Block.parse(block).to_dict()
        for element in block.get("elements", []):
            BlockElement.parse(element).to_dict()


@dataclass
class Message:
    channel: str
    ts: str
    versions: list = field(default_factory=list)

    @property
    def title(self):
        return self.versions[-1]["blocks"][0]["text"]["text"]

    @property
    def text(self):
        """As it reads, with each link's address after its words."""
        texts = [p for p in parts(self.versions[-1]["blocks"]) if p.get("type") in ("text", "link")]
        return "".join(p["text"] + (f" <{p['url']}>" if "url" in p else "") for p in texts)

    def buttons(self, version=-1):
        found = [p for p in parts(self.versions[version]) if p.get("type") == "button"]
        return {button["text"]["text"]: button for button in found}

    def wait_for_title(self, title):
        wait_for(lambda: self.title == title, f"the title {title!r}")


class Receiver:
    """An HTTP server that keeps its calls. `fault(call)` may block, or give the reply itself."""

    def __init__(self, tls=None, address="127.0.0.1"):
        self.calls, self.fault = [], None
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                call = SimpleNamespace(path=self.path, headers=self.headers, body=body)
                call.at = time.monotonic()
                if self.headers["Content-Type"] == "application/json":
                    call.json = json.loads(body)
                call.connection, call.source = self.connection, self.client_address[0]
                outer.calls.append(call)
                fault = outer.fault
                status, answer, headers = (fault and fault(call)) or outer.answer(call)
                answer = (answer if isinstance(answer, str) else json.dumps(answer)).encode()
                self.send_response(status)
                for name, value in (headers | {"Content-Length": len(answer)}).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(answer)

            def log_message(self, *_):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 128

            def server_bind(self):
                TCPServer.server_bind(self)  # HTTPServer's own would ask DNS for our name

        self.server = Server((address, 0), Handler)
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://{address}:{self.server.server_address[1]}"
        threading.Thread(target=self.server.serve_forever, args=[0.05], daemon=True).start()

    def answer(self, call):
        return 204, "", {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()


def refusal(error):
    return 200, {"ok": False, "error": error}, {}


class Slack(Receiver):
    def __init__(self, *where):
        super().__init__(*where)
        self.messages, self.replies, self.bad_blocks = [], {}, []
        self.socket_url = None

    def __exit__(self, *_):
        super().__exit__()
        assert self.bad_blocks == []

    def hook(self, channel):
        return f"{self.url}/services/{HOOK_SECRET}/{channel}"

    def settings(self, **more):
        base = {"api_url": f"{self.url}/api", "messages_per_minute": 1000, "post_interval": "1ms"}
        return {f"slack.{name}": value for name, value in (base | more).items()}

    def bot_settings(self, **more):
        bot = {"bot_token": BOT_TOKEN, "channel": "C0ALL", "signing_secret": SIGNING_SECRET}
        return self.settings(**bot | more)

    def answer(self, call):
        _, area, *_, name = call.path.split("/")
        token = APP_TOKEN if name == "apps.connections.open" else BOT_TOKEN
        if area == "api" and call.headers["Authorization"] != f"Bearer {token}":
            return refusal("invalid_auth")
        if name == "apps.connections.open":
            return 200, {"ok": True, "url": self.socket_url}, {}
        try:
            check_blocks(call.json)
        except Exception as error:
            self.bad_blocks.append((error, call.json))
            return refusal("invalid_blocks")

        if area == "actions":
            self.replies[name].append(Message("", "", [call.json]))
            return 200, {"ok": True}, {}
        if name == "chat.update":
            wanted = call.json["channel"], call.json["ts"]
            [message] = [m for m in self.messages if (m.channel, m.ts) == wanted]
            message.versions.append(call.json)
        else:
            channel = name if area == "services" else call.json["channel"]
            message = Message(channel, f"1700000000.{len(self.messages):05}0", [call.json])
            self.messages.append(message)
        answer = {"ok": True, "channel": message.channel, "ts": message.ts}
        return 200, "ok" if area == "services" else answer, {}

    def about(self, text):
        return [message for message in self.messages if text in message.text]

    def message(self, text):
        """Wait for the first message that holds the text."""
        return wait_for(lambda: self.about(text), f"a message with {text!r}")[0]

    def payload(self, button, user, team=TEAM):
        key = secrets.token_hex(8)
        self.replies[key] = []
        return {
            "type": "block_actions",
            "team": {"id": TEAM},
            "user": {"id": user, "team_id": team, "username": "approver1", "name": "approver1"},
            "response_url": f"{self.url}/actions/{key}",
            "actions": [{"type": "button"} | {k: button[k] for k in ("action_id", "value")}],
        }

    def replies_to(self, payload):
        return self.replies[payload["response_url"].rsplit("/", 1)[1]]

    def reply_to(self, payload, index=0):
        return wait_for(lambda: self.replies_to(payload)[index:], "a reply to the click")[0]

    def click(self, stack, button, user, team=TEAM):
        """Through the request URL. Returns the private reply."""
        payload = self.payload(button, user, team)
        assert post(stack, payload).status == 200
        reply = self.reply_to(payload)
        assert reply.versions[0]["response_type"] == "ephemeral"
        assert reply.versions[0]["replace_original"] is False
        return reply


def signed(body, secret=SIGNING_SECRET, age=0):
    timestamp = str(int(time.time()) - age)
    signature = SignatureVerifier(secret).generate_signature(timestamp=timestamp, body=body)
    return {"X-Slack-Request-Timestamp": timestamp, "X-Slack-Signature": signature}


def form(payload):
    return urlencode({"payload": json.dumps(payload)})


def post(stack, payload):
    return Client(stack).send("POST", PATH, form(payload), signed(form(payload)))


def link_member(stack, name, member, **account):
    """Add an account that the member decides as, and return its API token."""
    token = stack.add_user(name, **account)
    stack.run("user", "set", name, "--slack", f"{TEAM}:{member}")
    return token


def wait_until_sent(stack):
    wait_for(lambda: not stack.sql("SELECT id FROM notices LIMIT 1"), "the notices to leave")


class SocketServer:
    """Slack's end of Socket Mode."""

    def __init__(self, tls, address="127.0.0.1"):
        self.connections, self.paths, self.acknowledged = [], [], []
        self.server = serve(self._talk, address, 0, ssl=tls)
        self.port = self.server.socket.getsockname()[1]
        threading.Thread(target=self.server.serve_forever, daemon=True).start()

    def _talk(self, connection):
        self.paths.append(connection.request.path)
        connection.send(json.dumps({"type": "hello"}))
        self.connections.append(connection)
        try:
            for text in connection:
                self.acknowledged.append(json.loads(text)["envelope_id"])
        except ConnectionClosed:
            pass

    def connection(self, number):
        return wait_for(lambda: self.connections[number - 1 :], f"connection {number}", PATIENCE)[0]

    def deliver(self, payload):
        """In fragments, as a large envelope may come."""
        name = secrets.token_hex(8)
        text = json.dumps({"type": "interactive", "envelope_id": name, "payload": payload})
        self.connections[-1].send([text[:40], text[40:]])
        wait_for(lambda: name in self.acknowledged, "the envelope's acknowledgement")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.server.shutdown()
