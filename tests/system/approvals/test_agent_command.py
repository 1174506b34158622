"""`warden agent`: freezing and tokens."""

import hashlib

import pytest

from harness import json_lines
from harness.work import RULES, Work, events


@pytest.fixture(scope="module")
def s(module_stack):
    stack = module_stack(RULES)
    stack.add_user("approver1")
    return stack


def frozen(s):
    return [a["name"] for a in json_lines(s.run("agent", "list", "--json").stdout) if a["frozen"]]


def test_a_freeze_stops_waiting_queued_and_running_work(s):
    waiting, queued, running = Work(s, "gated"), Work(s, "far"), Work(s, held=True).started()
    bystander = Work(s, held=True, agent="other").started()
    queued.message()

    assert "stopped 3 open requests" in s.run("agent", "freeze", "worker").stdout
    assert frozen(s) == ["worker"]
    assert waiting.status() == queued.status() == "cancelled"
    assert (running.status(), "frozen" in running.result()["reason"]) == ("failed", True)
    assert Work(s).status() == "denied"
    assert bystander.release().status() == "succeeded"

    s.run("agent", "unfreeze", "worker")
    assert frozen(s) == []
    s.start_executor(pools=["far"]).wait_for_log("not ours to run")
    assert Work(s, "far").status() == "succeeded"
    assert waiting.starts() == queued.starts() == 0
    for kind in ("agent.frozen", "agent.unfrozen"):
        assert [event["actor"][:6] for event in events(s, kind)] == ["shell:"]


def test_tokens_are_issued_and_revoked(s):
    def stored():
        return {row["digest"] for row in s.sql("SELECT digest FROM tokens WHERE kind = 'agent'")}

    tokens = [s.agent_token(name) for name in ("other", "worker", "worker")]
    digests = [hashlib.sha256(token.encode()).hexdigest() for token in tokens]
    assert stored() == set(digests)
    assert "revoked 2 tokens" in s.run("agent", "revoke", "worker").stdout
    assert stored() == {digests[0]}
    trail = s.run("audit", "list", "--kind", "agent", "--json").stdout
    assert trail.count("agent.token_issued") == 3 and "agent.tokens_revoked" in trail
    assert not any(token in trail for token in tokens)


@pytest.mark.parametrize("command", ["token", "freeze"])
def test_a_mistyped_name_is_refused(s, command):
    done = s.run("agent", command, "wroker", check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert 'did you mean "worker"' in done.stderr


def test_an_agent_that_left_the_rules_can_be_cleared_up(s):
    s.run("agent", "freeze", "former", settings={"rules": None})
    assert frozen(s) == ["former"]
    s.run("agent", "revoke", "former")
    s.run("agent", "unfreeze", "former")
    assert frozen(s) == []


def test_broken_rules_do_not_keep_an_agent_from_being_frozen(s, tmp_path):
    (tmp_path / "rules.yaml").write_text("version: 1\nagents: [")
    broken = {"rules": tmp_path / "rules.yaml"}
    assert "the rules do not load" in s.run("agent", "freeze", "other", settings=broken).stderr
    assert frozen(s) == ["other"]
    assert s.run("agent", "token", "other", settings=broken, check=False).returncode == 1
    s.run("agent", "unfreeze", "other", settings=broken)
