"""`sensitive: true`: who sees the value, and everywhere that it must not show."""

import base64
import hashlib
import json

import pytest
import yaml

from harness import json_lines, wait_for
from harness.agents import Agent
from harness.mcp_clients import OverHttp
from harness.slack import link_member, wait_until_sent
from harness.web import ask, signed_in
from harness.work import PlayedExecutor

RULES = r"""
version: 1
agents:
  worker: {auth: topic, owner: owner1, tools: [login, pay, call, vault, look, dump]}
tools:
  login:
    parameters: {user: {type: string}, password: {type: string, sensitive: true}}
    run: {kind: command, command: [echo, '${user}', 'pass=${password}']}
  pay:
    parameters:
      cents: {type: integer}
      cards:
        type: list
        items:
          type: object
          fields: {label: {type: string}, number: {type: integer, sensitive: true}}
  call:
    parameters: {code: {type: string, sensitive: true}}
    run: {kind: http, method: GET, url: 'https://api.example.org/v1/${code}'}
  vault:
    parameters: {command: {type: command, sensitive: true}}
  look:
    parameters: {place: {type: string}}
  dump:
    parameters: {password: {type: string, sensitive: true}}
    run: {kind: command, command: [printf, '\351%s', '${password}']}
rules:
  - id: logins
    tool: [login, call]
    then: ask
    alert: true
    approval: {group: sre, exclude_owner: true, grant: {for: 1h}}
  - {id: payments, tool: [pay, dump], then: allow}
"""
# Every secret has one of these, which no encoding changes.
MARKS = ["hunter", "4111222233334444"]
PASSWORD = 'é "hunter2"/\\ 1'


def leaks(text):
    return [mark for mark in MARKS if mark in text.lower()]


@pytest.fixture(scope="module")
def s(module_stack, slack):
    """Every kind of request has been made, and `waiting` still waits."""
    s = module_stack(RULES, slack.bot_settings(messages_per_minute=100))
    s.tokens = {
        "sre1": link_member(s, "sre1", "U0SRE", groups=["sre"]),
        "owner1": s.add_user("owner1", groups=["sre"]),
        "admin1": s.add_user("admin1", role="admin"),
        "auditor1": s.add_user("auditor1", role="auditor", groups=["*"]),
    }
    claims = {"session_id": "night", "justification": f"it is {PASSWORD.upper()}, I think"}
    s.ran = ask(s, "login", {"user": "root", "password": PASSWORD}, **claims)
    s.ran.decide_on_page("grant", signed_in(s, "sre1"), **{"for": 900_000})
    s.ran.result()
    s.waiting = ask(s, "call", {"code": "my hunter2 é"}, session_id="night")
    cards = [{"label": "gold", "number": int(MARKS[1])}]
    s.paid = s.ask("worker", "pay", json.dumps({"cents": 12, "cards": json.dumps(cards)}))
    others = [
        s.ask("worker", "login", {"user": "root", "password": PASSWORD}, **claims),  # granted
        s.ask("worker", "login", {"user": "root", "passwrd": "hunter3"}),
        s.ask("worker", "login", {"user": "root"}, password="hunter4"),
        s.ask("worker", "logn", {"password": "hunter5"}),
        s.ask("worker", "pay", {"cents": 1, "cards": f"[{{number: {MARKS[1]}}}"}),
        s.ask("worker", "vault", {"command": "unlock -p 'hunter' now"}),
        s.ask("worker", "login", {"user": "x", "password": "hunter6"}, request_id=s.paid),
    ]
    cut = b'{"tool_name": "login", "parameters": {"user": "root", "password": "hunter7'
    s.publish("requests.worker", cut, cut + b"\xff", cut + b" " * 300_000)
    s.publish("requests", cut + b'"}}')  # a forgery
    done = "SELECT count(*) FROM audit_events WHERE status !~ '^(pending)?$' OR kind ~ 'forged'"
    wait_for(lambda: s.sql(done)[0]["count"] == 2 + len(others) + 4, "all results")
    wait_until_sent(s)
    return s


