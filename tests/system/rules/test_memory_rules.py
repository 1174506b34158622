"""Limits, marks, order and the breaker as `warden check` and `warden exec` have them."""

import json
import re

import pytest
import yaml
from jsonschema import Draft202012Validator

from harness import schemas
from harness.programs import ROOT, json_lines
from harness.rule_files import answers, check, rule_file, verdicts
from harness.terminal import on_terminal

ALLOW = "id: usual, then: allow"
AMOUNT = "n: {type: number}"
DOCS = (ROOT / "docs/stateful-rules.md").read_text()


def limited(parameters, over, then="deny", more=""):
    return rule_file(parameters, [ALLOW, f"id: limit, then: {then}, over: {{{over}}}, {more}"])


@pytest.mark.parametrize(
    "amounts, expected",
    [
        ("300 200 0.000001 0", "allow allow deny allow"),
        ("300 300 200", "allow deny allow"),
        ("499.7 0.1 0.1 0.1 1e-900", "allow allow allow allow deny"),
        ("400 -400 101 -100 1", "allow deny deny allow deny"),
        ("1e30 18446744073709.551617 9223372036854.775808 1e999999 500", "deny " * 4 + "allow"),
    ],
)
def test_a_sum_is_exact_and_never_wound_back(tmp_path, amounts, expected):
    rules = limited(AMOUNT, "sum: n, max: 500, within: 1h")
    assert verdicts(tmp_path, rules, [f'{{"n": {n}}}' for n in amounts.split()]) == expected.split()


def test_what_waits_counts_but_not_against_itself(tmp_path):
    rules = rule_file(
        AMOUNT,
        ["id: asks, then: ask", "id: limit, then: deny, over: {sum: n, max: 500, within: 1h}"],
    )
    asked = [{"n": n} for n in (300, 300, 201, 200)]
    assert verdicts(tmp_path, rules, asked) == ["ask", "ask", "deny", "ask"]


def test_huge_amounts_that_wait_do_not_wrap_round(tmp_path):
    rules = limited(AMOUNT, "sum: n, max: 500, within: 1h", then="ask")
    asked = [f'{{"n": {i}e40}}' for i in range(1, 40)]
    assert set(verdicts(tmp_path, rules, [x for a in asked for x in (a, {"n": 1})])) == {"ask"}


def test_a_sum_goes_through_lists_and_objects(tmp_path):
    pay = "pay: {type: list, items: {type: object, fields: {n: {type: integer}}}}"
    asked = [{"pay": [{"n": n} for n in ns]} for ns in ([3, 3], [3, 2], [], [4])]
    rules = limited(pay, "sum: pay.n, max: 10, within: 1h")
    assert verdicts(tmp_path, rules, asked) == ["allow", "deny", "allow", "allow"]


@pytest.mark.parametrize(
    "declared, first, same, other",
    [
        ("{type: string}", "Acme", " ACME ", "Apex"),
        ("{type: url}", "https://a.test/1", "https://A.test/2?x", "https://b.test/1"),
        (
            "{type: list, items: {type: email}}",
            ["a@x.test"],
            ["b@x.test", "A@x.test"],
            ["b@x.test"],
        ),
    ],
)
def test_each_value_has_a_count(tmp_path, declared, first, same, other):
    rules = limited(f"v: {declared}", "calls: 1, within: 1h, per: v")
    found = answers(tmp_path, rules, [{"v": v} for v in (first, same, other)])
    assert [a["verdict"] for a in found] == ["allow", "deny", "allow"]
    assert 'limit of 1 call for one "v" within 1h' in found[1]["reason"]


def test_each_part_of_a_command_is_a_call(tmp_path):
    rules = rule_file(
        "c: {type: command}",
        [
            "id: any, then: allow, when: {c: {words: '{echo,reboot} **'}}",
            "id: limit, then: deny, when: {c: {words: 'reboot **'}}, over: {calls: 2, within: 1h}",
        ],
    )
    asked = ["reboot a; reboot b; reboot c", "echo; echo; reboot a && reboot b", "reboot", "echo"]
    assert verdicts(tmp_path, rules, [{"c": c} for c in asked]) == ["deny", "allow"] * 2


def test_a_watched_limit_is_counted_and_changes_nothing(tmp_path, warden):
    path = tmp_path / "rules.yaml"
    path.write_text(limited("", "calls: 2, within: 1h", more="mode: watch"))
    asked = [{"tool_name": "t", "parameters": {}}] * 3
    done = warden("check", "--rules", path, "--agent", "a", "--json", input=asked, check=True)
    assert [a.get("watch", {}).get("verdict") for a in json_lines(done.stdout)] == [
        None,
        None,
        "deny",
    ]


