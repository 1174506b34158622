"""warden as an MCP server, message by message: the protocol, handles, retries and cancelling."""

import json
import secrets

import psycopg
import pytest

from harness import free_port, json_lines, wait_for
from harness.mcp_clients import (
    META,
    RULES,
    STATELESS,
    OverHttp,
    OverStdio,
    Tally,
    status_of,
    text_of,
)

eras = pytest.mark.parametrize("stateless", [False, True], ids=["handshake", "stateless"])


@pytest.fixture(scope="module")
def s(module_stack):
    """s.url and s.second let calls wait, and s.hasty gives a handle at once."""
    s = module_stack(RULES, {"mcp_wait": "5m", "lease": "3s"})
    s.hasty = s.start_warden({"mcp_wait": "100ms"}).url
    s.second = s.start_warden().url
    s.token, s.approver = s.agent_token("worker"), s.add_user("approver1")
    return s


def undelivered(s, tally):
    ids = [row["request_id"] for row in tally.requests()]
    return s.sql("SELECT 1 FROM mcp_calls WHERE request_id = ANY (%s)", ids)


@pytest.mark.parametrize(
    ("wanted", "given"),
    [("2024-11-05",) * 2, ("2025-06-18",) * 2, ("2025-11-25",) * 2, ("1999-01-01", "2025-11-25")],
)
def test_the_handshake_settles_on_a_revision(s, wanted, given):
    client = OverHttp(s.url, s.token)
    reply = client.send(client.message("initialize", protocolVersion=wanted, capabilities={}))
    assert reply.headers["Mcp-Session-Id"]
    assert client.read(reply)[0]["result"]["protocolVersion"] == given
    assert client.send({"jsonrpc": "2.0", "method": "notifications/initialized"}).status == 202
    assert client.ask(client.message("ping"))["result"] == {}


@eras
def test_only_the_agents_own_tools_are_listed(s, stateless):
    client = OverHttp(s.url, s.token, stateless)
    result = client.ask(client.message("tools/list"))["result"]
    tools = {tool["name"]: tool for tool in result["tools"]}
    assert list(tools) == ["deploy", "permit", "refund", "shell", "wipe", "warden_result"]
    assert tools["shell"]["description"] == "Run a script."
    assert "only asks for permission" in tools["permit"]["description"]
    assert result.get("cacheScope") == ("private" if stateless else None)
    assert status_of(client.call("secret_tool", {})) == "denied"
    assert status_of(OverHttp(s.url, s.agent_token("other")).call("secret_tool", {})) == "allowed"


def test_bad_messages_get_the_errors_of_the_protocol(s):
    old, new = OverHttp(s.url, s.token), OverHttp(s.url, s.token, stateless=True)
    future = new.message("tools/list")
    future["params"]["_meta"][META + "protocolVersion"] = "2099-01-01"
    rows = [
        (old, "{", {}, 400, -32700),
        (old, "[]", {}, 400, -32600),
        (old, old.message("ping") | {"id": None}, {}, 400, -32600),
        (old, old.message("ping") | {"jsonrpc": "1.0"}, {}, 400, -32600),
        (old, old.message("resources/list"), {}, 200, -32601),
        (old, old.message("tools/call"), {}, 200, -32602),
        (old, old.message("tools/list", cursor="x"), {}, 200, -32602),
        (old, old.message("ping"), {"MCP-Protocol-Version": "1999-01-01"}, 400, -32022),
        (old, old.message("tools/list"), {"MCP-Protocol-Version": STATELESS}, 400, -32602),
        (new, new.message("initialize"), {}, 404, -32601),
        (new, new.message("tools/list"), {"Mcp-Method": "tools/call"}, 400, -32020),
        (new, new.calling("wipe", {}), {"Mcp-Name": "permit"}, 400, -32020),
        (new, future, {}, 400, -32020),
        (new, future, {"MCP-Protocol-Version": "2099-01-01"}, 400, -32022),
        (new, new.calling("permit", {}), {"Mcp-Name": "=?base64?cGVybWl0?="}, 200, None),
    ]
    for client, message, headers, status, code in rows:
        reply = client.send(message, headers)
        error = client.read(reply)[0].get("error", {})
        assert (reply.status, error.get("code")) == (status, code), (message, headers)