def test_nothing_that_everybody_sees_has_the_value(s, slack):
    behind = "SELECT max(id) > (SELECT sent FROM audit_topic) AS behind FROM audit_events"
    wait_for(lambda: not s.sql(behind)[0]["behind"] and len(s.read("alerts")) == 4, "the topics")
    draft = yaml.safe_load(RULES) | {"rules": [{"id": "none", "tool": "vault", "then": "ask"}]}
    unmarked = yaml.safe_dump(draft).replace("sensitive: true", "sensitive: false")
    (s.folder / "draft.yaml").write_text(unmarked)
    replay = ["rules", "replay", s.folder / "draft.yaml"]
    approver = signed_in(s, "sre1")
    shown = {
        "list": s.run("audit", "list", "--limit=0").stdout,
        "json": s.run("audit", "list", "--limit=0", "--json").stdout,
        "csv": s.run("audit", "list", "--limit=0", "--format=csv").stdout,
        "show": s.run("audit", "show", s.ran.id).stdout,
        "grants": s.run("grants", "list", "--json").stdout,
        "replay": s.run(*replay, check=False).stdout,
        "replay as JSON": s.run(*replay, "--json", check=False).stdout,
        "topic": str(s.read("audit")),
        "alerts": str(s.read("alerts")),
        "slack": str(slack.calls),
        "view": str(s.sql("TABLE audit_log")),
        **{p: approver.get(p).text for p in ("/", "/grants", f"/audit/{s.ran.id}")},
        "/audit": signed_in(s, "auditor1").get("/audit").text,
    }
    assert [place for place, text in shown.items() if "[masked]" not in text] == []
    shown["suggest"] = s.run("rules", "suggest", "--min=1").stdout
    shown["logs"] = s.wardens[0].log() + s.executors[0].log()
    shown["requests"] = str(s.sql("TABLE request_log"))
    assert [place for place, text in shown.items() if leaks(text)] == []
    digests = [s.ran.digest, s.waiting.digest]
    assert [place for place, text in shown.items() if any(d in text for d in digests)] == []
    assert s.run("audit", "list", "--json", "--text", "hunter").stdout == ""
    assert leaks(str(s.sql("SELECT payload FROM audit_events"))) == MARKS


def test_the_rest_stays_readable(s):
    story = json_lines(s.run("audit", "show", s.ran.id, "--json").stdout)
    action = story[0]["payload"]["action"]
    assert action["parameters"] == {"user": "root", "password": "[masked]"}
    assert action["run"]["steps"][0]["pipeline"][0]["words"] == ["echo", "root", "pass=[masked]"]
    assert story[-1]["payload"]["output"]["stdout"] == "root pass=[masked]\n"
    assert (story[-1]["status"], story[-1]["approvers"]) == ("succeeded", "sre1")
    decided = json_lines(s.run("audit", "show", s.paid, "--json").stdout)[0]["payload"]
    cards = [{"label": "gold", "number": "[masked]"}]
    assert decided["action"]["parameters"] == {"cents": 12, "cards": cards}


def test_the_agent_and_those_who_must_approve_see_it_whole(s):
    assert s.ran.result()["output"]["stdout"] == f"root pass={PASSWORD}\n"
    for name, token in s.tokens.items():
        api, browser = Agent(s, token), signed_in(s, name)
        for asked in (s.ran, s.waiting):
            texts = [api.get(f"/v1/approvals/{asked.id}").text, browser.get(asked.path).text]
            texts += [api.get("/v1/approvals").text] * (asked is s.waiting)
            for text in texts:
                assert (bool(leaks(text)), asked.digest in text) == (name == "sre1",) * 2, name
        earlier_steps = browser.get(s.waiting.path).text.partition("Earlier in this session")[2]
        assert "[masked]" in earlier_steps and not leaks(earlier_steps)


LOGIN = {"tool_name": "login", "parameters": {"user": "root", "password": "xyzzy"}}
MISTAKES = [  # what is sent, and what an auditor can still read
    (
        LOGIN | {"parameters": {"password": "xyzzy"}, "card": {"number": "hunter", "cvv": 987}},
        '"card": {"number": "[masked]"',
    ),
    ({"tool_name": "pay", "parameters": {"cents": 1, "cards": []}, "x": "hunter"}, '"cents": 1'),
    (LOGIN | {"parameters": ["root", "hunter"]}, '["[masked]", "[masked]"]'),
    (LOGIN | {"parameters": '["root", "hunter"]'}, "must be an object"),
    ({"name": "login", "input": "hunter"}, '"input": "[masked]"'),
    (LOGIN | {"input": {"pw": "hunter"}}, "mean the same"),
    ({"tool_name": "logn", "parameters": {"pw": "hunter"}}, "did you mean"),
    ({"tool_name": "login(hunter)", "parameters": {}}, "has no tool"),
    ({"tool": "login", "args": {"pw": "hunter"}}, '"tool": "[masked]"'),
    (LOGIN | {"parameters": {"user": {"pw": "hunter"}, "password": "xyzzy"}}, '"user": {"pw"'),
    (LOGIN | {"parameters": {"user": "root", "pw=hunter": ""}}, '"user": "root"'),
    (LOGIN | {"session_id": "my hunter"}, "session_id"),
    (LOGIN | {"justification": {"pw": "hunter"}}, "must be a string"),
    ({"tool_name": "look", "parameters": {"place": "attic", "pw": "hunter"}}, '"attic"'),
    ('["login", "hunter"]', "must be a JSON object"),
    ('{"tool_name": "login", "parameters": {"pw": "hunter', '"login", "parameters": {"[masked]'),
    ('{"name": "login", "input": {"password": "hunter", "password": "xyzzy"}}', '"login"'),
    ("log in with hunter", "[masked]"),
]


