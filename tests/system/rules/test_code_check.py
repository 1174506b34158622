"""Rules that name Python's imports and calls: what is found, and the side job that finds it."""

import json

import pytest
import yaml

from harness.programs import json_lines, wait_for
from harness.rule_files import answers, check, rule_file
from harness.web import Client, ask
from harness.work import PlayedExecutor

PYTHON = "run: {kind: code, language: python, source: '${code}'}"
CODE = "code: {type: string}, mode: {type: string, optional: true}"
ALLOW = "id: all, then: allow"
NAMES = "{imports: [subprocess, xml.dom], calls: [eval, compile, os.system, shutil]}"
DENY = f"id: trip, then: deny, when: {{code: {NAMES}}}"

HITS = {
    "import subprocess": "imports subprocess on line 1",
    "def f():\n    import json, subprocess as s": "imports subprocess on line 2",
    "from subprocess import run": "imports subprocess on line 1",
    "import xml.dom.minidom": "imports xml.dom on line 1",
    "from xml import dom": "imports xml.dom on line 1",
    "from xml import *": "imports xml.dom on line 1",
    "__import__('subprocess')": "imports subprocess on line 1",
    "__import__('xml', fromlist=['dom'])": "imports xml.dom on line 1",
    "from importlib import import_module as m\nm(name='subprocess')": "subprocess on line 2",
    "import importlib\nimportlib.import_module('.dom', 'xml')": "imports xml.dom on line 2",
    "x = 1\n\neval('1')\nimport subprocess": "calls eval on line 3",
    "x = 1\reval('1')": "calls eval on line 2",
    "\ufeffx = 1\r\neval('1')": "calls eval on line 2",
    "ｅｖａｌ('1')": "calls eval on line 1",
    "print(f'{eval(\"1\")}')": "calls eval on line 1",
    "import builtins as b\nb.eval('1')": "calls eval on line 2",
    "__builtins__.eval('1')": "calls eval on line 1",
    "e = eval\ne('1')": "calls eval on line 2",
    "list(map(eval, ['1']))": "calls eval on line 1",
    "eval('1')\nfrom ast import literal_eval as eval": "calls eval on line 1",
    "import os as o\no.system('id')": "calls os.system on line 2",
    "import os.path\nos.system('id')": "calls os.system on line 2",
    "from os import system as s\ns('id')": "calls os.system on line 2",
    "from os import *\nsystem('id')": "calls os.system on line 2",
    "def f():\n    b('id')\nimport os\na, n = os, 1\nb = a.system": "calls os.system on line 2",
    "__import__('os.path').system('id')": "calls os.system on line 1",
    "import os\ngetattr(os, 'system')('id')": "calls os.system on line 2",
    "import sys\nsys.modules['os'].system('id')": "calls os.system on line 2",
    "import shutil\nshutil.rmtree('/')": "calls shutil on line 2",
}
CLEAN = [
    "",
    "print('import subprocess')  # eval(x)",
    "import subprocess_tools, xml.sax, os\nos.systemd()",
    "import ast\nast.literal_eval('1')\nmodel.eval()",
    "from re import compile\ncompile('a')",
    "eval = 0.5\nprint(eval)",
    "import sys\nnode = sys.stdin\nnode = node.left\nnode = node.right",
    "# -*- coding: utf-8 -*-\nprint('é')",
    "# coding: latin-1\nprint(1)",
    "while True: pass",
]
INVALID = {
    "x = 1\ndef f(:": "line 2",
    "if x:\npass": "line 2",
    "# coding: utf-7\n#+AAo-import subprocess": "line 1: the encoding utf-7",
    "\r# vim: fileencoding=unicode_escape\r#\\neval('1')": "line 2: the encoding unicode_escape",
    "# coding: latin-1\nprint('é')": "line 1: the encoding latin-1",
}


def judged(folder, rules, sources, tool=PYTHON):
    return answers(folder, rule_file(CODE, rules, tool), [{"code": code} for code in sources])


def test_names_are_found_however_they_are_reached(tmp_path):
    for code, answer in zip(HITS, judged(tmp_path, [ALLOW, DENY], HITS), strict=True):
        assert (answer["verdict"], answer["rule"]) == ("deny", "trip"), code
        assert answer["reason"].endswith(HITS[code] + "."), code


def test_code_that_only_looks_alike_is_allowed(tmp_path):
    found = judged(tmp_path, [ALLOW, DENY], CLEAN)
    assert [answer["verdict"] for answer in found] == ["allow"] * len(CLEAN)


def test_code_that_does_not_parse_or_would_be_read_otherwise_is_invalid(tmp_path):
    for code, answer in zip(INVALID, judged(tmp_path, [ALLOW, DENY], INVALID), strict=True):
        assert answer["verdict"] == "invalid", code
        assert INVALID[code] in answer["reason"]


