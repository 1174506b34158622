"""`warden check --explain`, watched rules, and `warden rules test`."""

import pytest

from harness import json_lines
from harness.rule_files import rule_file

RULES = """\
version: 1
programs: [kubectl]
agents:
  a: {auth: topic, tools: [shell, pay, read]}
  b: {auth: topic, tools: [shell]}
tools:
  shell: {parameters: {command: {type: command}}}
  read: {marks: [private]}
  pay:
    parameters:
      amount: {type: number}
      to: {type: object, fields: {country: {type: string}}, optional: true}
rules:
  - id: pods
    tool: shell
    when:
      command:
        words: 'kubectl get pod **'
        flags: {namespace: [shop]}
    then: allow
  - {id: grep, tool: shell, when: {command: {words: 'grep **'}}, then: allow}
  - {id: only-b, tool: shell, agent: b, when: {command: {words: 'ls **'}}, then: allow}
  - {id: small, tool: pay, when: {amount: {min: 0, max: 100}}, then: allow}
  - id: abroad
    tool: pay
    when: {to: {country: {not: {is: DE}}}}
    unless: {amount: {below: 1}}
    then: ask
  - {id: weekend, tool: pay, hours: Sat-Sun 00:00-24:00 UTC, then: deny}
  - {id: daily, tool: pay, over: {sum: amount, max: 150, within: 1d}, then: ask}
  - {id: tainted, tool: pay, marked: private, then: deny, alert: true}
  - {id: reads, tool: read, then: allow}
"""
WATCHED = """\
  - {id: w-ask, tool: pay, when: {amount: {is: 7}}, then: ask, alert: true, mode: watch}
  - {id: w-allow, tool: pay, when: {amount: {is: 101}}, then: allow, mode: watch}
  - {id: w-limit, tool: pay, over: {calls: 2, within: 1d}, then: deny, mode: watch}
  - {id: w-mark, tool: pay, when: {amount: {is: 7}}, marks: [private], then: allow, mode: watch}
"""


def shell(command):
    return {"tool_name": "shell", "parameters": {"command": command}}


def pay(amount, **more):
    return {"tool_name": "pay", "parameters": {"amount": amount} | more}


@pytest.fixture
def check(warden, tmp_path):
    def run(requests, *words, rules=RULES):
        (tmp_path / "r.yaml").write_text(rules)
        words = "--rules", "r.yaml", "--agent", "a", "--now", "2026-12-22T10:00:00Z", *words
        done = warden("check", *words, input=requests, cwd=tmp_path)
        assert done.returncode < 2, done.stderr
        return json_lines(done.stdout) if "--json" in words else done.stdout

    return run


def test_people_see_the_parts_and_the_near_misses(check):
    assert check(shell("kubectl get po -n prod | grep x"), "--explain").splitlines()[2:] == [
        '        parsed: {"command":"kubectl get po -n prod | grep x"}',
        "        part 1, not covered: `kubectl get pod` with --namespace=prod",
        "        part 2: `grep x`",
        "        matched: grep (allow, r.yaml:21:5) on part 2",
        "        near: pods (allow, r.yaml:14:5)",
        "            command is `kubectl get pod` with --namespace=prod, which fails "
        "flags: {namespace: [shop]} (line 19)",
        "        missed: only-b",
    ]


ROWS = [
    (shell("kubectl -n shop get po -w"), "pods", "matched", "does not name the flag watch"),
    (shell("X=1 grep x"), "grep", "matched", "every variable"),
    (shell("grep x >/etc/x"), "grep", "matched", "every redirect"),
    (shell("grep $x"), "grep", "matched", "opaque: true"),
    (shell("kubectl get secret"), "pods", "near", "fails words:"),
    (shell("ls"), "only-b", "near", "the agent is a, which fails agent: b"),
    (shell("ls"), "pods", "missed", "fails words:"),
    (pay("100.5"), "small", "near", "amount is 100.5, which fails max: 100"),
    (pay(5, to={"country": "DE"}), "abroad", "near", 'to.country is "DE", which fails not:'),
    (pay(5), "abroad", "near", "to is absent"),
    (pay(0.25, to={"country": "FR"}), "abroad", "near", "switched off by unless:"),
    (pay(0), "weekend", "near", "the time is 2026-12-22T10:00:00.000Z"),
    (pay(100), "daily", "near", "the total is 110.25, which fails over:"),
    (pay(50), "daily", "matched", "the total is 160.25, which meets over:"),
    (pay(1), "tainted", "near", "the marks are [], which fails marked: private"),
]


def test_the_failing_condition_is_named_and_no_verdict_changes(check):
    requests = [row[0] for row in ROWS] + [pay("x"), {"tool_name": "none", "parameters": {}}]
    answers = check(requests, "--json", "--explain")
    told = [answer.pop("explain") for answer in answers]
    assert answers == check(requests, "--json")
    for (request, rule, outcome, phrase), explained in zip(ROWS, told, strict=False):
        [entry] = [e for e in explained["rules"] if e["id"] == rule]
        [note] = entry["notes"]
        assert (entry["outcome"], phrase in note["text"]) == (outcome, True), (request, entry)
    assert told[7]["repairs"] == ["amount was a number in quotes"]
    assert told[7]["parameters"] == {"amount": 100.5}
    assert told[-1]["rules"] == told[-2]["rules"] == []


