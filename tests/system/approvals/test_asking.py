"""People are asked once for an action, and not at all where it would be in vain."""

import secrets

import pytest

from harness import schemas
from harness.programs import json_lines, wait_for

RULES = """
version: 1
agents:
  worker: {auth: topic, owner: Owner, tools: [mark, deploy, pay, launch, sleep]}
  other: {auth: topic, tools: [mark]}
tools:
  mark:
    parameters: {name: {type: string, pattern: '[0-9a-f]+'}}
    run: {kind: code, language: shell, source: 'echo ran >>/data/${name}'}
    sandbox: {mounts: [{host: data, at: /data, write: true}]}
  sleep:
    parameters: {name: {type: string, pattern: '[0-9a-f]+'}}
    run: {kind: code, language: shell, source: 'touch /data/${name}; sleep 600'}
    sandbox: {time: 10m, mounts: [{host: data, at: /data, write: true}]}
  deploy: {parameters: {name: {type: string}}}
  pay: {parameters: {name: {type: string}}}
  launch: {parameters: {name: {type: string}}}
rules:
  - {id: marks, tool: mark, then: ask}
  - {id: sleeps, tool: sleep, then: allow}
  - {id: deploys, tool: deploy, then: ask, approval: {exclude_owner: true}}
  - {id: payments, tool: pay, then: ask, approval: {group: finance, count: 2}}
  - {id: launches, tool: launch, then: ask, approval: {group: launch, exclude_owner: true}}
"""


@pytest.fixture(scope="module")
def s(module_stack):
    stack = module_stack(RULES, wardens=2)
    groups = {"owner": ["launch"], "first": ["finance"], "second": ["finance"]}
    stack.tokens = {name: stack.add_user(name, groups=groups[name]) for name in groups}
    return stack


@pytest.fixture
def name():
    return secrets.token_hex(8)


def ask(s, tool, name, agent="worker", **fields):
    """The request's own id, its first result and the id that approvers know it by."""
    request_id = s.ask(agent, tool, {"name": name}, **fields)
    first = s.result(agent, request_id, final=False)
    [row] = s.sql("SELECT id FROM requests WHERE request_id = %s", request_id)
    return request_id, first["status"], row["id"]


def decide(s, account, verb, row_id, *flags):
    settings = {"token": s.tokens[account]}
    return s.run("approvals", verb, row_id, *flags, settings=settings, check=False)


def waiting(s, name):
    listed = s.run("approvals", "list", "--json", settings={"token": s.tokens["first"]})
    return [r for r in json_lines(listed.stdout) if r["parameters"]["name"] == name]


def cancel(s, request_id, agent="worker"):
    message = {"request_id": request_id, "cancel": True}
    schemas.validator("request").validate(message)
    s.publish(f"requests.{agent}", message)


def test_asking_again_takes_the_place_and_one_approval_is_one_run(s, name):
    older, _, older_row = ask(s, "mark", name)
    [before] = waiting(s, name)
    newer, status, _ = ask(s, "mark", name)
    assert (s.result("worker", older)["status"], status) == ("cancelled", "pending")
    [after] = waiting(s, name)
    assert (after["request_id"], after["expires_at"]) == (newer, before["expires_at"])

    assert decide(s, "first", "approve", older_row).returncode == 0  # the page that was open
    assert s.result("worker", newer)["status"] == "succeeded"
    assert (s.data / name).read_text() == "ran\n"
    assert ask(s, "mark", name)[1] == "pending"


def test_a_flood_of_one_action_on_two_wardens_is_one_prompt(s, name):
    ids = [f"{name}-{i}" for i in range(60)]
    for i, request_id in enumerate(ids):
        request = {"request_id": request_id, "tool_name": "mark", "parameters": {"name": name}}
        s.publish("requests.worker", request, key=str(i))
    for request_id in ids:
        s.result("worker", request_id, final=False)
    [last] = waiting(s, name)
    for request_id in set(ids) - {last["request_id"]}:
        assert s.result("worker", request_id)["status"] == "cancelled"
    s.run("audit", "verify")


def test_other_agents_and_sessions_have_prompts_of_their_own(s, name):
    ask(s, "mark", name)
    ask(s, "mark", name, session_id="another")
    ask(s, "mark", name, agent="other")
    assert len(waiting(s, name)) == 3


def test_approvals_so_far_pass_to_the_newer_request(s, name):
    assert decide(s, "first", "approve", ask(s, "pay", name)[2]).returncode == 0
    newer, _, row = ask(s, "pay", name)
    assert decide(s, "first", "approve", row).returncode != 0
    assert decide(s, "second", "approve", row).returncode == 0
    assert s.result("worker", newer)["decided_by"] == ["first", "second"]


