"""`warden rules replay`, on files and on the audit trail of a real stack."""

import os
import pty
import subprocess

import pytest
import yaml

from harness.programs import BIN, PATIENCE, environment, json_lines
from harness.replays import line, lines
from harness.rule_files import rule_file

NUMBER = "n: {type: integer}"
ALLOW = "id: all, then: allow"
CODE = "code: {type: string}"
PYTHON = "run: {kind: code, language: python, source: '${code}'}"


@pytest.fixture
def replay(warden, tmp_path):
    def run(text, history, *options):
        (tmp_path / "new.yaml").write_text(text)
        given = history if isinstance(history, str) else lines(history)
        return warden("rules", "replay", tmp_path / "new.yaml", "--from=-", *options, input=given)

    return run


def changes(done):
    return [(c["change"], c["id"], c["new"]["verdict"]) for c in json_lines(done.stdout)]


def test_loosened_verdicts_come_first(replay):
    text = rule_file(NUMBER, [ALLOW, "id: big, then: ask, when: {n: {above: 5}}"])
    history = [
        line({"n": 9}, verdict="allow"),
        line({"n": 1}, verdict="allow"),
        line({"n": "x"}, verdict="deny"),
        line({"n": 2}, "rejected", verdict="ask", rule="old"),
        line({"n": 9}, verdict="deny"),
        line({"n": 1}, verdict="allow", agent="gone"),
    ]
    assert changes(replay(text, history, "--json")) == [
        ("loosened", "line 4", "allow"),
        ("loosened", "line 5", "ask"),
        ("tightened", "line 1", "ask"),
        ("tightened", "line 6", "deny"),
        ("reclassed", "line 3", "invalid"),
    ]
    done = replay(text, history)
    assert done.returncode == 1
    assert "ask (old) -> allow (all), and a person REJECTED it" in done.stdout
    assert done.stdout.endswith("6 replayed: 2 loosened, 2 tightened, 1 reclassed, 1 unchanged\n")
    assert replay(text, history[1:2]).returncode == 0
    assert changes(replay(text, history, "--json", "--agent=gone")) == [
        ("tightened", "line 6", "deny")
    ]


def test_hours_and_limits_go_by_the_time_of_each_request(replay):
    rules = [
        f"{ALLOW}, hours: Mon-Fri 09:00-17:00 UTC",
        "id: limit, then: deny, over: {calls: 2, within: 1h}",
    ]
    times = ["08:59", "09:00", "09:10", "09:20", "10:05", "10:06"]
    history = [line({"n": 1}, verdict="allow", at=f"2026-12-22T{t}:00Z") for t in times]
    text = rule_file(NUMBER, rules)
    assert [c[1] for c in changes(replay(text, history, "--json"))] == [
        f"line {n}" for n in (1, 4, 6)
    ]
    assert replay(text, history, "--since=2026-12-22T10:00:00Z").returncode == 0


def test_what_people_rejected_uses_up_no_limit(replay):
    rules = ["id: ask, then: ask", "id: limit, then: deny, over: {calls: 1, within: 1h}"]
    statuses = ["rejected", "succeeded", "succeeded"]
    history = [line({"n": n}, status, verdict="ask") for n, status in enumerate(statuses)]
    done = replay(rule_file(NUMBER, rules), history, "--json")
    assert changes(done) == [("tightened", "line 3", "deny")]


def test_files_as_people_save_them_and_bad_ones(replay, tmp_path):
    text = rule_file(NUMBER, [ALLOW])
    call = lines([line({"n": 1})])
    (tmp_path / "old.yaml").write_text(rule_file(NUMBER))
    saved = "\ufeff" + (call + "\nnot json\n" + call).replace("\n", "\r\n")
    done = replay(text, saved, "--json", "--rules", tmp_path / "old.yaml")
    assert [c[1] for c in changes(done)] == ["line 1", "line 4"]
    assert "passed over 1 malformed" in done.stderr
    assert "line 3" in done.stderr

    for given, cause in [
        (call, "name the old rules with --rules"),
        ('{\n"tool_name": "t",\n"parameters": {}\n}\n', "one request on each line"),
        ('{"tool_name": "t", "parameters": {}}', 'line 1: it has no "agent"'),
        ([line({}, verdict="yes")], '"verdict" must be'),
        ([line({}, "fine")], '"status" must be'),
        ([line({}, at="noon")], '"at"'),
    ]:
        done = replay(text, given)
        assert (done.returncode, done.stdout) == (2, "")
        assert cause in done.stderr


