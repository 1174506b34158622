"""What a rule's `approval` demands is enforced, and a decision is final."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import json_lines
from harness.web import Client, ask, asking_rules, signed_in

GROUPS = {"plain": [], "sre1": ["sre"], "sre2": ["sre"], "finance1": ["finance"], "all": ["*"]}


@pytest.fixture(scope="module")
def s(module_stack):
    return module_stack(asking_rules(), executors=0)


@pytest.fixture(scope="module")
def tokens(s):
    return {name: s.add_user(name, groups=groups) for name, groups in GROUPS.items()}


def refused(done, why):
    return done.returncode == 1 and why in done.stderr


@pytest.mark.parametrize("member", ["sre1", "all"])
def test_only_the_group_decides(s, tokens, member):
    asked = ask(s, "sre")
    for outsider in ("plain", "finance1"):
        for verb in ("approve", "deny"):
            assert refused(asked.decide(verb, tokens[outsider]), "no request")
    assert asked.status() == "pending"
    assert asked.decide("approve", tokens[member]).returncode == 0
    assert (asked.result()["status"], asked.result()["decided_by"]) == ("allowed", [member])


def test_count_takes_different_people(s, tokens):
    asked = ask(s, "two")
    assert asked.decide("approve", tokens["all"]).returncode == 0
    second_token = s.run("user", "token", "all").stdout.strip()
    assert refused(asked.decide("approve", second_token), "somebody else")
    assert asked.decide_on_page("approve", signed_in(s, "all")).status == 303  # shows the first one
    assert asked.status() == "pending"
    assert asked.decide("approve", tokens["plain"]).returncode == 0
    assert sorted(asked.result()["decided_by"]) == ["all", "plain"]


def test_disabling_an_account_takes_its_approval_back(s, tokens):
    asked = ask(s, "two")
    assert asked.decide("approve", s.add_user("leaver")).returncode == 0
    s.run("user", "disable", "leaver")
    assert asked.decide("approve", tokens["sre1"]).returncode == 0
    assert asked.status() == "pending"
    assert asked.decide("approve", tokens["sre2"]).returncode == 0
    assert sorted(asked.result()["decided_by"]) == ["sre1", "sre2"]


def test_web_only(s, tokens):
    asked = ask(s, "web_only")
    assert refused(asked.decide("approve", tokens["all"]), "only on the web page")
    assert asked.status() == "pending"
    assert asked.decide_on_page("approve", signed_in(s, "all")).status == 303
    assert asked.result()["status"] == "allowed"


def test_every_rule_that_asks_needs_its_approval(s, tokens):
    asked = ask(s, "sre_and_finance")
    asked.decide("approve", tokens["sre1"])
    asked.decide("approve", tokens["sre2"])
    needs = Client(s, tokens["finance1"]).get(f"/v1/approvals/{asked.id}").json["needs"]
    assert {need["group"]: need["missing"] for need in needs} == {"sre": 0, "finance": 1}
    assert asked.status() == "pending"
    assert asked.decide("approve", tokens["finance1"]).returncode == 0
    assert asked.result()["status"] == "allowed"


def test_one_denial_ends_it(s, tokens):
    asked = ask(s, "two")
    assert asked.decide("approve", tokens["sre1"]).returncode == 0
    assert asked.decide("deny", tokens["sre2"], "--note", "Use the runbook.").returncode == 0
    result = asked.result()
    assert (result["status"], result["decided_by"]) == ("rejected", ["sre2"])
    assert "Use the runbook." in result["reason"]


@pytest.mark.parametrize(("verb", "status"), [("approve", "allowed"), ("deny", "rejected")])
def test_decided_stays_decided(s, tokens, verb, status):
    asked = ask(s, "anyone")
    assert asked.decide(verb, tokens["sre1"]).returncode == 0
    for again in ("approve", "deny"):
        assert refused(asked.decide(again, tokens["sre2"]), "no longer waits")
    assert asked.status() == asked.result()["status"] == status


def test_decisions_at_the_same_moment_give_one_outcome(s, tokens):
    asked = ask(s, "anyone")
    ballots = [(token, verb) for token in tokens.values() for verb in ("approve", "deny")] * 2

    def cast(ballot):
        return Client(s, ballot[0]).send("POST", f"/v1/approvals/{asked.id}/{ballot[1]}")

    with ThreadPoolExecutor(len(ballots)) as pool:
        replies = sorted(pool.map(cast, ballots), key=lambda reply: reply.status)
    assert [reply.status for reply in replies] == [200] + [409] * (len(ballots) - 1)
    assert asked.result()["status"] == replies[0].json["status"]


def test_a_request_that_nobody_answers_expires(s, tokens):
    asked = ask(s, "hurried")
    assert asked.result()["status"] == "expired"
    assert refused(asked.decide("approve", tokens["all"]), "expired")


@pytest.mark.parametrize(
    ("change", "status"),
    [
        (lambda rules: rules["tools"]["anyone"].update(description="Reworded."), "queued"),
        (lambda rules: rules["tools"]["shell"]["sandbox"].update(time="21s"), "denied"),
        (
            lambda rules: rules["rules"].append({"id": "no", "tool": "shell", "then": "deny"}),
            "denied",
        ),
        (lambda rules: rules["agents"]["worker"]["tools"].remove("shell"), "denied"),
        (lambda rules: shell_rule(rules).update(approval={"count": 2}), "pending"),
        (lambda rules: shell_rule(rules).update(approval={"group": "finance"}), "pending"),
    ],
    ids=["unrelated", "digest", "deny", "tool taken away", "count", "group"],
)
def test_the_rules_are_asked_again_on_release(s, tokens, change, status):
    asked = ask(s, "shell", {"script": "true"})
    rules = asking_rules()
    change(rules)
    s.reload_rules(rules)
    try:
        done = asked.decide("approve", tokens["sre1"])
        assert (asked.status(), done.returncode) == (status, 1 if status == "denied" else 0)
        if status == "denied":
            result = asked.result()
            assert result["status"] == "denied"
            assert result["retryable"] == ("The tool changed" in result["reason"])
        if status == "pending":
            assert asked.decide("approve", tokens["finance1"]).returncode == 0
            assert asked.status() == "queued"
    finally:
        s.reload_rules(asking_rules())


def shell_rule(rules):
    return next(rule for rule in rules["rules"] if rule["tool"] == "shell")


def test_waiting_requests_approvals_and_sessions_survive_a_crash(stack):
    s = stack(asking_rules(), executors=0)
    token = s.add_user("approver1")
    s.add_user("approver2")
    browser = signed_in(s, "approver2")
    asked = ask(s, "two")
    assert asked.decide("approve", token).returncode == 0

    s.wardens[0].kill()
    s.start_warden()
    listed = json_lines(s.run("approvals", "list", "--json", settings={"token": token}).stdout)
    assert [item["id"] for item in listed] == [asked.id]
    assert asked.decide_on_page("approve", browser).status == 303
    assert sorted(asked.result()["decided_by"]) == ["approver1", "approver2"]
