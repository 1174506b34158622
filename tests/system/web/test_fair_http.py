"""No caller keeps the HTTP server from others, and many callers share a commit."""

import select
from contextlib import ExitStack

import psycopg
import pytest

from harness.agents import Agent, request
from harness.monitor import Monitor
from harness.raw_calls import connect, over_http, over_mcp, reply_on, send, status_on
from harness.web import Client
from harness.work import RULES, TOOLS

AGENTS = ["noisy", "second", "third", "quiet"]
FLEET = RULES | {"agents": {name: {"auth": "token", "tools": list(TOOLS)} for name in AGENTS}}
protocols = pytest.mark.parametrize("ask", [over_http, over_mcp])


def start(stack, descriptors=None, executors=0, **settings):
    s = stack(FLEET, {"mcp_wait": "5m"} | settings, wardens=0, executors=0)
    s.monitor = Monitor()
    prefix = ["prlimit", f"--nofile=256:{descriptors}"] if descriptors else []
    s.start_warden({"monitor_listen": s.monitor.listen}, prefix=prefix)
    for _ in range(executors):
        s.start_executor()
    s.tokens = {name: s.agent_token(name) for name in AGENTS}
    s.approver = Client(s, s.add_user("approver1"))
    return s


@pytest.fixture
def held():
    with ExitStack() as exits:
        yield exits.enter_context


def let_the_server_read(s):
    """Each takes its loop a round, in which it reads what has come."""
    for _ in range(40):
        assert Client(s).get("/healthz").status == 200


def assert_others_are_served(s):
    assert Client(s).get("/healthz").status == s.approver.get("/v1/approvals").status == 200
    job = Agent(s, s.tokens["quiet"]).submit(request("shell", {"script": "echo $((1+1))"}), 300)
    assert job.json["output"]["stdout"] == "2\n"


@protocols
def test_a_thousand_calls_wait_while_others_are_served(stack, held, ask):
    s, calls = start(stack, executors=1, connections_per_address=8), []
    for n in range(1000):  # from afar, where only a connection without a token counts
        connection = held(connect(s, "127.0.3.1"))
        send(connection, s.tokens["noisy"], "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "ping"})
        assert reply_on(connection).status == 200
        calls.append(ask(connection, s.tokens["noisy"], "far", {"script": str(n)}))
    s.monitor.wait_for_metrics({"warden_waiting_calls": 1000})
    assert_others_are_served(s)
    s.run("agent", "freeze", "noisy")
    assert {status_on(call) for call in calls} == {"cancelled"}


def test_agents_that_want_every_place_leave_some_to_the_next(stack, held):
    s = start(stack, descriptors=256 + 160, executors=1)  # 160 connections, 140 of them shared
    taken = 0
    for name, places in [("noisy", 112), ("second", 23), ("third", 4)]:
        for n in range(places):
            over_http(held(connect(s)), s.tokens[name], "far", {"script": str(n)})
        taken += places
        s.monitor.wait_for_metrics({"warden_waiting_calls": taken})
        one_more = Agent(s, s.tokens[name]).submit(request("gated", {"script": ""}), 300)
        assert (one_more.status, one_more.headers["Retry-After"]) == (202, "1")
    assert_others_are_served(s)


def test_large_results_count_towards_an_agents_share(stack, held):
    s = start(stack, descriptors=256 + 160)
    noisy, large = Agent(s, s.tokens["noisy"]), request("note", {"text": "x" * 200_000})
    assert noisy.submit(large).status == 200
    head = "GET /v1/requests/{} HTTP/1.1\r\nAuthorization: Bearer {}\r\n\r\n"
    fetch = head.format(large["request_id"], s.tokens["noisy"]).encode()
    calls = [held(connect(s)) for _ in range(100)]
    for call in calls:
        call.sendall(fetch)
        assert reply_on(call).status == 200
    with psycopg.connect(s.database) as holder:
        holder.execute("LOCK tokens")
        for call in calls:
            call.sendall(fetch)
        let_the_server_read(s)
    assert {reply_on(call).status for call in calls} == {200, 503}
    assert noisy.fetch(large["request_id"]).status == 200


def test_idle_connections_make_room(stack, held):
    s = start(stack, descriptors=256 + 100, executors=1, http_timeout="5m")
    idle = [held(connect(s)) for _ in range(300)]
    assert_others_are_served(s)
    assert idle[0].recv(1) == b"" and not select.select([idle[-1]], [], [], 0)[0]


def test_large_bodies_that_never_end_hold_up_only_their_sender(stack, held):
    s = start(stack, http_timeout="5m")
    head = "POST /v1/requests HTTP/1.1\r\nAuthorization: Bearer {}\r\nContent-Length: 99999\r\n\r\n"
    for token in [s.tokens["noisy"], "wrong"] * 300:
        held(connect(s)).sendall(head.format(token).encode())
    large = request("note", {"text": "x" * 50_000})
    assert Agent(s, s.tokens["quiet"]).submit(large).json["status"] == "allowed"


def test_a_route_that_is_held_up_leaves_workers_to_the_others(stack, held):
    s = start(stack)
    with psycopg.connect(s.database) as holder:
        holder.execute("LOCK accounts")
        head = f"GET /v1/approvals HTTP/1.1\r\nAuthorization: Bearer {s.tokens['noisy']}\r\n\r\n"
        calls = [held(connect(s)) for _ in range(300)]
        for call in calls:
            call.sendall(head.encode())
        assert Client(s).get("/assets/warden.css").status == 200
        assert (
            status_on(over_http(held(connect(s)), s.tokens["quiet"], "note", {"text": ""}))
            == "allowed"
        )
    assert {reply_on(call).status for call in calls} == {401}


@protocols
def test_many_callers_share_commits_and_a_quiet_one_goes_first(stack, held, ask):
    s = start(stack)
    names = ["noisy"] * 2000 + ["quiet"]
    calls = [held(connect(s)) for _ in names]
    for call, name in zip(calls, names, strict=True):
        send(call, s.tokens[name], "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "ping"})
    assert {reply_on(call).status for call in calls} == {200}
    with psycopg.connect(s.database) as holder:
        holder.execute("LOCK tokens")
        for n, (call, name) in enumerate(zip(calls, names, strict=True)):
            ask(call, s.tokens[name], "note", {"text": str(n)})
        let_the_server_read(s)
    assert {status_on(call) for call in calls} == {"allowed"}
    [found] = s.sql(
        "SELECT count(DISTINCT xmin::text) AS commits, count(*) FILTER (WHERE seq <"
        " (SELECT seq FROM requests WHERE agent = 'quiet')) AS before FROM requests"
    )
    assert found["commits"] < 100 and found["before"] < 1500


@protocols
def test_a_revoked_token_fails_at_once_on_a_connection_that_has_used_it(stack, held, ask):
    s = start(stack)
    token, calling, listing = s.tokens["noisy"], held(connect(s)), held(connect(s))
    tools = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    assert status_on(ask(calling, token, "note", {"text": "a"})) == "allowed"
    assert reply_on(send(listing, token, "/mcp", tools)).status == 200
    s.run("agent", "revoke", "noisy")
    assert status_on(ask(calling, token, "note", {"text": "b"})) == 401
    refusal = reply_on(send(listing, token, "/mcp", tools))
    assert refusal.status == 401 and "note" not in refusal.text
    assert status_on(ask(calling, s.tokens["quiet"], "note", {"text": "c"})) == "allowed"
    assert [r["agent"] for r in s.sql("SELECT * FROM requests ORDER BY event")] == [
        "noisy",
        "quiet",
    ]