def test_a_rule_that_does_not_hold_covers_nothing(tmp_path):
    rules = rule_file(
        "v: {type: string}",
        [
            "id: read, then: allow, when: {v: {is: read}}, marks: seen",
            "id: write, then: allow, when: {v: {is: write}}, marked: {none: seen}",
            "id: probe, then: deny, when: {v: {is: probe}}, marks: odd",
            "id: odd, then: ask, marked: {any: [odd]}",
        ],
    )
    asked = [{"v": v} for v in ("write", "read", "write", "probe", "read")]
    assert verdicts(tmp_path, rules, asked) == ["allow", "allow", "deny", "deny", "ask"]


def test_the_example_of_the_manual(tmp_path, warden):
    text, messages = re.findall(r"```yaml\n(.*?)```", DOCS, re.S)
    schema = json.loads((schemas.FOLDER / "rules.schema.json").read_text())
    document = yaml.safe_load(text)
    document["tools"] |= yaml.safe_load(messages)["tools"]
    Draft202012Validator(schema).validate(document)
    mail = ("send_mail", {"to": "a@x.test"})
    steps = [
        (("refund", {"customer": "c1", "amount": 300}), "usual"),
        (("refund", {"customer": "c2", "amount": 300}), "refunds-a-day"),
        (("read_ticket", {}), "usual"),
        (mail, "usual"),
        (("read_customer", {}), "usual"),
        (mail, "may-leak"),
        (("deploy", {}), None),
        (("run_tests", {}), "usual"),
        (("deploy", {}), "tested"),
    ]
    lines = [{"tool_name": tool, "parameters": p} for (tool, p), _ in steps]
    done = check(tmp_path, text, lines, agent="support")
    assert [a["rule"] for a in json_lines(done.stdout)] == [rule for _, rule in steps]


def test_exec_goes_by_how_the_last_run_really_ended(tmp_path, warden):
    path = tmp_path / "rules.yaml"
    path.write_text("""
version: 1
agents: {a: {auth: topic, tools: [test, deploy]}}
tools:
  test:
    parameters: {commit: {type: string}, code: {type: integer}}
    run: {kind: code, language: shell, source: 'exit ${code}'}
    marks: [untrusted, private]
  deploy: {parameters: {commit: {type: string}}}
rules:
  - {id: usual, tool: [test, deploy], then: allow}
  - {id: untested, tool: deploy, until: {tool: test, same: commit}, then: deny}
""")
    steps = [
        ("deploy", "s", {"commit": "a"}, "denied"),
        ("test", "s", {"commit": "a", "code": 0}, "succeeded"),
        ("deploy", "s", {"commit": "a"}, "allowed"),
        ("deploy", "s", {"commit": "b"}, "denied"),
        ("deploy", "other", {"commit": "a"}, "denied"),
        ("test", "s", {"commit": "a", "code": 1}, "failed"),
        ("deploy", "s", {"commit": "a"}, "denied"),
    ]
    lines = [{"tool_name": t, "session_id": s, "parameters": p} for t, s, p, _ in steps]
    printed = warden("exec", "--rules", path, "--agent", "a", input=lines).stdout
    results = [schemas.parse("results", line) for line in printed.splitlines()]
    assert [r["status"] for r in results] == [step[3] for step in steps]
    for step, result in zip(steps, results, strict=True):
        assert result.get("marks") == (["private", "untrusted"] if step[0] == "test" else None)
    assert 'test has to succeed in this session with the same "commit"' in results[0]["reason"]


def test_an_order_that_no_agent_can_keep_fails_to_load(tmp_path):
    text = """
version: 1
agents: {a: {auth: topic, tools: [deploy]}, b: {auth: topic, tools: [test]}}
tools: {test: {run: {kind: command, command: ['true']}}, deploy: {}}
rules: [{id: tested, tool: deploy, after: test, then: allow}]
"""
    assert "no agent that has deploy can run test" in check(tmp_path, text).stderr
    assert check(tmp_path, text.replace("[test]", "[test, deploy]")).returncode == 0