def test_an_explanation_keeps_hostile_text_as_text(check):
    shown = check([pay(5, to={"country": "\x1b[2J\u202e"}), shell("'\x1b\n' x")], "--explain")
    assert "parsed:" in shown and "\x1b" not in shown and "\u202e" not in shown


def test_watched_rules_say_what_they_would_do_and_change_nothing(check):
    requests = [pay(7), pay(101), pay(100), pay(1), pay(50)]
    answers = check(requests, "--json", "--explain", rules=RULES + WATCHED)
    assert [a.pop("explain")["alerts"] for a in answers] == [[]] * 5
    assert [a.pop("watch", None) for a in answers] == [
        {"rules": ["w-ask", "w-mark"], "verdict": "ask", "rule": "w-ask"},
        {"rules": ["w-allow"], "verdict": "allow", "rule": "w-allow"},
        None,
        {"rules": ["w-limit"], "verdict": "deny", "rule": "w-limit"},
        {"rules": ["w-limit"], "verdict": "deny", "rule": "w-limit"},
    ]
    assert answers == check(requests, "--json")
    assert [a["verdict"] for a in answers] == ["allow", "deny", "allow", "allow", "ask"]
    shown = check(pay(7), rules=RULES + WATCHED)
    assert "watch: with w-ask, w-mark enforced it would be ask (rule w-ask)" in shown


def test_a_watched_rule_cannot_ask_for_a_check_of_the_code(warden, tmp_path):
    run = "run: {kind: code, language: python, source: '${code}'}"
    rule = "id: r, when: {code: {imports: os}}, then: deny, mode: "
    for mode, code in ("enforce", 0), ("watch", 2):
        (tmp_path / "r.yaml").write_text(rule_file("code: {type: string}", [rule + mode], run))
        done = warden("check", "--rules", tmp_path / "r.yaml", "--agent", "a")
        assert (done.returncode, "a watched rule cannot" in done.stderr) == (code, code == 2)


CASES = """\
agent: a
tool: pay
now: 2026-12-22T10:00:00Z
cases:
  - {parameters: {amount: 50}, times: 3, expect: allow, rule: small, alerts: []}
  - {parameters: {amount: 1}, expect: ask, rule: daily, reason: needs a person}
  - {parameters: {amount: 1}, now: 2026-12-24T10:00:00Z, expect: allow}
  - {parameters: {amount: -1}, expect: deny, rule: null}
  - {tool: read, expect: allow}
  - {parameters: {amount: 1}, expect: deny, alerts: [tainted]}
  - {request: '{"name": "pay"}', expect: invalid}
"""


@pytest.fixture
def run_cases(warden, tmp_path):
    def run(cases, *words):
        (tmp_path / "r.yaml").write_text(RULES)
        (tmp_path / "r.cases.yaml").write_text(cases)
        return warden("rules", "test", "--rules", *(words or ["r.yaml"]), cwd=tmp_path)

    return run


def test_cases_share_memory_in_a_file_and_unreached_rules_are_listed(run_cases):
    done = run_cases(CASES)
    *unreached, summary = done.stdout.splitlines()
    assert (done.returncode, summary) == (0, "7 passed, 0 failed, 5 rules not reached")
    assert unreached[0] == 'r.yaml:14:5: no case reaches the rule "pods"'
    assert run_cases(CASES, ".", "--strict").returncode == 1
    assert "14 passed, 0 failed" in run_cases(CASES, ".", "r.cases.yaml", "r.cases.yaml").stdout


@pytest.mark.parametrize(
    ("old", "new", "code", "phrase"),
    [
        ("times: 3", "times: 4", 1, "r.cases.yaml:5:50: expected allow, got ask in round 4"),
        ("rule: small", "rule: null", 1, "expected no rule to decide"),
        ("rule: daily", "rule: small", 1, "expected small to decide"),
        ("a person", "a dog", 1, 'expected "needs a dog" in the reason'),
        ("[tainted]", "[]", 1, "expected no alert of tainted"),
        ("alerts: []", "alerts: small", 1, "expected an alert of small"),
        ("alerts: []", "watch: deny", 1, "expected deny with the watched rules, got allow"),
        ("tool: read", "tool: raed", 2, 'r.cases.yaml:9:12: unknown tool "raed"'),
        ("expect: ask", "expcet: ask", 2, 'did you mean "expect"'),
        ("agent: a\n", "", 2, "name the agent"),
    ],
    ids=range(10),
)
def test_a_wrong_case_fails_and_says_where(run_cases, old, new, code, phrase):
    done = run_cases(CASES.replace(old, new))
    assert (done.returncode, phrase in done.stdout + done.stderr) == (code, True), done