def test_it_needs_an_agents_token_and_no_foreign_origin(s):
    def status(token, **headers):
        client = OverHttp(s.url, token)
        return client.send(client.message("ping"), headers).status

    assert [status(s.token), status("wrong"), status(s.approver)] == [200, 401, 401]
    assert status(s.token, Origin=s.url) == 200
    assert status(s.token, Origin="http://evil.example", Host="evil.example") == 403


@eras
def test_every_ending_is_a_tool_result(s, stateless):
    client = OverHttp(s.url, s.token, stateless)
    rows = [
        ("shell", {"script": "echo hi"}, False, "hi\n"),
        ("shell", {"script": "echo a; echo b >&2; exit 3"}, True, "3.\na\n[stderr]\nb\n"),
        ("permit", {}, False, "Nothing was run"),
        ("wipe", {}, True, "denied: Nothing is wiped here. [rule: never]"),
        ("shell", {"scrpt": "x"}, True, '"script"'),
        ("shell", {"script": "x" * 300_000}, True, "256 KiB"),
        ("shel", {}, True, '"shell"'),
        ("warden_result", {"request_id": "none"}, True, "no request"),
    ]
    for name, arguments, is_error, text in rows:
        result = client.call(name, arguments)
        assert result["isError"] is is_error and text in text_of(result), result


@eras
def test_a_call_waits_for_people_with_progress(s, stateless):
    client, tally = OverHttp(s.url, s.token, stateless), Tally(s)
    reply = client.send(client.calling("deploy", tally.arguments, {"progressToken": 7}))
    tally.decide(s.approver)
    *progress, answer = client.read(reply)
    assert [(p["params"]["progressToken"], p["params"]["progress"]) for p in progress] == [
        (7, n + 1) for n in range(max(1, len(progress)))
    ]
    assert "approval" in progress[0]["params"]["message"]
    assert text_of(answer["result"]) == "1\n"
    query = "SELECT payload FROM audit_events WHERE request = %s AND kind = 'request.received'"
    [event] = s.sql(query, tally.requests()[0]["id"])
    assert json.loads(event["payload"])["source"]["via"] == "mcp"


@pytest.mark.parametrize("by", ["handle", "retry"])
def test_a_slow_call_gives_a_handle_and_any_warden_gives_the_result_once(s, by):
    hasty, patient, tally = OverHttp(s.hasty, s.token), OverHttp(s.url, s.token, True), Tally(s)
    first = hasty.call("deploy", tally.arguments)
    handle = {"request_id": first["_meta"]["warden/result"]["request_id"]}
    assert "approval" in text_of(first)
    assert not first["isError"] and json.dumps(handle) in text_of(first)
    assert hasty.call("deploy", tally.arguments) == hasty.call("warden_result", handle) == first
    assert "no request" in text_of(
        OverHttp(s.url, s.agent_token("other")).call("warden_result", handle)
    )

    tally.decide(s.approver)
    wait_for(lambda: tally.statuses() == ["succeeded"])
    again = ("warden_result", handle) if by == "handle" else ("deploy", tally.arguments)
    result = patient.call(*again)
    assert text_of(result) == "1\n" and tally.statuses() == ["succeeded"]
    assert len(result["content"]) == (1 if by == "handle" else 2)

    assert status_of(hasty.call("deploy", tally.arguments)) == "pending"
    assert tally.statuses() == ["succeeded", "pending"]
    assert text_of(patient.call("warden_result", handle)) == "1\n"


def test_a_call_straight_after_its_result_runs_again(s):
    tally = Tally(s)
    with OverStdio(s.url, s.token) as client:
        for run in range(1, 6):
            assert text_of(client.call("shell", tally.arguments)) == f"{run}\n"
    client = OverHttp(s.url, s.token)
    ids = {client.call("permit", {})["_meta"]["warden/result"]["request_id"] for _ in range(20)}
    assert len(ids) == 20


@eras
def test_a_retry_after_a_broken_stream_neither_asks_nor_runs_twice(s, stateless):
    client, tally = OverHttp(s.url, s.token, stateless), Tally(s)
    client.send(client.calling("deploy", tally.arguments)).close()
    retry = client.send(client.calling("deploy", tally.arguments))
    tally.decide(s.approver)
    assert text_of(client.read(retry)[-1]["result"]) == "1\n"
    assert tally.statuses() == ["succeeded"]


