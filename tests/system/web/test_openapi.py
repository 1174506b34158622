"""Every operation of schema/openapi.yaml answers as it says. Agent checks each status and body."""

import re

import pytest

from harness import wait_for
from harness.agents import OPENAPI, Agent, request
from harness.mcp_clients import RULES

OPERATIONS = [
    (method.upper(), path, operation)
    for path, methods in OPENAPI["paths"].items()
    for method, operation in methods.items()
]


def caller_of(operation):
    return next(iter(operation.get("security", [{None: []}])[0]))


def target(path):
    return re.sub("{.*}", "nothing", path)


WITH_TOKEN = [each for each in OPERATIONS if caller_of(each[2]) in ("agent", "account", "start")]


@pytest.fixture(scope="module")
def s(module_stack):
    s = module_stack(RULES, executors=0)
    s.callers = {
        "agent": Agent(s, s.agent_token("worker")),
        "account": Agent(s, s.add_user("admin1", "admin")),
        "start": Agent(s, s.run("agent", "token", "worker", "--start").stdout.strip()),
    }
    return s


def test_each_route_takes_only_its_kind_of_token(s):
    for method, path, operation in WITH_TOKEN:
        for kind, caller in [*s.callers.items(), (None, Agent(s))]:
            if kind != caller_of(operation):
                assert caller.send(method, target(path)).status == 401, (path, kind)


def test_a_body_that_is_too_large_is_refused_as_described(s):
    for method, path, _ in OPERATIONS:
        if method == "POST":
            reply = Agent(s).send(method, target(path), headers={"Content-Length": "9999999"})
            assert reply.status == 413, path


def test_an_approvers_day(s):
    agent, admin = s.callers["agent"], s.callers["account"]
    auditor = Agent(s, s.add_user("auditor1", "auditor"))
    for verb in ("approve", "deny"):
        assert agent.submit(request("refund", {"order": verb}, justification="Due.")).status == 202
        [waiting] = admin.get("/v1/approvals").json["approvals"]
        path = f"/v1/approvals/{waiting['id']}"
        steps = [
            (admin, "GET", "/v1/approvals?limit=0", None, 400),
            (admin, "GET", path, None, 200),
            (admin, "GET", "/v1/approvals/nothing", None, 404),
            (admin, "POST", f"/v1/approvals/nothing/{verb}", None, 404),
            (admin, "POST", f"{path}/{verb}", '{"digets": "x"}', 400),
            (auditor, "POST", f"{path}/{verb}", None, 403),
            (admin, "POST", f"{path}/{verb}", '{"note": "Seen."}', 200),
            (admin, "POST", f"{path}/{verb}", None, 409),
            (admin, "GET", path, None, 200),
            (admin, "GET", "/v1/agents", None, 200),
        ]
        for change in ("freeze", "unfreeze"):
            steps += [
                (auditor, "POST", f"/v1/agents/other/{change}", None, 403),
                (admin, "POST", f"/v1/agents/nobody/{change}", None, 404),
                (admin, "POST", f"/v1/agents/other/{change}", None, 200),
            ]
        for caller, method, where, body, status in steps:
            assert caller.send(method, where, body).status == status, (method, where)


def test_without_its_tables_each_route_says_that_it_cannot_answer(s):
    s.sql("ALTER TABLE tokens RENAME TO tokens_away")
    try:
        for method, path, operation in WITH_TOKEN:
            assert s.callers[caller_of(operation)].send(method, target(path)).status == 503, path
    finally:
        s.sql("ALTER TABLE tokens_away RENAME TO tokens")
    wait_for(lambda: s.callers["agent"].get("/v1/tools").status == 200)