@pytest.mark.parametrize(("sent", "readable"), MISTAKES)
def test_what_matches_no_declaration_is_masked(s, sent, readable):
    answer = Agent(s, s.agent_token("worker")).submit(sent).json
    story = s.run("audit", "show", answer["request_id"], "--json").stdout
    payload = json_lines(story)[0]["payload"]
    assert readable in payload["body"] + payload["result"]["reason"]
    assert "987" not in payload["body"]
    [row] = s.sql("SELECT id FROM requests WHERE request_id = %s", answer["request_id"])
    page = signed_in(s, "auditor1").get(f"/requests/{row['id']}")
    assert page.status == 200 and not leaks(story + page.text)


def test_mistakes_are_masked_at_every_door(s):
    def count():
        return len(s.sql("SELECT 1 FROM audit_events WHERE payload LIKE '%hunter8%'"))

    token, wrong = s.agent_token("worker"), LOGIN | {"parameters": ["hunter8"], "request_id": "w"}
    OverHttp(s.url, token).call("login", "hunter8")
    OverHttp(s.url, token).call("logn", {"pw": "hunter8"})
    s.publish("requests.worker", wrong, wrong, wrong | {"request_id": s.paid})
    s.publish("requests", wrong)
    wait_for(lambda: count() == 6, "all of them")
    assert not leaks(str(s.sql("TABLE audit_log")) + s.wardens[0].log())


def test_a_masked_event_has_its_hash_and_no_salt(s):
    def sha(*parts):
        return hashlib.sha256("\n".join(map(str, parts)).encode()).hexdigest()

    stored = {e["id"]: e for e in s.sql("SELECT * FROM audit_events WHERE masked <> ''")}
    lines = s.run("audit", "list", "--limit=0", "--json").stdout.splitlines()
    masked = {line: event for line in lines if "masked" in (event := json.loads(line))}
    assert {event["number"] for event in masked.values()} == set(stored) != set()
    for line, event in masked.items():
        row = stored[event["number"]]
        assert row["salt"] not in line
        assert event["payload_digest"] == sha(row["salt"], row["payload"])
        assert event["masked_digest"] == sha(line.partition(',"payload":')[2][:-1])
    s.run("audit", "verify")


def test_slack_can_deny_it_and_cannot_approve_it(s, slack):
    [message] = [m for m in slack.about(s.waiting.path) if m.title == "Approval needed"]
    [deny] = message.buttons().values()
    forged = deny | {"action_id": "approve", "value": f"{s.waiting.id}:{s.waiting.digest}"}
    assert "sensitive values" in slack.click(s, forged, "U0SRE").text
    assert s.waiting.status() == "pending"
    slack.click(s, deny, "U0SRE")
    assert s.waiting.result()["status"] == "rejected"


def test_a_refused_outcome_is_masked_whole(s):
    [first] = [m for m in s.messages("outcomes") if s.ran.digest.encode() in m.value()][:1]
    s.publish("outcomes", first.value() + b" ", headers=first.headers())
    forged = "audit", "list", "--json", "--kind=message.forged", "--text=An outcome was refused"
    [event] = wait_for(lambda: json_lines(s.run(*forged).stdout), "the refusal")
    assert leaks(first.value().decode()) and event["payload"]["body"] == "[masked]"


def test_an_outcome_that_comes_again_shows_no_digest(s):
    [first] = [m for m in s.messages("outcomes") if s.ran.digest.encode() in m.value()][:1]
    s.publish("outcomes", first.value(), headers=first.headers())
    ignored = "audit", "list", "--json", "--kind=job.outcome_ignored"
    [event] = wait_for(lambda: json_lines(s.run(*ignored).stdout), "the repeat")
    assert (event["id"], event["payload"]["body"]) == (s.ran.id, "[masked]")
    assert "already has its final result" in event["payload"]["reason"]
    assert not leaks(str(s.sql("TABLE audit_log")))


def test_an_outcome_of_an_unknown_job_is_masked_whole(s):
    job = {"id": "0" * 24, "digest": s.ran.digest, "attempt": 1}
    PlayedExecutor(s, "lost").report(job, "It printed hunter8.")
    stored = "SELECT payload FROM audit_events WHERE actor = 'executor:lost'"
    assert leaks(str(wait_for(lambda: s.sql(stored), "the outcome")))
    listed = s.run("audit", "list", "--json", "--kind=job.outcome_ignored").stdout
    [event] = [event for event in json_lines(listed) if event["actor"] == "executor:lost"]
    assert event["payload"]["body"] == "[masked]"
    page = signed_in(s, "auditor1").get("/audit?kind=job.outcome_ignored").text
    for text in listed, page, str(s.sql("TABLE audit_log")):
        assert "executor:lost" in text and not leaks(text) and s.ran.digest not in text


def test_output_that_is_no_text_does_not_show_the_value_in_base64(s):
    request_id = s.ask("worker", "dump", {"password": "hunter9"})
    encoded = base64.b64encode(b"\xe9hunter9").decode()
    assert s.result("worker", request_id)["output"]["stdout_base64"] == encoded
    story = s.run("audit", "show", request_id, "--json").stdout
    assert json_lines(story)[-1]["payload"]["output"]["stdout_base64"] == "[masked]"
    assert encoded not in story + str(s.sql("TABLE audit_log"))
