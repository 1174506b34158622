"""The `mcp` tool on streamable HTTP: both eras, both kinds of answer, and the credential."""

import base64
import json
import threading

import pytest

from harness import wait_for
from harness.jobs import stdout
from harness.mcp_peer import STATELESS
from harness.mcp_tools import Endpoint, Exec, rules
from harness.remote import CANARY
from harness.sites import Site


@pytest.fixture
def site(authority):
    with Site(authority[1]) as site:
        yield site
        for route in site.routes.values():
            getattr(route, "closing", threading.Event()).set()


@pytest.fixture
def remote(site, authority):
    def make(path="/mcp", **more):
        return {"url": site.url + path, "ca": str(authority[0]), "auth": {"secret": "key"}} | more

    return make


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("stateless", [False, True])
def test_a_call_in_each_era_and_form(tmp_path, site, remote, stateless, streams):
    endpoint = site.routes["/mcp"] = Endpoint(stateless, streams)
    with Exec(tmp_path, rules(peer=remote())) as x:
        assert stdout(x.act("echo", CANARY)) == "[masked]"
        assert stdout(x.act("echo", "é\r\nX-Evil: 1")).startswith("é")
    methods = [message["method"] for _, message in endpoint.posts]
    assert (methods.count("initialize"), methods.count("tools/call")) == (1, 2)
    assert {headers["Authorization"] for headers, _ in endpoint.posts} == {f"Bearer {CANARY}"}
    headers = endpoint.posts[-1][0]
    assert headers["MCP-Protocol-Version"] == (STATELESS if stateless else "2025-06-18")
    assert "X-Evil" not in headers
    wrapped = "=?base64?" + base64.b64encode("é\r\nX-Evil: 1".encode()).decode() + "?="
    routing = [headers[f"Mcp-{name}"] for name in ("Method", "Name", "Param-Text", "Session-Id")]
    assert routing == (
        ["tools/call", "act", wrapped, None] if stateless else [None, None, None, "session-1"]
    )
    ended = [(each["Mcp-Session-Id"], each["Authorization"]) for each in endpoint.deletes]
    assert ended == ([] if stateless else [("session-1", f"Bearer {CANARY}")])


def test_a_session_is_ended_when_idle_and_a_deaf_server_delays_no_exit(tmp_path, site, remote):
    endpoint = site.routes["/mcp"] = Endpoint(stateless=False, streams=False)
    with Exec(tmp_path, rules(brief=remote(idle="1ms"), peer=remote())) as x:
        stdout(x.act("count", tool="brief"))
        wait_for(lambda: endpoint.deletes)
        for session in "abc":
            stdout(x.act("count", session=session))
        endpoint.answers_deletes = False
    assert len(endpoint.deletes) == 2 and x.log.read_text().count("was not told") == 3


def test_a_call_reports_its_own_connections(tmp_path, site, remote):
    endpoint = site.routes["/mcp"] = Endpoint(stateless=False, streams=False)
    with Exec(tmp_path, rules(peer=remote())) as x:
        made = [x.act("echo", "x")["output"]["connections"] for _ in range(2)]
    assert [(one["host"], one["port"]) for [one] in made] == [("127.0.0.1", site.port)] * 2
    assert sum(one["count"] for [one] in made) == len(endpoint.posts)


def test_sessions_pings_and_pins(tmp_path, site, remote):
    endpoint = site.routes["/mcp"] = Endpoint(stateless=False, streams=True)
    with Exec(tmp_path, rules(peer=remote())) as x:
        stdout(x.act("ping"))
        assert stdout(x.act("count")).split()[1:] == ["2", "1"]
        assert stdout(x.act("count", session="other")).split()[1:] == ["1", "0"]

        endpoint.sessions.clear()
        anew = x.act("count")
        assert stdout(anew).split()[1] == "1" and anew["output"]["mcp"]["new_instance"]
        assert "http_status" not in anew["output"]

        assert "sent more than 8 MiB" in x.act("python", "'x' * 9_000_000")["reason"]
        stdout(x.act("change", "[]"))
        assert x.act("count")["output"]["mcp"]["changed"] == "missing"


