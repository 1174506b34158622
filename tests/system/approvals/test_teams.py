"""An agent's team is asked, sees it and manages it. To other teams it does not exist."""

import itertools
import re
from types import SimpleNamespace

import pytest
import yaml

from harness import ROOT, json_lines, wait_for
from harness.slack import link_member, wait_until_sent
from harness.web import Client, signed_in

RULES = """
version: 1
agents:
  dev-coder: {auth: topic, team: developers, tools: [look, commit, pay, shell, apply]}
  helpdesk: {auth: topic, team: support, tools: [commit]}
  shared: {auth: topic, tools: [commit]}
tools:
  look: {parameters: {text: {type: string}}}
  commit: {parameters: {text: {type: string}}}
  pay: {parameters: {text: {type: string}}}
  shell:
    parameters: {script: {type: string}}
    run: {kind: code, language: shell, source: '${script}'}
    sandbox: {mounts: [{host: data, at: /work, write: staged}]}
  apply:
    run: {kind: changes, action: apply}
    sandbox: {mounts: [{host: data, at: /work, write: staged}]}
rules:
  - {id: free, tool: [look, shell], then: allow}
  - {id: commits, tool: commit, then: ask, approval: {grant: {for: 1h}}}
  - {id: money, tool: [pay, apply], then: ask, approval: {group: finance}}
"""
GROUPS = {"dev1": ["developers"], "support1": ["support"], "finance1": ["finance"], "all1": ["*"]}
SESSION = "dev-session"
QUERIES = [
    "",
    f"?agent=dev-coder&session={SESSION}",
    "?text=dev-",
    "?of=events",
    "?of=requests",
    "?format=csv",
    "?format=jsonl",
    "?by=agent,tool",
    "?by=status&of=requests",
    "?period=30d",
]


def submit(s, agent, tool, parameters):
    request_id = s.ask(agent, tool, parameters, session_id=SESSION)
    s.result(agent, request_id, final=False)
    [row] = s.sql("SELECT id, request_id, digest FROM requests WHERE request_id = %s", request_id)
    return SimpleNamespace(**row)


def post(s, name, path):
    return s.api[name].send("POST", "/v1" + path)


def agents_of(s, name):
    return {agent["name"] for agent in s.api[name].get("/v1/agents").json["agents"]}


@pytest.fixture(scope="module")
def s(module_stack, slack):
    channels = {"developers": "C0DEV", "finance": "C0FINANCE"}
    s = module_stack(RULES, slack.bot_settings(messages_per_minute=100, channels=channels))
    tokens = {n: link_member(s, n, f"U0{n.upper()}", groups=g) for n, g in GROUPS.items()}
    s.tokens = tokens | {name: s.add_user(name, role=name[:-1]) for name in ("admin1", "auditor1")}
    s.api = {name: Client(s, token) for name, token in s.tokens.items()}
    s.browser = {name: signed_in(s, name) for name in ("dev1", "support1", "finance1")}
    return s


def routes_for_accounts():
    """From the server's own table, so that a new route is tried without anybody adding it here."""
    table = (ROOT / "warden/web/routes.c").read_text()
    guards = "session_guard|auth_api_guard"
    found = re.findall(rf'{{"(GET|POST)",\s*"([^"]+)",\s*(?:{guards}),', table)
    assert len(found) == len(re.findall(f"(?:{guards}),", table)) > 20
    return [route for route in found if route[1] != "/signout"]


def walk(s, name, names, method):
    """Each such route's replies, for each of the names in place of its `*`."""
    csrf, replies = s.browser[name].get("/").field("csrf"), {}
    for route in (path for its, path in routes_for_accounts() if its == method):
        route = route.replace("/denied", "/denied?id=*")
        client = (s.api if route.startswith("/v1/") else s.browser)[name]
        queries = QUERIES if method == "GET" and "*" not in route else [""]
        for (kind, value), query in itertools.product(names.items(), queries):
            path = route.replace("*", value) + query
            if method == "GET":
                reply = client.get(path)
            elif route.startswith("/v1/"):
                reply = client.send("POST", path)
            else:
                terms = {"for": "600000", "uses": "1"}
                reply = client.post(path, csrf=csrf, id=value, digest=names["digest"], **terms)
            text = (
                reply.lasting_text.replace(value, "NAME")
                if "*" in route or method == "POST"
                else reply.lasting_text
            )
            text = re.sub(r"\w{3} \d\d(, \d\d:\d\d)?|\d{4}-\d\d-\d\d[T ][\d:.]+", "TIME", text)
            replies[route + query, kind] = reply.status, text.replace(csrf, "").replace(name, "")
            if method == "GET" and "*" not in route and query == queries[-1]:
                break
    return replies