def test_a_check_that_fails_is_cut_or_is_masked_denies(tmp_path):
    long_names = f"import {'m' * 4000} as m\n" + "".join(f"m.f{i}()\n" for i in range(100))
    sources = ["1" + "+1" * 20_000, long_names, "ghp_" + "a1B2" * 9 + "()"]
    found = judged(tmp_path, [ALLOW, DENY], sources)
    for answer, cause in zip(found, ["gave up", "too large", "like a secret"], strict=True):
        assert answer["verdict"] == "deny"
        assert "could not be checked" in answer["reason"] and cause in answer["reason"]


@pytest.mark.parametrize(
    ("rules", "verdict"),
    [
        ([ALLOW, DENY.replace("deny", "ask")], "ask"),
        ([f"{ALLOW}, unless: {{code: {NAMES}}}"], "deny"),
        ([f"{ALLOW}, when: {{code: {{not: {NAMES}}}}}"], "deny"),
    ],
)
def test_a_hit_gives_its_line_in_every_kind_of_rule(tmp_path, rules, verdict):
    hit, clean = judged(tmp_path, rules, ["\nimport subprocess", "import json"])
    assert (hit["verdict"], clean["verdict"]) == (verdict, "allow")
    assert hit["reason"].endswith(". The code imports subprocess on line 2.")


def test_the_whole_program_is_checked(tmp_path):
    tool = 'run: {kind: code, language: python, source: "import os as o\\n${code}\\n"}'
    [answer] = judged(tmp_path, [ALLOW, DENY], ["o.system('id')"], tool)
    assert answer["reason"].endswith("calls os.system on line 2.")


@pytest.mark.parametrize(
    ("rules", "starts"),
    [
        ([ALLOW, DENY], True),
        ([DENY], False),
        ([ALLOW, DENY, "id: never, then: deny"], False),
        ([ALLOW, DENY + ", agent: b"], False),
        ([ALLOW, f"id: trip, then: deny, when: {{code: {NAMES}, mode: {{is: strict}}}}"], False),
    ],
)
def test_a_sandbox_starts_only_if_the_verdict_depends_on_it(tmp_path, rules, starts):
    line = json.dumps({"tool_name": "t", "parameters": {"code": "print(1)"}})
    done = check(tmp_path, rule_file(CODE, rules, PYTHON), line)
    assert len(json_lines(done.stdout)) == 1
    assert ("only to parse code" in done.stderr) == starts


@pytest.mark.parametrize(
    ("rule", "tool", "complaint"),
    [
        (DENY, PYTHON.replace("python", "shell"), "is for the parameter in the source"),
        (DENY, "", "is for the parameter in the source"),
        ("id: r, then: deny, when: {mode: {calls: eval}}", PYTHON, "is for the parameter in"),
        ("id: r, then: deny, when: {code: {calls: 'os.*'}}", PYTHON, "expected a name like"),
        ("id: r, then: deny, when: {code: {imports: []}}", PYTHON, "the list is empty"),
        ("id: r, then: deny, when: {code: {import: os}}", PYTHON, '"imports"'),
        (DENY + ", examples: {match: [{code: eval()}]}", PYTHON, "try it with `warden check`"),
    ],
)
def test_mistakes_in_the_rule_are_named(tmp_path, rule, tool, complaint):
    done = check(tmp_path, rule_file(CODE, [rule], tool))
    assert done.returncode == 2
    assert "rules.yaml:9:" in done.stderr and complaint in done.stderr


def test_exec_runs_only_code_that_passed(tmp_path, warden):
    (tmp_path / "rules.yaml").write_text(rule_file(CODE, [ALLOW, DENY], PYTHON))
    lines = "".join(
        json.dumps({"tool_name": "t", "parameters": {"code": code}}) + "\n"
        for code in ("print(1+1)", "print(eval('1+1'))", "print(")
    )
    done = warden("exec", "--rules", tmp_path / "rules.yaml", "--agent", "a", input=lines)
    results = json_lines(done.stdout)
    assert [result["status"] for result in results] == ["succeeded", "denied", "invalid"]
    assert results[0]["output"]["stdout"] == "2\n"


RULES = f"""
version: 1
agents:
  worker: {{auth: topic, tools: [python, idle]}}
  other: {{auth: topic, tools: [idle]}}
tools:
  python:
    parameters: {{{CODE}}}
    {PYTHON}
    sandbox: {{mounts: [{{host: data, at: /data, write: true}}]}}
  idle:
    parameters: {{{CODE}}}
    {PYTHON}
    pool: idle
rules:
  - {{id: all, tool: [python, idle], then: allow}}
  - {{id: trip, tool: [python, idle], then: deny, alert: true, when: {{code: {NAMES}}}}}
  - {{id: sockets, tool: python, then: ask, when: {{code: {{imports: socket}}}}}}
"""


