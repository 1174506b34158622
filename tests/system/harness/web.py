"""The warden's HTTP server as people and scripts meet it, and rules under which requests wait."""

import http.client
import json
import re
import secrets
from dataclasses import dataclass
from email.message import Message
from http.cookies import SimpleCookie
from urllib.parse import urlencode, urlsplit

from harness.programs import PATIENCE, wait_for

PASSWORD = "correct horse: é&+%"


def asking_rules():
    """A fresh dict for the agent `worker`. Tools without `run` are named for what they demand."""
    approvals = {
        "anyone": [{}],
        "sre": [{"group": "sre"}],
        "two": [{"count": 2}],
        "web_only": [{"web_only": True}],
        "sre_and_finance": [{"group": "sre"}, {"group": "finance"}],
        "hurried": [{"wait": "1s"}],
        "shell": [{}],
        "write_file": [{}],
        "run_command": [{}],
    }
    tools = {
        name: {"parameters": {"text": {"type": "string", "optional": True}}} for name in approvals
    }
    data = {"mounts": [{"host": "data", "at": "/data", "write": True}]}
    tools["shell"] = {
        "parameters": {"script": {"type": "string"}},
        "run": {"kind": "code", "language": "shell", "source": "${script}"},
        "sandbox": data | {"time": "20s"},
    }
    tools["write_file"] = {
        "parameters": {"path": {"type": "path"}, "content": {"type": "string"}},
        "run": {"kind": "file", "action": "write", "path": "${path}", "content": "${content}"},
        "sandbox": data,
    }
    tools["run_command"] = {
        "parameters": {"command": {"type": "command"}},
        "run": {"kind": "command", "command": "${command}"},
    }
    rules = [
        {"id": f"{tool}-{number}", "tool": tool, "then": "ask", "reason": "This needs a person."}
        | ({"approval": approval} if approval else {})
        for tool, needs in approvals.items()
        for number, approval in enumerate(needs, 1)
    ]
    agents = {"worker": {"auth": "topic", "tools": list(tools)}}
    document = {"version": 1, "agents": agents, "tools": tools, "rules": rules}
    return json.loads(json.dumps(document))  # shared parts would become YAML aliases


@dataclass
class Reply:
    status: int
    headers: Message
    text: str

    @property
    def json(self):
        return json.loads(self.text)

    @property
    def lasting_text(self):
        """Without the `csrf` and the times left, which differ with each load."""
        return re.sub('name="csrf" value="[^"]*"|data-left="[^<]*', "", self.text)

    def field(self, name):
        """The value of a form's field."""
        return re.search(f'name="{name}" value="([^"]*)"', self.text)[1]


class Client:
    """Keeps cookies and follows no redirect. Unlike a browser, it sends whatever it is told to."""

    def __init__(self, stack, token=None, source="127.0.0.1"):
        self.listen, self.source = stack.listen, (source, 0)
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.cookies = {}

    def send(self, method, path, body=None, headers=None):
        cookie = "; ".join(f"{name}={value}" for name, value in self.cookies.items())
        headers = self.headers | ({"Cookie": cookie} if cookie else {}) | (headers or {})
        connection = http.client.HTTPConnection(self.listen, None, PATIENCE, self.source)
        try:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            reply = Reply(response.status, response.headers, response.read().decode())
        finally:
            connection.close()
        for header in reply.headers.get_all("Set-Cookie", []):
            self.cookies |= {name: morsel.value for name, morsel in SimpleCookie(header).items()}
        return reply

    def get(self, path):
        return self.send("GET", path)

    def post(self, path, headers=None, **fields):
        return self.send("POST", path, urlencode(fields), headers)

    def sign_in(self, name, password=PASSWORD, **fields):
        csrf = self.get("/signin").field("csrf")
        return self.post("/signin", csrf=csrf, name=name, password=password, **fields)

    def follow_link(self, link):
        form = self.get(urlsplit(link)._replace(scheme="", netloc="").geturl())
        fields = {name: form.field(name) for name in ("csrf", "token", "next")}
        return self.post("/signin/link", **fields)

    def signed_in(self):
        return self.get("/").status == 200


def link(stack, name, *flags):
    return stack.run("user", "link", name, *flags).stdout.strip()


def signed_in(stack, name):
    client = Client(stack)
    assert client.follow_link(link(stack, name)).status == 303
    return client


@dataclass
class Asked:
    """A request of `worker` that had to wait."""

    stack: object
    id: str
    request_id: str
    digest: str

    @property
    def path(self):
        return f"/requests/{self.id}"

    def status(self):
        return self.stack.sql("SELECT status FROM requests WHERE id = %s", self.id)[0]["status"]

    def result(self):
        return self.stack.result("worker", self.request_id)

    def decide(self, verb, token, *flags):
        """With `warden approvals`."""
        settings = {"token": token}
        return self.stack.run("approvals", verb, self.id, *flags, settings=settings, check=False)

    def decide_on_page(self, verb, client, headers=None, **changed):
        """Post what the page's form would, but for `changed`, where None leaves a field out."""
        fields = {"csrf": client.get("/").field("csrf"), "digest": self.digest} | changed
        fields = {name: value for name, value in fields.items() if value is not None}
        return client.post(f"{self.path}/{verb}", headers, **fields)


def ask(stack, tool, parameters=None, **fields):
    """Without parameters it is an action that has not been asked for before."""
    parameters = {"text": secrets.token_hex(8)} if parameters is None else parameters
    request_id = stack.ask("worker", tool, parameters, **fields)
    first = stack.result("worker", request_id, final=False)
    assert first["status"] == "pending", first
    [row] = stack.sql("SELECT id, digest FROM requests WHERE request_id = %s", request_id)
    return Asked(stack, row["id"], request_id, row["digest"])


def ask_many(stack, agent, tool, all_parameters, **fields):
    """Returns when all of them wait."""
    count = "SELECT count(*) FROM requests WHERE status = 'pending'"
    goal = stack.sql(count)[0]["count"] + len(all_parameters)
    bodies = [{"tool_name": tool, "parameters": p} | fields for p in all_parameters]
    stack.publish(f"requests.{agent}", *bodies, key="in order")
    wait_for(lambda: stack.sql(count)[0]["count"] == goal, "all requests to wait")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def open_as(stack, page, name, path="/"):
    """Signs a browser's page in, and opens the path."""
    page.goto(link(stack, name))
    button(page, "Sign in").click()
    page.wait_for_url(stack.url + "/")
    page.goto(stack.url + path)
    return page


SCREENS = {"phone": {"width": 360, "height": 640}, "desk": {"width": 1280, "height": 720}}