def test_no_route_tells_another_team_anything_or_acts_for_it(s):
    kinds = ["waiting", "request_id", "allowed", "denied", "granted", "grant", "applied", "digest"]
    unknown = {kind: f"{n}f" * 12 for n, kind in enumerate(kinds)} | {"agent": "no-such-agent"}
    before = [walk(s, "support1", unknown, method) for method in ("GET", "POST")]

    waiting = submit(s, "dev-coder", "commit", {"text": "dev-waits"})
    granted = submit(s, "dev-coder", "commit", {"text": "dev-granted"})
    fields = {"csrf": s.browser["dev1"].get("/").field("csrf"), "for": "600000", "uses": "5"}
    path = f"/requests/{granted.id}/grant"
    assert s.browser["dev1"].post(path, digest=granted.digest, **fields).status == 303
    submit(s, "dev-coder", "shell", {"script": "echo dev-content >/work/dev-file"})
    applied = submit(s, "dev-coder", "apply", {})
    assert post(s, "finance1", f"/approvals/{applied.id}/approve").status == 200
    assert s.result("dev-coder", applied.request_id)["status"] == "succeeded"
    names = {
        "waiting": waiting.id,
        "request_id": waiting.request_id,
        "allowed": submit(s, "dev-coder", "look", {"text": "dev-allowed"}).id,
        "denied": submit(s, "dev-coder", "dev-unknown", {}).id,
        "granted": granted.id,
        "grant": s.sql("SELECT id FROM grants")[0]["id"],
        "applied": applied.id,
        "digest": waiting.digest,
        "agent": "dev-coder",
    }

    after = [walk(s, "support1", names, method) for method in ("GET", "POST")]
    for was, now in zip(before, after, strict=True):
        assert {status for status, _ in now.values()} <= {200, 303, 400, 403, 404, 409}
        for key in was:
            assert now[key] == was[key], key
    assert s.sql("SELECT kind FROM audit_log WHERE actor = 'support1' AND agent <> ''") == []

    # The control: to a member, each route that reads does show something of it.
    own, strangers = walk(s, "dev1", names, "GET"), after[0]
    showing = {
        route.split("?")[0]
        for (route, kind), (status, text) in own.items()
        if status == 200 and (status, text) != strangers[route, kind]
    }
    assert showing == {path for method, path in routes_for_accounts() if method == "GET"}

    def verdicts(name):
        page = s.browser[name].get("/overview").text
        return [int(n) for n in re.findall(r"<figcaption>.*?<strong>(\d+)", page, re.S)]

    assert (verdicts("dev1"), verdicts("support1")) == ([2, 3, 0, 1], [0, 0, 0, 0])
    for name in ("dev1", "all1", "admin1", "auditor1"):
        assert "dev-allowed" in s.api[name].get("/v1/audit/events?format=csv").text


def test_a_rule_without_a_group_asks_the_team_everywhere(s, slack, warden):
    asked = submit(s, "dev-coder", "commit", {"text": "for-the-team"})
    wait_until_sent(s)
    [message] = slack.about(asked.id)
    assert message.channel == "C0DEV"
    approve = message.buttons()["Approve"]
    assert "no request with that id" in slack.click(s, approve, "U0SUPPORT1").text
    assert 'group "developers"' in post(s, "admin1", f"/approvals/{asked.id}/approve").json["error"]
    assert "the group <strong>developers" in s.browser["dev1"].get(f"/requests/{asked.id}").text
    for name, sees in {"dev1": True, "support1": False, "finance1": False}.items():
        listed = s.run("approvals", "list", settings={"token": s.tokens[name]}).stdout
        assert (asked.id in listed) == sees
    slack.click(s, approve, "U0DEV1")
    assert s.result("dev-coder", asked.request_id)["status"] == "allowed"

    for agent, tool, whom in [
        ("dev-coder", "commit", "the group developers"),
        ("dev-coder", "pay", "the group finance"),
        ("shared", "commit", "any group"),
    ]:
        request = f'{{"tool_name": "{tool}", "parameters": {{"text": "x"}}}}'
        said = warden("check", "--rules", s.rules, "--agent", agent, input=request)
        assert f"1 of {whom} " in said.stdout, said


def test_a_group_that_a_rule_names_sees_what_it_decides_and_no_more(s):
    payment = submit(s, "dev-coder", "pay", {"text": "a-payment"})
    found = json_lines(s.api["finance1"].get("/v1/audit/events?format=jsonl").text)
    assert {event["tool"] for event in found} <= {"pay", "apply"} and found
    assert agents_of(s, "finance1") == {"shared"}
    assert "Freeze" not in s.browser["finance1"].get(f"/requests/{payment.id}").text
    assert "Freeze" in s.browser["dev1"].get(f"/requests/{payment.id}").text
    assert post(s, "dev1", f"/approvals/{payment.id}/approve").status == 403
    assert post(s, "finance1", f"/approvals/{payment.id}/approve").status == 200


