"""`warden agent run` in a checkout, by a start token: the warden decides on the changes."""

import json
import signal

import pytest

from harness import wait_for
from harness.agents import Agent, request
from harness.cells import Person
from harness.jobs import Host
from harness.web import signed_in

RULES = """
version: 1
include: [coding]
agents:
  coder: {auth: token, tools: [apply_changes], cell: {time: 1h}}
  other: {auth: token, tools: [apply_changes]}
rules:
  - id: deletions
    tool: apply_changes
    changes: {deleted: {min: 1}}
    then: ask
    approval: {group: leads}
"""


@pytest.fixture(scope="module")
def s(module_stack):
    s = module_stack(RULES, executors=0)
    s.dev, s.lead = s.add_user("dev"), s.add_user("lead", groups=["leads"])
    s.start_token = s.run("agent", "token", "coder", "--start").stdout.strip()
    return s


@pytest.fixture
def person(s, tmp_path):
    """Has no way into the database."""
    env = {"WARDEN_URL": s.url, "WARDEN_START_TOKEN": s.start_token}
    return Person(Host("own", tmp_path), env=env)


def start(script, *flags, name="coder"):
    return ["agent", "run", name, *flags, "--", "sh", "-c", script]


def requests_of(s, person):
    [run] = person.runs()
    return s.sql("SELECT id, status FROM request_log WHERE session = %s", run["run"])


def test_its_starter_approves_on_the_terminal(s, person):
    with person.terminal(*start("echo two >a"), env={"WARDEN_TOKEN": s.dev}) as terminal:
        terminal.expect("+two")
        terminal.expect("[y/N] ")
        terminal.type("y\n")
        assert terminal.wait() == 0
    assert (person.folder / "a").read_text() == "two\n"
    [row] = requests_of(s, person)
    events = s.sql("SELECT kind, actor, payload::text FROM audit_log WHERE id = %s", row["id"])
    assert row["status"] == "allowed" and "dev" in {event["actor"] for event in events}
    [listed] = [event for event in events if event["kind"] == "changes.listed"]
    assert "/work/a" in listed["payload"]
    assert s.sql("SELECT 1 FROM audit_log WHERE strpos(payload::text, '+two') > 0") == []


def test_what_the_starter_may_not_decide_waits_for_the_page_and_is_asked_once(s, person):
    own = {"WARDEN_TOKEN": s.dev}
    with person.terminal(*start("rm a; echo b >b; echo c >c"), env=own) as terminal:
        terminal.expect(f"wait for approval at {s.url}/requests/")
        terminal.type("\003")
        assert terminal.wait() == -signal.SIGINT and b"[y/N]" not in terminal.shown
    [row] = requests_of(s, person)
    assert person.runs()[0]["state"] == "asked"
    page = signed_in(s, "lead").get(f"/requests/{row['id']}").text
    assert "/work/a" in page and str(person.folder) in page

    with person.terminal("changes", "apply") as terminal:
        terminal.expect(row["id"])
        s.run("approvals", "approve", row["id"], "--omit", "/work/c", settings={"token": s.lead})
        assert terminal.wait() == 0
    assert person.git("status --short") == "D a\n?? b" and len(requests_of(s, person)) == 1
    assert "/work/c" in person.run("changes", "show").stdout


def test_a_no_or_a_deny_applies_nothing(s, person):
    with person.terminal(*start("echo two >a"), env={"WARDEN_TOKEN": s.dev}) as terminal:
        terminal.expect("[y/N] ")
        terminal.type("\n")
        terminal.expect("The request is rejected")
        assert terminal.wait() == 1
    denied = person.run(*start("echo x >.git/hooks/pre-commit", "--resume", "last"))
    assert denied.returncode == 1 and "The request is denied" in denied.stderr
    assert person.git("status --short") == ""
    assert not (person.folder / ".git/hooks/pre-commit").exists()


@pytest.mark.parametrize(
    "then", [["changes", "discard", "last"], start("false", "--resume", "last")]
)
def test_a_request_that_waits_is_withdrawn_with_its_changes(s, person, then):
    with person.terminal(*start("echo two >a")) as terminal:
        terminal.expect("wait for approval")
    [row] = requests_of(s, person)
    with person.terminal(*then):
        status = "SELECT status FROM request_log WHERE id = %s"
        wait_for(lambda: s.sql(status, row["id"]) == [{"status": "cancelled"}])


def test_a_start_token_starts_only_its_agent_and_only_as_declared(s, person):
    assert person.run(*start("echo ran", "--time", "5m")).stdout == "ran\n"
    others = {"WARDEN_START_TOKEN": s.run("agent", "token", "other", "--start").stdout.strip()}
    for words, env, says in [
        (start("echo ran", name="other"), {}, 'is for the agent "coder"'),
        (start("echo ran", "--time", "2h"), {}, "more than the rules"),
        (start("echo ran", "--model-url", s.url, name="other"), others, "more than the rules"),
        (start("echo ran"), {"WARDEN_START_TOKEN": s.agent_token("coder")}, "needs a start token"),
        (start("echo ran"), {"WARDEN_START_TOKEN": None}, "coder --start"),
    ]:
        done = person.run(*words, env=env)
        assert done.stdout == "" and says in done.stderr
    starter = Agent(s, s.start_token)
    assert starter.submit(request("apply_changes")).status == 401
    assert starter.get("/v1/cells/cell-1").json["staging"]["tool"] == "apply_changes"
    assert starter.get("/v1/cells/another-session").status == 400
    for hours, status in (1, 200), (2, 400):
        body = json.dumps({"time_ms": hours * 3600_000})
        assert starter.send("POST", "/v1/cells/cell-1/start", body).status == status

    s.run("agent", "freeze", "other")
    assert "frozen" in person.run(*start("echo ran", name="other"), env=others).stderr
    s.run("agent", "unfreeze", "other")
    assert person.run(*start("echo ran", name="other"), env=others).stdout == "ran\n"
    s.run("agent", "revoke", "other")
    assert "revoked" in person.run(*start("echo ran", name="other"), env=others).stderr


def test_the_agent_cannot_report_changes_itself(s, person):
    body = json.dumps(request("apply_changes", caller_runs=True))
    script = f"""
        curl -s -d '{body}' $WARDEN_URL/v1/requests?wait=30; echo
        curl -so /dev/null -w '%{{http_code}}' $WARDEN_URL/v1/cells/$WARDEN_SESSION"""
    answer, status = person.run(*start(script), check=True).stdout.splitlines()
    assert (json.loads(answer)["status"], status) == ("invalid", "403")
    outside = Agent(s, s.agent_token("coder")).submit(request("apply_changes", caller_runs=True))
    assert "warden agent run" in outside.json["reason"]
