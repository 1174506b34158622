"""While a changed rule file may be incomplete, the stricter verdict of both sets holds."""

import json
import secrets
import signal

import pytest

from harness.programs import wait_for
from harness.web import Client, ask, signed_in

RULES = """\
version: 1
agents:
  worker: {auth: topic, tools: [note, echo, python, slow, spare]}
  other: {auth: topic, tools: [note]}
tools:
  note:
    parameters: {text: {type: string}, pin: {type: string, optional: true}}
  echo:
    parameters: {text: {type: string}}
    run: {kind: command, command: [echo, '${text}']}
  python:
    parameters: {code: {type: string}}
    run: {kind: code, language: python, source: '${code}'}
  slow:
    parameters: {text: {type: string}}
    preview: {tool: echo}
  spare: {parameters: {text: {type: string}}}
rules:
  - {id: usual, tool: [echo, python], then: allow}
  - {id: notes, tool: note, when: {text: {matches: 'ok.*'}}, then: allow}
  - {id: slow, tool: slow, then: ask}
  - {id: careful, tool: note, when: {text: {matches: 'risky.*'}}, then: ask}
  - {id: spare, tool: spare, then: allow}
  - {id: last, tool: note, when: {text: {is: last}}, then: allow}
"""
CUT = RULES[: RULES.index("  - {id: last")]
NOTICE = "the stricter verdict of the old and the new rules holds"


def then_all_log(s, phrase, action):
    before = [warden.log().count(phrase) for warden in s.wardens]
    action()
    for warden, count in zip(s.wardens, before, strict=True):
        wait_for(lambda w=warden, n=count: w.log().count(phrase) > n, phrase)


def confirm(s, text):
    s.rules.write_text(text)
    then_all_log(s, "reloaded", lambda: [warden.signal(signal.SIGHUP) for warden in s.wardens])


def cut(s, *, adding=(), replacing=(), text=CUT):
    """Drops the last rule, and changes more above it."""
    text = text.replace("rules:\n", "rules:\n" + "".join(f"  - {rule}\n" for rule in adding))
    for old, new in replacing:
        assert old in text
        text = text.replace(old, new)
    then_all_log(s, NOTICE, lambda: s.rules.write_text(text))


@pytest.fixture(scope="module")
def wardens(module_stack):
    s = module_stack(RULES, {"reload_on_change": None}, wardens=2)
    s.token = s.add_user("approver1")
    s.sre = s.add_user("sre1", groups=["sre"])
    return s


@pytest.fixture
def s(wardens):
    confirm(wardens, RULES)
    return wardens


def answer(s, tool, text, agent="worker", final=False, **more):
    parameters = {"code" if tool == "python" else "text": text} | more
    return s.result(agent, s.ask(agent, tool, parameters), final=final)


def status(*args, **more):
    return answer(*args, **more)["status"]


def unique(start):
    return {"text": start + secrets.token_hex(4)}


def test_a_deleted_last_allow_ends_at_once_with_an_alert_and_a_notice(s):
    browser = signed_in(s, "approver1")
    agent = Client(s, s.run("agent", "token", "worker").stdout.strip())

    def over_http(text):
        body = json.dumps({"tool_name": "note", "parameters": {"text": text}})
        return agent.send("POST", "/v1/requests", body, {"Content-Type": "application/json"}).json

    assert status(s, "note", "last") == over_http("last")["status"] == "allowed"
    assert NOTICE not in browser.get("/").text
    cut(s)
    assert status(s, "note", "last") == over_http("last")["status"] == "denied"
    assert status(s, "note", "ok") == over_http("ok")["status"] == "allowed"
    for page in ("/", "/agents"):
        assert NOTICE in browser.get(page).text and "SIGHUP" in browser.get(page).text
    assert NOTICE not in Client(s).get("/signin").text

    then_all_log(s, NOTICE, s.rules.touch)
    raised = s.sql("SELECT 1 FROM audit_events WHERE kind = 'alert.raised'")
    assert len(raised) == len(s.wardens)
    alert = wait_for(lambda: s.read("alerts"), "the alert")[0]
    assert (alert["kind"], "has lost its end" in alert["reason"]) == ("reload", True)

    then_all_log(s, "reloaded", lambda: s.rules.write_text(RULES))
    assert status(s, "note", "last") == "allowed"
    assert NOTICE not in browser.get("/").text


def test_nothing_is_loosened_before_sighup(s):
    looser = [
        ("'risky.*'}}, then: ask", "'risky.*'}}, then: allow"),
        ("'ok.*'", "'(ok|new).*'"),
        ("tools: [note]", "tools: [note, spare]"),
    ]
    cut(s, replacing=looser)

    def statuses():
        return [
            status(s, "note", "risky"),
            status(s, "note", "new"),
            status(s, "spare", "", "other"),
        ]

    assert statuses() == ["pending", "denied", "denied"]
    confirm(s, s.rules.read_text())
    assert statuses() == ["allowed"] * 3
    assert NOTICE not in signed_in(s, "approver1").get("/").text


