"""A running warden follows its rule files, never half way, and keeps every set that it went by."""

import json
import signal

import pytest

from harness import json_lines
from harness.programs import wait_for

RULES = """\
version: 1
include: more/
agents:
  one: {auth: topic, tools: [note]}
tools:
  note:
    parameters: {text: {type: string}}
rules:
  - {id: notes, tool: note, then: allow}
  - {id: trial, tool: note, when: {text: {is: tried}}, then: deny, alert: true, mode: watch}
  - id: twice
    tool: note
    when: {text: {is: again}}
    over: {calls: 1, within: 1h}
    then: ask
    mode: watch
  - {id: careful, tool: note, when: {text: {is: risky}}, then: ask}
  - {id: no-secrets, tool: note, when: {text: {is: secret}}, then: deny}
"""
CUT = RULES[: RULES.index("  - {id: no-secrets")]


def denying(word):
    rule = f"{{id: no-{word}, tool: note, when: {{text: {{is: {word}}}}}, then: deny}}"
    return f"version: 1\nrules:\n  - {rule}\n"


@pytest.fixture(scope="module")
def s(module_stack):
    stack = module_stack(RULES, wardens=0, executors=0)
    (stack.folder / "more").mkdir()
    (stack.folder / "more/a.yaml").write_text(denying("a"), encoding="utf-16")
    stack.start_warden({"reload_on_change": None})
    stack.token = stack.add_user("approver1")
    return stack


def events(s, request_id, kind):
    rows = s.sql(
        "SELECT e.payload FROM audit_events e JOIN requests r ON r.id = e.request "
        "WHERE r.request_id = %s AND e.kind = %s",
        request_id,
        kind,
    )
    return [json.loads(row["payload"]) for row in rows]


def decided(s, text):
    request_id = s.ask("one", "note", {"text": text})
    s.result("one", request_id, final=False)
    [event] = events(s, request_id, "request.received")
    return event | {"id": request_id}


def then_logs(s, phrase, action):
    [warden] = s.wardens
    before = warden.log().count(phrase)
    action()
    wait_for(lambda: warden.log().count(phrase) > before, phrase)


def test_a_watched_rule_is_recorded_and_does_nothing(s):
    event = decided(s, "tried")
    assert (event["verdict"], event["rule"]) == ("allow", "notes")
    assert event["watch"] == {"rules": ["trial"], "verdict": "deny", "rule": "trial"}
    assert "watch" not in decided(s, "other")
    first, second = decided(s, "again"), decided(s, "again")
    assert (first["verdict"], second["verdict"], "watch" in first) == ("allow", "allow", False)
    assert (second["watch"]["verdict"], second["rule_set"]) == ("ask", event["rule_set"])
    assert s.read("alerts") == []


def test_a_new_file_is_loaded_and_both_sets_can_be_read_back(s):
    before, waiting = decided(s, "b"), decided(s, "risky")
    then_logs(s, "reloaded", lambda: (s.folder / "more/b.yaml").write_text(denying("b")))
    after = decided(s, "b")
    assert (before["verdict"], after["verdict"]) == ("allow", "deny")
    assert decided(s, None)["rule_set"] == after["rule_set"]

    [prompt] = s.sql("SELECT id FROM requests WHERE request_id = %s", waiting["id"])
    s.run("approvals", "approve", prompt["id"], settings={"token": s.token})
    [second] = events(s, waiting["id"], "approval.rechecked")
    assert (waiting["rule_set"], second["rule_set"]) == (before["rule_set"], after["rule_set"])

    listed = json_lines(s.run("rules", "list", "--json").stdout)
    assert [(e["digest"], e["files"]) for e in listed] == [
        (after["rule_set"], 3),
        (before["rule_set"], 2),
    ]
    assert s.run("rules", "show", before["rule_set"][:12], "rules.yaml").stdout == RULES
    assert "no-b" in s.run("rules", "show", after["rule_set"]).stdout
    assert "no file" in s.run("rules", "show", before["rule_set"], "b.yaml", check=False).stderr

    s.sql("UPDATE rule_files SET content = 'x' WHERE rule_set = %s", before["rule_set"])
    forged = s.run("rules", "show", before["rule_set"], check=False)
    assert (forged.returncode, forged.stdout) == (1, "")
    assert "were changed" in forged.stderr


def test_a_file_that_is_still_open_waits_even_after_sighup(s):
    with s.rules.open("w") as file:
        file.write(CUT)
        file.flush()
        then_logs(s, "is closed", lambda: s.wardens[0].signal(signal.SIGHUP))
        assert decided(s, "secret")["verdict"] == "deny"
        file.write(RULES[len(CUT) :].replace("is: secret", "is: [secret, hidden]"))
        then_logs(s, "reloaded", file.close)
    assert [decided(s, text)["verdict"] for text in ("secret", "hidden")] == ["deny", "deny"]


def test_a_deleted_last_deny_stays_until_sighup(s):
    then_logs(s, "has lost its end, which was on line 18", lambda: s.rules.write_text(CUT))
    assert decided(s, "secret")["verdict"] == "deny"
    then_logs(s, "reloaded", lambda: s.wardens[0].signal(signal.SIGHUP))
    assert decided(s, "secret")["verdict"] == "allow"


def test_an_agent_may_be_loaded_before_its_topics_exist(s):
    more = "version: 1\nagents:\n  two: {auth: topic, tools: [note]}\n"
    then_logs(s, "reloaded", lambda: (s.folder / "more/two.yaml").write_text(more))
    assert decided(s, "still served")["verdict"] == "allow"
    s.run("topics", "--create")
    assert s.result("two", s.ask("two", "note", {"text": "x"}))["status"] == "allowed"