def test_hostile_text_cannot_act_on_the_terminal(replay):
    bad = "\x1b[2J\u202e\nforged"
    history = [line({bad: bad}, tool=bad, agent=a, verdict="allow", rule=bad) for a in ("a", bad)]
    shown = replay(rule_file(NUMBER), history).stdout
    assert all(c == "\n" or c.isprintable() for c in shown)
    assert "forged" in shown
    assert "\nforged" not in shown


def test_a_long_run_shows_a_bar_on_a_terminal_only(replay, tmp_path):
    history = lines([line({"n": 1}, verdict="allow")] * 4000)
    assert replay(rule_file(NUMBER, [ALLOW]), history).stderr == ""
    near, far = pty.openpty()
    with open(near, "rb", 0) as screen, open(far, "wb", 0) as terminal:
        argv = [BIN / "warden", "rules", "replay", tmp_path / "new.yaml", "--from=-"]
        options = {"stdout": subprocess.DEVNULL, "stderr": terminal, "timeout": PATIENCE}
        subprocess.run(argv, input=history.encode(), env=environment(), check=True, **options)
        shown = b""
        while not shown.endswith(b"\r\x1b[K"):
            shown += os.read(screen.fileno(), 65536)
    assert b"\rreplaying [###############               ]  50%  2000 requests" in shown


def test_the_audit_trail_is_replayed_and_learned_from(stack, tmp_path):
    def rules(*more):
        document = yaml.safe_load(rule_file(NUMBER, more))
        document["tools"] |= yaml.safe_load(f"py: {{parameters: {{{CODE}}}, {PYTHON}}}")
        document["agents"]["a"]["tools"].append("py")
        document["rules"].append({"id": "code", "tool": "py", "then": "ask"})
        return document

    def banning(module, document):
        rule = {"id": "ban", "tool": "py", "then": "deny", "when": {"code": {"imports": module}}}
        return document | {"rules": [*document["rules"], rule]}

    present = rules(
        "id: small, then: allow, when: {n: {max: 0}}",
        "id: big, then: ask, when: {n: {min: 1, max: 50}}",
    )
    s = stack(present)
    admin = {"token": s.add_user("admin", "admin")}

    def answer(n, verb):
        request = s.ask("a", "t", {"n": n})
        s.result("a", request, final=False)
        [waiting] = json_lines(s.run("approvals", "list", "--json", settings=admin).stdout)
        s.run("approvals", verb, waiting["id"], settings=admin)
        return waiting["id"]

    for n in 1, 3, 2:
        answer(n, "approve")
    rejected = answer(9, "deny")
    s.publish("requests.a", b"no json", *[line({"n": 0})] * 150, line({"n": 99}))
    s.result("a", s.ask("a", "py", {"code": "import os"}), final=False)
    s.reload_rules(banning("socket", present))
    s.result("a", s.ask("a", "py", {"code": "import os, sys"}), final=False)

    def replayed(document, *options):
        (tmp_path / "new.yaml").write_text(yaml.safe_dump(document))
        return s.run("rules", "replay", tmp_path / "new.yaml", *options, check=False)

    assert replayed(present, "--since=1h").stdout.startswith("157 replayed: 0 loosened, 0 tight")
    found = json_lines(replayed(banning("sys", rules(ALLOW)), "--json").stdout)
    assert [(c["change"], c["old"]["verdict"]) for c in found] == [
        *[("loosened", "ask")] * 4,
        ("loosened", "deny"),
        ("undecided", "ask"),
        ("tightened", "ask"),
    ]
    assert (found[3]["id"], found[3]["status"]) == (rejected, "rejected")
    assert "no request was found" in replayed(present, "--agent=b").stderr

    summary, suggestion = yaml.safe_load_all(s.run("rules", "suggest").stdout)
    assert (summary["spared"], summary["requests"]) == (3, 157)
    assert suggestion["rules"][-1]["when"] == {"n": {"min": 1, "max": 3}}