def test_the_only_rule_of_a_file_may_be_deleted(s):
    cut(s, text=RULES[: RULES.index("  - {id: usual")])
    assert status(s, "note", "ok") == "denied"


def test_deleted_agents_and_tools_and_changed_actions_are_refused(s):
    gone = ["  other: {auth: topic, tools: [note]}\n", ", spare"]
    gone += [line + "\n" for line in CUT.splitlines() if "spare:" in line or "id: spare" in line]
    cut(s, replacing=[(text, "") for text in reversed(gone)] + [("[echo, '$", "[echo, -n, '$")])
    assert "no longer in the rules" in answer(s, "note", "ok", "other")["reason"]
    assert status(s, "spare", "x") == "invalid"
    changed = answer(s, "echo", "x")
    assert (changed["status"], changed["retryable"]) == ("denied", True)
    assert status(s, "python", "pass", final=True) == "succeeded"


def test_a_key_counts_only_if_both_sets_have_it(s):
    def rules(text, *names):
        keys = ", ".join(s.key(name)[1] for name in names)
        return text.replace("other: {auth: topic,", f"other: {{key: [{keys}],")

    confirm(s, rules(RULES, "kept", "revoked"))
    cut(s, text=rules(CUT, "kept", "added"))
    for name in ("revoked", "added", "kept"):
        request = {"request_id": name, "tool_name": "note", "parameters": {"text": "ok"}}
        s.run("submit", "--agent", "other", "--key", s.key(name)[0], input=[request])
    assert s.result("other", "kept")["status"] == "allowed"
    wait_for(lambda: len({a["alert_id"] for a in s.read("alerts") if a["kind"] == "forgery"}) == 2)


def test_approval_needs_the_terms_of_both_sets(s):
    earlier, doomed = ask(s, "note", unique("risky")), ask(s, "note", unique("risky-doomed"))
    cut(
        s,
        adding=["{id: no, tool: note, when: {text: {matches: '.*doomed.*'}}, then: deny}"],
        replacing=[("'risky.*'}}, then: ask", "'risky.*'}}, then: ask, approval: {group: sre}")],
    )
    doomed.decide("approve", s.token)
    assert doomed.status() == "denied"
    earlier.decide("approve", s.token)
    assert earlier.status() == "pending"
    earlier.decide("approve", s.sre)
    assert earlier.status() == "allowed"

    later = ask(s, "note", unique("risky"))
    [row] = s.sql("SELECT needs FROM requests WHERE id = %s", later.id)
    assert sorted(need.get("group", "") for need in json.loads(row["needs"])) == ["", "sre"]


def test_a_check_of_the_code_and_a_preview_obey_the_new_set(s):
    def side_jobs(asked):
        return len(s.sql("SELECT 1 FROM requests WHERE parent = %s", asked.id))

    no_os = "{id: no-os, tool: python, when: {code: {imports: os}}, then: deny}"
    cut(s, adding=[no_os, "{id: hush, tool: echo, when: {text: {is: hush}}, then: deny}"])
    assert answer(s, "python", "import os", final=True)["rule"] == "no-os"
    assert status(s, "python", "import sys", final=True) == "succeeded"
    assert [side_jobs(ask(s, "slow", {"text": text})) for text in ("hush", "loud")] == [0, 1]


def test_the_limits_and_marks_of_both_sets_count(s):
    def limit(name, text, calls):
        rest = f"over: {{calls: {calls}, within: 1h}}, then: deny"
        return f"{{id: {name}, tool: note, when: {{text: {{is: {text}}}}}, {rest}}}"

    both = limit("both", "ok-both", 2)
    confirm(s, RULES.replace("rules:\n", f"rules:\n  - {both}\n  - {limit('old', 'ok-old', 1)}\n"))
    marking = "{id: marking, tool: note, when: {text: {is: ok-mark}}, then: allow, marks: seen}"
    marked = "{id: marked, tool: spare, marked: seen, then: deny}"
    cut(s, adding=[both, limit("new", "ok-new", 1), marking, marked])
    for text, calls in [("ok-both", 2), ("ok-old", 1), ("ok-new", 1)]:
        assert [status(s, "note", text) for _ in range(calls + 1)] == ["allowed"] * calls + [
            "denied"
        ]
    steps = [("spare", "x"), ("note", "ok-mark"), ("spare", "x")]
    assert [status(s, *step) for step in steps] == ["allowed", "allowed", "denied"]


def test_what_only_the_new_set_calls_sensitive_is_masked(s):
    cut(s, replacing=[("optional: true", "optional: true, sensitive: true")])
    result = answer(s, "note", "ok-shown", pin="not-a-real-pin")
    shown = s.run("audit", "show", result["request_id"]).stdout
    assert "ok-shown" in shown and "not-a-real-pin" not in shown