def test_messages_in_one_process_keep_their_order_sender_marks_and_cap(tmp_path, warden):
    (tmp_path / "rules.yaml").write_text("""
version: 1
agents: {a: {auth: topic, tools: [tell, inbox, read]}}
tools:
  tell: {parameters: {n: {type: string}}, run: {kind: message, to: a, text: '${n}'}}
  inbox: {run: {kind: inbox}}
  read: {marks: [untrusted]}
rules: [{id: usual, tool: [tell, inbox, read], then: allow}]
""")
    inbox, read = ({"tool_name": name, "parameters": {}} for name in ("inbox", "read"))
    tell = [{"tool_name": "tell", "parameters": {"n": str(n)}} for n in range(101)]
    lines = [inbox, tell[0], read, *tell[1:], inbox, inbox, tell[100]]
    done = warden("exec", "--rules", tmp_path / "rules.yaml", "--agent", "a", input=lines)
    empty, *sent, refused, first, second, again = json_lines(done.stdout)
    assert empty["status"] == "succeeded" and "output" not in empty
    assert {result["status"] for result in sent} == {"succeeded", "allowed"}
    assert (refused["status"], again["status"]) == ("failed", "succeeded")
    got = [(r["output"]["from"], r["output"]["stdout"], r.get("marks")) for r in (first, second)]
    assert got == [("a", "0", None), ("a", "1", ["untrusted"])]


def test_the_terminal_shows_where_a_value_first_appeared(tmp_path):
    (tmp_path / "rules.yaml").write_text("""
version: 1
agents: {a: {auth: topic, tools: [fetch, mail]}}
tools:
  fetch:
    parameters: {own: {type: string, pattern: '[a-z@.]+'}}
    run: {kind: code, language: shell, source: 'echo ${own}; printf "EVE@%s" x.test'}
    marks: [untrusted]
  mail: {parameters: {to: {type: list, items: {type: email}}}}
rules: [{id: usual, tool: fetch, then: allow}, {id: asks, tool: mail, then: ask}]
""")
    fetch = {"tool_name": "fetch", "request_id": "f-1", "parameters": {"own": "own@x.test"}}
    mail = {"tool_name": "mail", "parameters": {"to": ["own@x.test", "eve@x.test", "new@x.test"]}}
    argv = ["exec", "--rules", tmp_path / "rules.yaml", "--agent", "a"]
    _, shown = on_terminal(argv, mail, b"n\n", before=[fetch])
    assert re.findall(r"untrusted output of (.*)\r", shown) == ["fetch (request f-1): eve@x.test"]


RUN = "run: {kind: command, command: ['true']}"


@pytest.mark.parametrize(
    "tool, rule, complaint",
    [
        ("marks: untrusted", "then: ask, marked: untrustd", 'did you mean "untrusted"'),
        ("", "then: ask, marked: {none: [x]}", 'nothing sets the mark "x"'),
        ("", "then: ask, mode: watch, marks: x, marked: x", 'nothing sets the mark "x"'),
        ("marks: [x, y]", "then: ask, marked: [x, y]", "say which is meant"),
        ("marks: x", "then: ask, marked: {all: x, none: x}", "both there and not there"),
        ("marks: x", "then: ask, marked: {}", "it is empty"),
        ("", "then: ask, marks: ['a,b']", "a mark's name is"),
        ("", "then: allow, over: {calls: 1, within: 1h}", "only what is over the limit"),
        ("", "then: ask, over: {calls: 1}", "within"),
        ("", "then: ask, over: {calls: 1, sum: n, within: 1h}", "give either"),
        ("", "then: ask, over: {calls: 1, max: 2, within: 1h}", 'goes with "sum"'),
        ("", "then: ask, over: {sum: m, max: 1, within: 1h}", 'unknown parameter "m"'),
        ("", "then: ask, over: {sum: c, max: 1, within: 1h}", "can be summed"),
        ("", "then: ask, over: {sum: maybe, max: 1, within: 1h}", "would not be counted"),
        ("", "then: ask, over: {sum: n, max: 1e13, within: 1h}", "up to 1e12"),
        ("", "then: ask, over: {sum: n, max: -1, within: 1h}", "above 0"),
        ("", "then: ask, over: {calls: 1, within: 1h, per: c}", "endless spellings"),
        ("", "then: allow, after: t", "never learns whether it succeeded"),
        (RUN, "then: deny, after: t", "a new session would get round this"),
        (RUN, "then: allow, until: t", "a new session would get round this"),
        (RUN, "then: allow, after: {tool: t, same: x}", 'unknown parameter "x"'),
        (RUN, "then: allow, after: {tool: t, within: 31d}", "remembered for"),
        ("run: {kind: message, to: b, text: hi}", "then: allow", "nobody could read"),
        ("run: {kind: message, to: z, text: hi}", "then: allow", 'unknown agent "z"'),
        ("run: {kind: inbox}, pool: p", "then: allow", "carries out itself"),
    ],
)
def test_what_could_not_work_fails_to_load(tmp_path, tool, rule, complaint):
    parameters = AMOUNT + ", c: {type: command}, maybe: {type: integer, optional: true}"
    done = check(tmp_path, rule_file(parameters, [f"id: r, {rule}"], tool))
    assert done.returncode == 2 and complaint in done.stderr, done.stderr
    assert re.search(r"rules\.yaml:[79]:\d+: ", done.stderr)
