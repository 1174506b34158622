"""Requests whose caller does the work, and requests from a cell."""

import json

import pytest

from harness import json_lines
from harness.agents import Agent, request
from harness.web import ask, signed_in

RULES = """
version: 1
agents:
  worker: {auth: topic, tools: [shell, read, test, deploy, python, show, note]}
tools:
  shell:
    parameters: {command: {type: command}}
    run: {kind: command, command: '${command}'}
    sandbox: {workspace: true}
  read:
    parameters: {path: {type: path, base: '${workdir}'}}
    run: {kind: file, action: read, path: '${path}'}
  test: {parameters: {}, run: {kind: code, language: shell, source: 'true'}}
  deploy: {parameters: {}}
  python:
    parameters: {code: {type: string}}
    run: {kind: code, language: python, source: '${code}'}
  show: {parameters: {}, run: {kind: changes, action: show}, sandbox: {workspace: true}}
  note: {parameters: {}}
rules:
  - {id: contained, tool: shell, contained: true, then: allow}
  - {id: walled, tool: shell, in_cell: true, caller_runs: true, then: allow}
  - {id: look, tool: shell, writes_directly: true, when: {command: {words: 'ls **'}}, then: allow}
  - {id: make, tool: shell, contained: false, when: {command: {words: 'make'}}, then: ask,
     approval: {grant: {for: 1h}}}
  - {id: project, tool: read, when: {path: {under: '${workdir}'}}, then: allow}
  - {id: keys, tool: read, when: {path: {glob: '${workdir}/keys/*'}}, then: deny}
  - {id: dumps, tool: read, when: {path: {matches: '${workdir}/[^/]*\\.sql'}}, then: deny}
  - {id: free, tool: [test, python, show], then: allow}
  - {id: no-sockets, tool: python, when: {code: {imports: socket}}, then: deny}
  - {id: tested, tool: deploy, after: test, then: allow}
  - {id: from-cells, tool: note, in_cell: true, then: ask}
"""
HOME = "/home/me/c++ (old)"


def own(tool, parameters=None, **fields):
    return request(tool, parameters, **{"caller_runs": True, "session_id": "s"} | fields)


@pytest.fixture
def check(warden, tmp_path):
    (tmp_path / "rules.yaml").write_text(RULES)

    def verdicts(*requests, flags=()):
        rules = "--rules", tmp_path / "rules.yaml", "--agent", "worker", "--json"
        done = warden("check", *rules, *flags, input=list(requests))
        return [(line["verdict"], line["rule"]) for line in json_lines(done.stdout)]

    return verdicts


def test_it_is_judged_as_a_tool_with_no_sandbox(check):
    wipe = {"command": "rm -rf ~"}
    assert check(
        own("shell", wipe, caller_runs=False),
        own("shell", wipe),
        own("shell", wipe, in_cell=True),
        own("shell", {"command": "ls -l"}),
        own("show"),
        own("python", {"code": "print(1)"}),
        own("test", caller_runs="yes"),
    ) == [
        ("allow", "contained"),
        ("deny", None),
        ("deny", None),
        ("allow", "look"),
        ("invalid", None),
        ("deny", None),
        ("invalid", None),
    ]
    assert check(own("shell", wipe), flags=["--in-cell"]) == [("allow", "walled")]


@pytest.mark.parametrize(
    ("path", "folders", "expected"),
    [
        ("a.c", {}, ("allow", "project")),
        ("/work/keys/a", {}, ("deny", "keys")),
        ("a.c", {"workdir": HOME}, ("allow", "project")),
        ("/work/a.c", {"workdir": HOME}, ("deny", None)),
        (HOME + "er/a.c", {"workdir": HOME}, ("deny", None)),
        ("a", {"workdir": HOME + "/", "cwd": HOME + "/keys"}, ("deny", "keys")),
        ("a", {"workdir": HOME, "cwd": "/etc"}, ("deny", None)),
        ("a.sql", {"cwd": HOME}, ("deny", "dumps")),
        ("/keys/a", {"workdir": "/"}, ("deny", "keys")),
        ("/etc/passwd", {"workdir": "/", "caller_runs": False}, ("deny", None)),
        ("a", {"workdir": "relative"}, ("invalid", None)),
        ("a", {"cwd": "/a/../b"}, ("invalid", None)),
        ("a", {"workdir": "/home/*"}, ("invalid", None)),
    ],
)
def test_paths_follow_the_callers_folders(check, path, folders, expected):
    assert check(own("read", {"path": path}, **folders)) == [expected]


def test_it_is_no_run_that_an_order_rule_waits_for(check):
    deploy = request("deploy", session_id="s")
    verdicts = check(own("test"), deploy, own("test", caller_runs=False), deploy)
    assert [verdict for verdict, _ in verdicts] == ["allow", "deny", "allow", "allow"]


@pytest.fixture(scope="module")
def s(module_stack):
    return module_stack(RULES, executors=0)


def test_no_job_starts_and_an_id_stands_for_one_folder(s):
    agent, body = Agent(s, s.agent_token("worker")), own("read", {"path": "a.c"}, cwd=HOME)
    result = agent.submit(body).json
    assert (result["status"], result["parameters"]) == ("allowed", {"path": HOME + "/a.c"})
    assert agent.submit(body).json == result
    assert agent.submit(body | {"cwd": "/etc"}).json["status"] == "invalid"
    assert s.read("jobs.default") == []


def test_a_grant_holds_for_the_folder_that_was_shown(s):
    token, make = s.add_user("granter"), {"command": "make"}
    fields = {"caller_runs": True, "session_id": "g", "cwd": "/srv/one"}
    first = ask(s, "shell", make, **fields)
    assert "/srv/one" in first.decide("show", token).stdout
    assert first.decide_on_page("grant", signed_in(s, "granter"), **{"for": 600_000}).status == 303
    assert first.result()["status"] == "allowed"
    assert s.result("worker", s.ask("worker", "shell", make, **fields))["status"] == "allowed"
    ask(s, "shell", make, **fields | {"cwd": "/srv/two"})


def test_only_the_token_of_a_cell_is_in_one_also_after_a_wait(s):
    token = s.agent_token("worker")
    assert Agent(s, token).submit(request("note", in_cell=True)).json["status"] == "denied"
    assert Agent(s, token.replace("_agent_", "_cell_")).submit(request("note")).status == 401

    body = request("note")
    post = f"curl -s -d '{json.dumps(body)}' $WARDEN_URL/v1/requests"
    done = s.run("agent", "run", "worker", "--", "sh", "-c", post)
    assert json.loads(done.stdout)["status"] == "pending"
    [row] = s.sql("SELECT id FROM requests WHERE request_id = %s", body["request_id"])
    s.run("approvals", "approve", row["id"], settings={"token": s.add_user("approver")})
    assert s.result("worker", body["request_id"])["status"] == "allowed"