def gated(s):
    """Its jobs run until the file `gate` exists."""
    name = secrets.token_hex(8)
    return Tally(s, f"until [ -e /data/{name} ]; do sleep 0.05; done"), s.data / name


@eras
def test_equal_calls_that_are_all_connected_each_run(s, stateless):
    tally, gate = gated(s)
    clients = [OverHttp(url, s.token, stateless) for url in (s.url, s.second, s.url)]
    replies = [client.send(client.calling("shell", tally.arguments)) for client in clients]
    assert len(tally.requests()) == 3
    replies[1].close()  # and only this one's request is a retry's to join
    replies[1] = clients[0].send(clients[0].calling("shell", tally.arguments))
    gate.touch()
    results = [clients[0].read(reply)[-1]["result"] for reply in replies]
    ids = [result["_meta"]["warden/result"]["request_id"] for result in results]
    assert ids == [row["request_id"] for row in tally.requests()]
    assert (tally.runs(), tally.statuses()) == (3, ["succeeded"] * 3)


def test_equal_calls_at_once_each_run_through_the_relay(s):
    tally, gate = gated(s)
    with OverStdio(s.url, s.token) as client:
        calls = [client.calling("shell", tally.arguments) for _ in range(3)]
        for message in calls:
            client.send(message)
        wait_for(lambda: len(tally.requests()) == 3, "three requests")
        gate.touch()
    assert [status_of(m["result"]) for m in client.heard if "id" in m] == ["succeeded"] * 3
    assert tally.runs() == 3


def test_a_retry_does_not_overtake_its_cancellation_in_the_relay(s):
    tally = Tally(s, "sleep 80")
    with OverStdio(s.url, s.token) as client:
        message = client.calling("shell", tally.arguments)
        client.send(message)
        wait_for(tally.runs)
        client.cancel(message)
        assert status_of(client.call("shell", tally.arguments)) == "failed"
    assert tally.statuses() == ["failed"]


def test_hanging_up_cancels_in_the_stateless_revision_alone(s):
    old, new, kept, dropped = (
        OverHttp(s.url, s.token),
        OverHttp(s.url, s.token, True),
        *[Tally(s) for _ in range(2)],
    )
    old.send(old.calling("deploy", kept.arguments)).close()
    new.send(new.calling("deploy", dropped.arguments)).close()
    wait_for(lambda: dropped.statuses() == ["cancelled"])
    kept.decide(s.approver)
    wait_for(lambda: kept.statuses() == ["succeeded"])
    assert text_of(old.call("deploy", kept.arguments)) == "1\n"


@pytest.mark.parametrize("arguments", [{}, {"request_id": "a,b"}])
def test_hanging_up_on_an_odd_handle_keeps_nobody_else_waiting(s, arguments):
    rude = OverHttp(s.url, s.token, True)
    with psycopg.connect(s.database) as holder:
        holder.execute("LOCK tokens")  # so that it has hung up before it is answered
        rude.post(rude.calling("warden_result", arguments)).close()
    client = OverHttp(s.url, s.token)
    assert text_of(client.call("shell", Tally(s, "sleep 0.2").arguments)) == "1\n"
    assert "waiting for results" not in s.wardens[0].log()


def test_a_cancellation_reaches_only_its_own_clients_call(s):
    client, stranger, tally = OverHttp(s.url, s.token), OverHttp(s.hasty, s.token), Tally(s)
    message = client.calling("deploy", tally.arguments)
    reply = client.send(message)
    stranger.cancel(message)
    assert tally.statuses() == ["pending"]
    client.address = stranger.address
    client.cancel(message)
    assert status_of(client.read(reply)[-1]["result"]) == "cancelled"
    assert status_of(client.call("deploy", tally.arguments)) == "pending"


def test_the_retry_of_a_cancelled_job_learns_that_it_had_started(s):
    client, tally = OverHttp(s.url, s.token), Tally(s, "sleep 80")
    message = client.calling("shell", tally.arguments)
    reply = client.send(message)
    wait_for(tally.runs)
    client.cancel(message)
    client.read(reply)
    assert status_of(client.call("shell", tally.arguments)) == "failed"
    assert tally.runs() == 1