def test_a_fresh_rejection_is_given_again(s, name):
    first, _, row = ask(s, "deploy", name)
    decide(s, "first", "deny", row, "--note", "Not on a Friday.")
    rejection = s.result("worker", first)
    again, _, _ = ask(s, "deploy", name)
    assert s.result("worker", again) == rejection | {"request_id": again}
    assert ask(s, "deploy", name + "0")[1] == "pending"

    s.sql("UPDATE requests SET changed_at = now() - interval '6 min' WHERE id = %s", row)
    assert ask(s, "deploy", name)[1] == "pending"


def test_the_owner_may_deny_but_not_approve(s, name):
    request_id, _, row = ask(s, "deploy", name)
    assert "You own this agent" in decide(s, "owner", "approve", row).stderr
    assert decide(s, "first", "approve", row).returncode == 0
    assert s.result("worker", request_id)["decided_by"] == ["first"]
    assert decide(s, "owner", "deny", ask(s, "deploy", name)[2]).returncode == 0
    assert decide(s, "owner", "approve", ask(s, "mark", name)[2]).returncode == 0


def test_excluding_an_owner_that_is_not_named_is_refused(warden, tmp_path):
    (tmp_path / "rules.yaml").write_text(RULES.replace("owner: Owner, ", ""))
    refused = warden("check", "--rules", tmp_path / "rules.yaml", "--agent", "worker")
    assert refused.returncode == 2
    assert 'the agent "worker" has no owner' in refused.stderr


def test_the_agent_is_told_at_once_if_nobody_could_approve(s, name):
    s.add_user("reader", role="auditor", groups=["launch"])
    s.add_user("launcher", groups=["launch"])
    s.run("user", "disable", "launcher")
    request_id, status, _ = ask(s, "launch", name)
    assert status == "denied"
    assert "Nobody could approve" in s.result("worker", request_id)["reason"]
    s.run("user", "enable", "launcher")
    assert ask(s, "launch", name)[1] == "pending"


def test_an_agent_cancels_its_own_request_only(s, name):
    request_id, _, row = ask(s, "mark", name)
    cancel(s, request_id, agent="other")
    s.result("other", request_id)
    assert len(waiting(s, name)) == 1
    cancel(s, request_id)
    assert s.result("worker", request_id)["status"] == "cancelled"
    assert decide(s, "first", "approve", row).returncode != 0


def test_cancelling_kills_a_running_job(s, name):
    request_id = s.ask("worker", "sleep", {"name": name})
    wait_for((s.data / name).exists, "the job to start")
    cancel(s, request_id)
    result = s.result("worker", request_id)
    assert result["status"] == "failed"
    assert "withdrew" in result["reason"]


def test_a_cancellation_that_comes_first_keeps_the_request_from_running(s, name):
    cancel(s, name)
    assert s.result("worker", name)["status"] == "cancelled"
    s.ask("worker", "sleep", {"name": name}, request_id=name)
    [refusal] = wait_for(lambda: [r for r in s.read("results.worker") if r.get("about") == name])
    assert refusal["status"] == "invalid"


BACKLOG_RULES = """
version: 1
agents: {worker: {auth: topic, tools: [pay]}}
tools: {pay: {parameters: {n: {type: integer}}}}
rules: [{id: payments, tool: pay, then: ask}]
"""


def test_a_backlog_that_asks_alike_in_every_partition_prompts_once_for_each_action(stack):
    """Several threads store it, and meet the same actions in opposite orders."""
    s = stack(BACKLOG_RULES, wardens=0, executors=0)
    s.run("topics", "--create", "--partitions", 2)
    s.run("migrate")
    s.add_user("approver1")
    actions = list(range(300))
    for partition, order in enumerate([actions, actions[::-1]]):
        asks = [
            {"request_id": f"{partition}-{n}", "tool_name": "pay", "parameters": {"n": n}}
            for n in order
        ]
        s.publish("requests.worker", *asks, partition=partition)
    warden = s.start_warden()

    def cancelled():
        return {r["request_id"] for r in s.read("results.worker") if r["status"] == "cancelled"}

    wait_for(lambda: len(cancelled()) == len(actions), "one of each pair to give way")
    assert sorted(int(name.split("-")[1]) for name in cancelled()) == actions
    assert len(s.sql("SELECT id FROM requests WHERE status = 'pending'")) == len(actions)
    assert "deadlock" not in warden.log() and "duplicate key" not in warden.log()
    s.run("audit", "verify")