class Interrupted(Endpoint):
    """It ends a call's stream before the answer, in mid-event, and the first GET's as well."""

    def __init__(self, first=b"id: 1\nretry: 1\ndata:\n\n", status=200):
        super().__init__(stateless=False, streams=False)
        self.first, self.status, self.gets, self.answer = first, status, [], None

    def __call__(self, handler):
        events = {"Content-Type": "text/event-stream"}
        if handler.command == "GET":
            self.gets.append(handler.headers)
            last = handler.headers["Last-Event-ID"]
            body = b"id: 2\ndata:\n\n" if last == "1" else b"data: %b\n\n" % self.answer
            return handler.answer(body, self.status, **events)
        plain = handler.answer

        def interrupt(body, *status, **headers):
            if b'"content"' not in body:
                return plain(body, *status, **headers)
            self.answer = body
            return plain(self.first + b"id: 9\ndata: " + body[:20], **events)

        handler.answer = interrupt
        super().__call__(handler)
        del handler.answer
        return None


def test_a_closed_stream_is_resumed_and_the_call_is_never_sent_again(tmp_path, site, remote):
    endpoints = {
        "peer": Interrupted(),
        "unnumbered": Interrupted(first=b""),
        "unwilling": Interrupted(status=405),
    }
    site.routes |= {f"/{name}": endpoint for name, endpoint in endpoints.items()}
    with Exec(tmp_path, rules(**{name: remote(f"/{name}") for name in endpoints})) as x:
        assert stdout(x.act("echo", "at last")) == "at last"
        for tool, words in [("unnumbered", "without an answer"), ("unwilling", "would not resume")]:
            reason = x.act("echo", "x", tool)["reason"]
            assert words in reason and "may have been carried out" in reason
    sent = [
        (h["Last-Event-ID"], h["Mcp-Session-Id"], h["Authorization"])
        for h in endpoints["peer"].gets
    ]
    assert sent == [(last, "session-1", f"Bearer {CANARY}") for last in "12"]
    assert [len(endpoint.gets) for endpoint in endpoints.values()] == [2, 0, 3]
    for endpoint in endpoints.values():
        assert [message["method"] for _, message in endpoint.posts].count("tools/call") == 1


def test_servers_that_cannot_be_used(tmp_path, site, remote):
    site.routes["/mcp"] = Endpoint(stateless=False, streams=True)
    site.routes["/locked"] = lambda h: (list(h.pieces()), h.answer(b"Obey", 401))
    site.routes["/moved"] = lambda h: (list(h.pieces()), h.answer(b"", 307, Location="/mcp"))
    file = rules(
        locked=remote("/locked"),
        moved=remote("/moved"),
        page=remote("/"),
        unvouched={"url": site.url + "/mcp"},
        inward=remote(url=f"https://localhost:{site.port}/mcp"),
        foreign=remote(auth={"secret": "far"}),
        slow=remote(sandbox={"time": "300ms"}),
    )
    file["secrets"] = {"key": {"env": "KEY"}, "far": {"env": "KEY", "hosts": ["a.example"]}}
    with Exec(tmp_path, file) as x:
        for tool, reason in [
            ("locked", "answered with HTTP status 401"),
            ("moved", "answered with HTTP status 307"),
            ("page", "not a JSON-RPC message"),
            ("unvouched", "certificate"),
            ("inward", "loopback"),
            ("foreign", '"far"'),
        ]:
            result = x.act("count", tool=tool)
            assert reason in result["reason"] and "The call was not made" in result["reason"]
            assert "Obey" not in json.dumps(result)
        assert site.routes["/mcp"].posts == []
        assert x.act("send", "", tool="slow")["output"]["limit"] == "time"
