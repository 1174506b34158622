"""Agents ask over HTTP, with a token, and wait for their results."""

import json
import re
import secrets
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from harness import ROOT, json_lines, wait_for
from harness.agents import OPENAPI, Agent, request
from harness.monitor import Monitor
from harness.programs import PATIENCE

RULES = """
version: 1
agents:
  worker: {auth: topic, tools: [shell, python, note, ask, never]}
  other: {auth: topic, tools: [note, ask]}
tools:
  shell:
    parameters: {script: {type: string}}
    run: {kind: code, language: shell, source: '${script}'}
    sandbox: {time: 90s, mounts: [{host: data, at: /data, write: true}]}
  python:
    parameters: {code: {type: string}}
    run: {kind: code, language: python, source: '${code}'}
  note: {parameters: {text: {type: string, optional: true}}}
  ask: {parameters: {text: {type: string, optional: true}}}
  never: {parameters: {}}
rules:
  - {id: free, tool: [shell, python, note], then: allow}
  - {id: no-sockets, tool: python, when: {code: {imports: [socket]}}, then: deny}
  - {id: people, tool: ask, then: ask}
"""
LONG = 300  # longer than a client's patience, so a wait that is not woken fails the test
WAITERS = 20


def start_monitored(s):
    monitor = Monitor()
    warden = s.start_warden({"monitor_listen": monitor.listen})
    warden.monitor = monitor
    return warden


@pytest.fixture(scope="module")
def s(module_stack):
    s = module_stack(RULES, {"lease": "3s"}, wardens=0)
    start_monitored(s)
    s.approver = Agent(s, s.add_user("approver1"))
    return s


def agent(s, *flags, name="worker"):
    return Agent(s, s.run("agent", "token", name, *flags).stdout.strip())


def asking():
    return request("ask", {"text": secrets.token_hex(4)})


def row_id(s, body):
    return s.sql("SELECT id FROM requests WHERE request_id = %s", body["request_id"])[0]["id"]


def approve(s, body):
    assert s.approver.send("POST", f"/v1/approvals/{row_id(s, body)}/approve").status == 200


def open_wait(client, body, listen=None):
    """A socket on which a long wait has been asked for."""
    host, port = (listen or client.listen).split(":")
    connection = socket.create_connection((host, int(port)), PATIENCE)
    connection.sendall(
        f"GET /v1/requests/{body['request_id']}?wait={LONG} HTTP/1.0\r\n"
        f"Authorization: {client.headers['Authorization']}\r\n\r\n".encode()
    )
    return connection


def answer_on(connection):
    with connection, connection.makefile("rb") as stream:
        head, _, body = stream.read().decode().partition("\r\n\r\n")
    return int(head.split()[1]), head, json.loads(body)


def fill_with_waiters(exits, client, body, warden):
    listen = warden.url.removeprefix("http://")
    warden.monitor.wait_for_metrics({"warden_waiting_calls": 0})
    calls = [exits.enter_context(open_wait(client, body, listen)) for _ in range(WAITERS)]
    warden.monitor.wait_for_metrics({"warden_waiting_calls": WAITERS})
    return calls


def test_the_answer_is_the_result_that_kafka_carries(s):
    worker, body = agent(s), request("shell", {"script": "echo $((1+1))"})
    reply = worker.submit(body, LONG)
    assert (reply.status, reply.json["output"]["stdout"]) == (200, "2\n")
    assert reply.json == s.result("worker", body["request_id"])
    assert reply.json == worker.fetch(body["request_id"]).json
    events = s.sql("SELECT * FROM audit_events WHERE request = %s ORDER BY id", row_id(s, body))
    assert json.loads(events[0]["payload"])["source"] == {"http": "127.0.0.1"}
    assert worker.fetch(s.result("worker", s.ask("worker", "note", {}))["request_id"]).status == 200


@pytest.mark.parametrize(
    "body, status",
    [
        ({"name": "note", "input": {}}, "allowed"),
        (request("never"), "denied"),
        (request("note", {"text": 1, "more": 2}), "invalid"),
        ("", "invalid"),
        (b"\xff{", "invalid"),
    ],
)
def test_every_verdict_is_a_result_that_can_be_fetched(s, body, status):
    worker = agent(s)
    reply = worker.submit(body)
    assert (reply.status, reply.json["status"]) == (200, status)
    assert worker.fetch(reply.json["request_id"]).json == reply.json


def test_a_bad_call_submits_nothing(s):
    worker, body = agent(s), request("note")
    assert [worker.submit(body, wait).status for wait in (301, -1, "soon")] == [400] * 3
    assert worker.fetch(body["request_id"], LONG).status == 404
    assert worker.fetch("a%00b").status == 400
    assert worker.send("POST", "/v1/requests", "", {"Content-Length": "262145"}).status == 413
    assert worker.submit(request("note", justification="x" * 250_000)).json["status"] == "allowed"


def test_retries_run_once_and_a_reused_id_is_invalid(s):
    worker, body = agent(s), request("shell", {"script": "echo ran >>/data/once"})
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: worker.submit(body, LONG), range(8)))
    assert {(r.status, r.text) for r in replies} == {(200, replies[0].text)}
    assert (s.data / "once").read_text() == "ran\n"
    reused = worker.submit(body | {"parameters": {"script": "true"}}).json
    assert (reused["status"], reused["about"]) == ("invalid", body["request_id"])
    assert worker.fetch(body["request_id"]).json == replies[0].json