def test_only_the_team_and_admins_undo(s):
    submit(s, "dev-coder", "shell", {"script": "echo new >/work/to-undo"})
    applied = submit(s, "dev-coder", "apply", {})
    assert post(s, "finance1", f"/approvals/{applied.id}/approve").status == 200
    assert s.result("dev-coder", applied.request_id)["status"] == "succeeded"
    assert "may_undo" not in s.api["finance1"].get(f"/v1/approvals/{applied.id}").json
    assert s.api["admin1"].get(f"/v1/approvals/{applied.id}").json["may_undo"]
    refusal = post(s, "finance1", f"/approvals/{applied.id}/undo")
    assert (refusal.status, "developers" in refusal.json["error"]) == (403, True)
    assert post(s, "dev1", f"/approvals/{applied.id}/undo").status in (200, 202)
    wait_for(lambda: not (s.data / "to-undo").exists(), "the undo")


@pytest.mark.parametrize(
    ("name", "agent", "freezes", "thaws"),
    [
        ("dev1", "dev-coder", 200, 200),
        ("all1", "dev-coder", 200, 200),
        ("admin1", "dev-coder", 200, 200),
        ("support1", "dev-coder", 404, 403),
        ("finance1", "dev-coder", 404, 403),
        ("auditor1", "dev-coder", 403, 403),
        ("support1", "shared", 200, 403),
    ],
)
def test_who_freezes_and_thaws(s, name, agent, freezes, thaws):
    assert post(s, name, f"/agents/{agent}/freeze").status == freezes
    assert len(s.sql("SELECT 1 FROM frozen_agents")) == (freezes == 200)
    post(s, "admin1", f"/agents/{agent}/freeze")
    assert post(s, name, f"/agents/{agent}/unfreeze").status == thaws
    assert len(s.sql("SELECT 1 FROM frozen_agents")) == (thaws != 200)
    post(s, "admin1", f"/agents/{agent}/unfreeze")


def test_the_past_follows_an_agent_to_its_team_and_stays_when_it_leaves_the_rules(s):
    def seen_by(asked):
        return {n for n in GROUPS if s.api[n].get(f"/v1/approvals/{asked.id}").status == 200}

    asked = submit(s, "shared", "commit", {"text": "before-it-had-a-team"})
    assert seen_by(asked) == set(GROUPS)
    rules = yaml.safe_load(RULES)
    rules["agents"]["shared"]["team"] = "support"
    s.reload_rules(rules)
    assert seen_by(asked) == {"support1", "all1"}
    assert agents_of(s, "support1") == {"helpdesk", "shared"}
    del rules["agents"]["shared"]
    s.reload_rules(rules)
    assert seen_by(asked) == {"support1", "all1"}
    assert agents_of(s, "dev1") == {"dev-coder"}
    s.reload_rules(RULES)
    assert seen_by(asked) == set(GROUPS)


def test_what_waits_when_an_agent_changes_team_needs_the_new_one(s):
    asked = submit(s, "helpdesk", "commit", {"text": "while-it-moves"})
    s.reload_rules(RULES.replace("team: support", "team: developers"))
    assert post(s, "support1", f"/approvals/{asked.id}/approve").json["status"] == "pending"
    assert post(s, "support1", "/agents/helpdesk/freeze").status == 404
    assert post(s, "dev1", f"/approvals/{asked.id}/approve").status == 200
    assert s.result("helpdesk", asked.request_id)["status"] == "allowed"
    s.reload_rules(RULES)


def test_a_bad_team_is_refused_and_the_doctor_names_an_empty_one(s, warden, tmp_path):
    path = tmp_path / "rules.yaml"
    for team in ("[a, b]", "'*'", "two words", "''"):
        path.write_text(RULES.replace("team: support", f"team: {team}"))
        done = warden("check", "--rules", path, "--agent", "shared")
        assert done.returncode and "rules.yaml:5:" in done.stderr and "one group" in done.stderr
    path.write_text(RULES.replace("team: support", "team: suport"))
    s.run("user", "disable", "all1")
    report = s.run("doctor", "--servers", settings={"rules": path, "kafka": None}).stdout
    s.run("user", "enable", "all1")
    assert re.search(r"weak +suport has nobody", report) and "developers has 1" in report
    assert re.findall(r"(\w+) is not in `slack.channels`", report) == ["suport"]