def test_a_token_that_is_revoked_meanwhile_gets_no_result(s):
    token = s.run("agent", "token", "worker", "--session", "revoked").stdout.strip()
    client, tally = OverHttp(s.url, token), Tally(s)
    reply = client.send(client.calling("deploy", tally.arguments))
    s.sql("DELETE FROM tokens WHERE session_id = 'revoked'")
    tally.decide(s.approver, "deny")
    assert "no longer valid" in client.read(reply)[-1]["error"]["message"]
    assert undelivered(s, tally)


def test_sessions_keep_their_calls_apart(s):
    tally = Tally(s)
    tied = s.run("agent", "token", "worker", "--session", "a").stdout.strip()
    first = OverHttp(s.hasty, tied).call("deploy", tally.arguments)
    with OverStdio(s.hasty, s.token, "--session", "a") as same:
        assert same.call("deploy", tally.arguments) == first
    other = OverHttp(s.hasty, s.token, path="/mcp?session=b").call("deploy", tally.arguments)
    assert tally.statuses() == ["pending", "pending"]
    handle = {"request_id": other["_meta"]["warden/result"]["request_id"]}
    assert "no request" in text_of(OverHttp(s.hasty, tied).call("warden_result", handle))
    with OverStdio(s.hasty, tied, "--session", "b") as wrong:
        assert "tied to the session" in wrong.ask(wrong.message("ping"))["error"]["message"]


@eras
def test_stdio_answers_calls_side_by_side_and_says_no_more_of_a_cancelled_one(s, stateless):
    slow, dropped, overtaken = Tally(s), Tally(s), Tally(s)
    with OverStdio(s.url, s.token, stateless=stateless) as client:
        calls = [
            client.calling("deploy", tally.arguments, {"progressToken": tally.name})
            for tally in (slow, dropped, overtaken)
        ]
        for message in calls:
            client.send(message)
        client.cancel(calls[2])
        assert text_of(client.call("shell", {"script": "echo quick"})) == "quick\n"
        wait_for(lambda: dropped.name in str(client.heard), "progress")
        client.cancel(calls[1])
        slow.decide(s.approver)
    assert dropped.statuses() == overtaken.statuses() == ["cancelled"]
    assert [m["id"] for m in client.heard if "id" in m] == [4, 1]


def test_stdio_answers_every_line_and_names_what_is_wrong(s, warden):
    def talk(lines, url=s.url, token=s.token):
        return warden("mcp", input=lines, env={"WARDEN_URL": url, "WARDEN_AGENT_TOKEN": token})

    pings = [{"jsonrpc": "2.0", "id": n, "method": "ping"} for n in range(150)]
    assert sorted(m["id"] for m in json_lines(talk(pings).stdout)) == list(range(150))
    huge = json.dumps(pings[9] | {"params": {"x": "x" * 2**20}})
    errors = json_lines(talk(f"nonsense\n\n{huge}\n").stdout)
    assert [(m["id"], m["error"]["code"]) for m in errors] == [(None, -32700), (9, -32600)]

    assert "warden agent token" in json.loads(talk(pings[0], token="x").stdout)["error"]["message"]
    away = talk(pings[0], url=f"http://127.0.0.1:{free_port()}")
    assert "no answer from the warden" in json.loads(away.stdout)["error"]["message"]
    unset = talk(pings[0], token=None)
    assert (unset.returncode, unset.stdout) == (2, "") and "WARDEN_AGENT_TOKEN" in unset.stderr


# Last, because Kafka keeps a dead warden's partitions for it for a while.
def test_a_retry_finds_its_call_after_the_warden_was_killed(s):
    doomed, tally = s.start_warden(), Tally(s)
    with OverStdio(doomed.url, s.token) as client:
        message = client.calling("deploy", tally.arguments)
        client.send(message)
        wait_for(tally.requests)
        doomed.kill()
        assert client.answer(message)["error"]["code"] == -32603
    assert status_of(OverHttp(s.hasty, s.token).call("deploy", tally.arguments)) == "pending"
    assert tally.statuses() == ["pending"]