def test_work_under_way_is_pending_with_its_stage_and_can_be_cancelled(stack):
    s = stack(RULES, {"lease": "3s"}, executors=0)
    worker, body = agent(s), request("shell", {"script": "touch /data/started; sleep 90"})
    reply = worker.submit(body, wait=1)
    assert (reply.status, reply.json["status"], reply.json["stage"]) == (202, "pending", "queued")
    tied, checked = agent(s, "--session", "one"), request("python", {"code": "print(2)"})
    assert tied.submit(checked).json["stage"] == "checking"
    [side] = s.sql("SELECT id, request_id FROM requests WHERE parent <> ''")
    assert {worker.fetch(name).status for name in side.values()} == {404}
    worker.cancel(side["request_id"])
    s.start_executor()
    assert tied.fetch(checked["request_id"], LONG).json["output"]["stdout"] == "2\n"
    wait_for((s.data / "started").exists)
    assert worker.fetch(body["request_id"]).json["stage"] == "running"
    assert worker.cancel(body["request_id"], LONG).json["status"] == "failed"

    s.write_rules(RULES.replace("  worker:", "  renamed:"))
    s.wardens[0].signal(signal.SIGHUP)
    s.wardens[0].wait_for_log("reloaded the rules")
    assert worker.fetch(body["request_id"]).status == worker.submit(body).status == 403


def test_waiters_are_woken_by_another_warden_and_by_the_stop(s):
    worker, body = agent(s), asking()
    first = worker.submit(body)
    assert (first.status, first.json) == (202, s.result("worker", body["request_id"], final=False))
    second = start_monitored(s)
    listen = second.url.removeprefix("http://")
    with ExitStack() as exits:
        calls = fill_with_waiters(exits, worker, body, second)
        other, others_body = agent(s, name="other"), asking()
        other.listen = listen
        assert "Retry-After" not in other.submit(others_body, wait=1).headers
        approve(s, body)
        assert {answer_on(call)[2]["status"] for call in calls} == {"allowed"}

        calls = fill_with_waiters(exits, other, others_body, second)
        assert second.stop() == 0
        assert {answer_on(call)[0] for call in calls} == {202}


def test_a_waiter_that_hangs_up_gives_its_place_back(s):
    worker, body = agent(s), asking()
    worker.submit(body)
    with ExitStack() as exits:
        fill_with_waiters(exits, worker, body, s.wardens[0])
        assert s.approver.get("/v1/approvals").json["approvals"]
        assert s.approver.get(f"/v1/approvals/{row_id(s, body)}").json["needs"]
    s.wardens[0].monitor.wait_for_metrics({"warden_waiting_calls": 0})


def test_only_a_live_token_of_an_agent_is_admitted(s):
    other, expiring, body = agent(s, name="other"), agent(s, "--expires", "1s"), asking()
    assert other.submit(body).status == 202
    assert other.get("/v1/approvals").status == 401
    for client in (Agent(s), Agent(s, "warden_agent_00"), s.approver):
        assert client.submit(body).status == client.fetch(body["request_id"]).status == 401
    with ExitStack() as exits:
        calls = fill_with_waiters(exits, other, body, s.wardens[0])
        s.run("agent", "revoke", "other")
        approve(s, body)
        assert {answer_on(call)[0] for call in calls} == {401}
    wait_for(lambda: expiring.fetch("none").status == 401)


def test_an_agent_has_no_hold_on_the_requests_of_another(s):
    worker, other, body = agent(s), agent(s, name="other"), asking()
    worker.submit(body)
    assert other.fetch(body["request_id"]).status == 404
    other.cancel(body["request_id"])
    assert worker.fetch(body["request_id"]).json["status"] == "pending"
    assert worker.cancel(body["request_id"]).json["status"] == "cancelled"


def test_a_tied_token_asks_in_its_session_and_the_release_sees_it(s):
    tied, body = agent(s, "--session", "one"), asking()
    assert tied.submit(body).status == 202
    assert tied.submit(body | {"session_id": "one"}).json["request_id"] == body["request_id"]
    listed = json_lines(s.run("audit", "show", row_id(s, body), "--json").stdout)
    assert listed[0]["payload"]["source"]["session_id"] == "one"
    assert s.approver.get(f"/v1/approvals/{row_id(s, body)}").json["action"]["session"] == "one"
    approve(s, body)
    assert tied.fetch(body["request_id"], LONG).json["status"] == "allowed"

    refused = tied.submit(request("note", session_id="two")).json
    assert refused["status"] == "invalid" and 'the session "one"' in refused["reason"]
    assert tied.fetch(tied.submit("{").json["request_id"]).json["status"] == "invalid"
    assert s.run("agent", "token", "worker", "--session", "", check=False).returncode == 2


@pytest.mark.parametrize("session", [{}, {"session_id": "two"}])
def test_a_tied_token_cannot_read_repeat_or_cancel_outside_its_session(s, session):
    tied, untied = agent(s, "--session", "one"), agent(s)
    for body in (asking() | session, {"request_id": secrets.token_hex(8)} | session):
        before = untied.submit(body).json
        assert tied.fetch(body["request_id"], LONG).status == 404
        for reply in (tied.submit(body), tied.cancel(body["request_id"])):
            assert (reply.json["status"], reply.json["about"]) == ("invalid", body["request_id"])
        assert untied.fetch(body["request_id"]).json == before


def test_openapi_lists_the_routes_that_the_server_has():
    table = (ROOT / "warden/web/routes.c").read_text().replace("JOB_CLAIM_PATH", '"/v1/jobs/claim"')
    table = table.replace("OFFER_PATH", '"/v1/executors/offer"')
    served = set(re.findall(r'\{"(\w+)", +"(/v1/[^"]*|/healthz|/readyz)"', table))
    assert served == {
        (method.upper(), re.sub("{.*}", "*", path))
        for path, methods in OPENAPI["paths"].items()
        for method in methods
    }