@pytest.fixture(scope="module")
def s(module_stack):
    stack = module_stack(RULES, wardens=2)
    stack.token = stack.add_user("approver1")
    yield stack
    stack.run("audit", "verify")
    assert not stack.sql("SELECT id FROM requests WHERE status = 'checking'")
    heard = {r["request_id"] for name in ("worker", "other") for r in stack.read(f"results.{name}")}
    asked = stack.sql("SELECT request_id FROM requests WHERE parent = ''")
    assert heard <= {row["request_id"] for row in asked}


def side_job(s, request_id):
    query = "SELECT j.* FROM requests j JOIN requests r ON j.parent = r.id WHERE r.request_id = %s"
    [row] = wait_for(lambda: s.sql(query, request_id), "a side job")
    return row


def test_many_requests_each_get_one_verdict_and_one_run(s):
    code = "open('/data/runs', 'a').write('x')\n"
    ids = [s.ask("worker", "python", {"code": code + "eval('1')" * (i % 2)}) for i in range(10)]
    statuses = [s.result("worker", request_id)["status"] for request_id in ids]
    assert statuses == ["succeeded", "denied"] * 5
    assert (s.data / "runs").read_text() == "x" * 5
    assert sum(result["request_id"] in ids for result in s.read("results.worker")) == 10
    alerts = wait_for(lambda: len(found := s.read("alerts")) >= 5 and found, "alerts")
    assert sorted(alert["request_id"] for alert in alerts) == sorted(ids[1::2])
    assert all("calls eval on line 2" in alert["reason"] for alert in alerts)


def test_the_check_is_an_audited_job_that_is_granted_nothing(s):
    request_id = s.ask("worker", "python", {"code": "\n\ndef"})
    result = s.result("worker", request_id, final=False)
    assert result["status"] == "invalid" and "line 3" in result["reason"]
    job = side_job(s, request_id)

    def trail(name):
        return json_lines(s.run("audit", "show", name, "--json").stdout)

    own = trail(request_id)
    assert [e["kind"].split(".")[1] for e in own] == ["received", "checking", "decided", "finished"]
    side = trail(own[1]["payload"]["side_job"])
    assert [e["kind"].split(".")[1] for e in side] == ["created", "queued", "claimed", "finished"]
    assert side[0]["payload"]["digest"] == job["digest"]
    sandbox = side[0]["payload"]["action"]["sandbox"]
    assert sandbox["mounts"] == sandbox["network"] == []
    assert Client(s, s.token).get(f"/v1/approvals/{job['id']}").status == 404


def test_the_release_goes_by_the_stored_findings(s):
    passes = ask(s, "python", {"code": "import socket\nprint('ran')"})
    trips = ask(s, "python", {"code": "import socket\nimport ctypes"})
    assert "imports socket on line 1" in passes.decide("show", s.token).stdout
    stricter = yaml.safe_load(RULES)
    stricter["rules"][1]["when"]["code"]["imports"].append("ctypes")
    s.reload_rules(stricter)
    passes.decide("approve", s.token)
    trips.decide("approve", s.token)
    assert passes.result()["output"]["stdout"] == "ran\n"
    assert trips.result()["status"] == "denied"
    assert "imports ctypes on line 2" in trips.result()["reason"]
    assert side_job(s, passes.request_id)["attempt"] == 1


def test_an_agent_cannot_reach_the_side_job_but_by_cancelling_its_request(s):
    request_id = s.ask("worker", "idle", {"code": "1"})
    job = side_job(s, request_id)
    s.ask("worker", "idle", {"code": "1"}, request_id=request_id)
    for name in (job["id"], job["request_id"]):
        s.publish("requests.worker", {"request_id": name, "cancel": True})
        assert s.result("worker", name)["status"] == "cancelled"
    assert side_job(s, request_id)["status"] == "queued"
    s.publish("requests.worker", {"request_id": request_id, "cancel": True})
    assert s.result("worker", request_id, final=False)["status"] == "cancelled"
    assert side_job(s, request_id)["status"] == "cancelled"


def test_a_freeze_stops_a_running_side_job(s):
    request_id = s.ask("other", "idle", {"code": "1"})
    job, executor = side_job(s, request_id), PlayedExecutor(s, "played", pool="idle")
    assert executor.claim(job) is True
    s.run("agent", "freeze", "other")
    assert s.result("other", request_id)["status"] == "cancelled"
    assert executor.claim(job) is False


@pytest.mark.parametrize("late", ["id", "parent"])
def test_a_check_that_no_executor_takes_denies(s, late):
    request_id = s.ask("worker", "idle", {"code": "1"})
    s.sql("UPDATE requests SET due_at = now() WHERE id = %s", side_job(s, request_id)[late])
    result = s.result("worker", request_id)
    assert result["status"] == "denied" and "could not be checked" in result["reason"]
    assert result["retryable"]
    assert side_job(s, request_id)["status"] == {"id": "expired", "parent": "cancelled"}[late]
