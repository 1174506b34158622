"""Unions, maps, tuples and recursive types: what fits them, and how rules look inside."""

import json

import pytest

from harness.replays import lines
from harness.rule_files import answers, check, rule_file, verdicts
from harness.web import ask, signed_in

STRING, ANY = "{type: string}", "{type: any}"
NULLABLE = "{type: string, nullable: true}"
MAP = f"{{type: object, others: {STRING}}}"
OPEN = f"{{type: object, fields: {{id: {STRING}}}, others: {ANY}}}"
TUPLE = f"{{type: list, first: [{STRING}, {{type: number}}]}}"
SECRET = "{type: object, fields: {pin: {type: string, sensitive: true}}}"
TREE = "{type: ref, name: node}"
TYPES = (
    "types: {node: {type: object, fields: {label: {type: string},"
    f" kids: {{type: list, optional: true, items: {TREE}}}}}}}}}"
)


def union(*alternatives):
    return f"{{type: union, any_of: [{', '.join(alternatives)}]}}"


def shape(kind, field):
    fields = f"kind: {{type: string, one_of: [{kind}]}}, {field}: {{type: number}}"
    return f"{{type: object, fields: {{{fields}}}}}"


def tree(*labels):
    return {"label": labels[0]} | ({"kids": [tree(*labels[1:])]} if labels[1:] else {})


SHAPES = union(shape("circle", "r"), shape("box", "w"))
AMOUNT = union("{type: number}", STRING)
ONE_OR_MANY = union(STRING, f"{{type: list, items: {STRING}}}")
ID = {"id": "a"}
CIRCLE, BOX = {"kind": "circle", "r": 9}, {"kind": "box", "w": 9}

# A declaration, a condition, and values for which it holds, does not hold, and cannot apply.
CONDITIONS = [
    (AMOUNT, "{above: 100}", [101], [5], ["500", "x"]),
    (AMOUNT, "{is: 5}", [5, 5.0], [6], ["5", "05"]),
    (AMOUNT, "{is: [5, all]}", [5, "all"], [6, "5"], []),
    (AMOUNT, "{is_a: number, above: 100}", [101], [5, "500"], []),
    (ONE_OR_MANY, "{is: ceo}", ["ceo"], ["cto"], [["ceo"]]),
    (ONE_OR_MANY, "{any: {is: ceo}}", [["a", "ceo"]], [["a"], []], ["ceo"]),
    (union("{type: path}", STRING), "{under: /etc}", ["/etc//a"], ["/a"], ["/a/../etc"]),
    (union("{type: path}", STRING), "{is: /etc}", ["/etc/."], ["/a"], ["/a/../etc"]),
    (union("{type: path}", STRING), "{is: [/etc, all]}", ["/etc"], ["/a"], ["/a/../etc"]),
    (union("{type: path}", STRING), "{anywhere: {under: /etc}}", ["/etc"], ["/a"], ["/a/../etc"]),
    (OPEN, "{field: {n: {present: false}}}", [ID], [ID | {"n": 0}], [ID | {"n": None}]),
    (STRING, "{links: {any: {host: a.org}}}", ["a.org/b"], ["b.org"], ["http://me@a.org/b"]),
    (STRING, "{links: {any: {is: 'https://a.org'}}}", ["a.org"], ["b.org"], ["https://me@a.org"]),
    (NULLABLE, "{is: null}", [None], ["null", "a"], []),
    (NULLABLE, "{is: ['null', 5]}", ["null", "5"], [None], []),
    (NULLABLE, "{matches: 'a.*'}", ["ab"], ["b"], [None]),
    (SHAPES, "{r: {above: 5}}", [CIRCLE], [CIRCLE | {"r": 1}], [BOX]),
    (SHAPES, "{kind: {is: circle}, r: {above: 5}}", [CIRCLE], [BOX], []),
    (SHAPES, "{kind: {is: [circle, box]}}", [CIRCLE, BOX], [], []),
    (MAP, "{team: {is: web}}", [{"team": "web"}], [{"team": "a"}, {}], [{"Team": "a"}]),
    (MAP, "{team: {present: false}}", [{"a": "b"}], [{"team": "a"}], []),
    (MAP, "{field: {is: {is: a}, Due date: {is: b}}}", [{"is": "a", "Due date": "b"}], [{}], []),
    (MAP, "{any_key: {matches: 'x-.*'}}", [{"a": "", "x-b": ""}], [{"a": "x-b"}, {}], []),
    (MAP, "{every_value: {is: a}}", [{"b": "a"}], [{"b": "a", "c": "b"}, {}], []),
    (MAP, "{is: {a: b, c: d}}", [{"c": "d", "a": "b"}], [{"a": "b"}], []),
    (OPEN, "{id: {is: a}}", [{"id": "a", "b": 1}], [{"id": "b"}], [{"id": "b", "ID": "a"}]),
    (OPEN, "{field: {n: {min: 3}}}", [{"id": "", "n": 3}], [{"id": ""}], [{"id": "", "n": "3"}]),
    (OPEN, "{any_value: {is: a}}", [{"id": "", "b": "a"}], [{"id": ""}], [{"id": "", "b": ["a"]}]),
    (ANY, "{a: {any: {b: {max: 1}}}}", [{"a": [{"b": 1}]}], [{"a": []}, {}], [{"a": 1}, '{"a":1}']),
    (ANY, "{is: {a: [1]}}", [{"a": [1.0]}], [{"a": [2]}, None], [{"a": ["1"]}]),
    (ANY, "{anywhere: {contains: DROP}}", ["DROP", [{"a": [1, "xDROP"]}]], [{"DROP": 1}], []),
    (ANY, "{anywhere: {is: a}}", [[{"b": "a"}]], [[{"a": "b"}, 1]], []),
    (ANY, "{anywhere: {n: {min: 3}}}", [[{"n": 3}]], [[{"n": 1}, "a"]], [[{"n": "3"}]]),
    ("{type: list, items: {type: path}}", "{anywhere: {contains: b}}", [["/b"]], [["/a"]], []),
    (TUPLE, "{0: {is: a}, 1: {min: 2}}", [["a", 2]], [["a", 1], ["a"], []], []),
    (TUPLE, "{any: {contains: a}}", [["a", 1]], [["b"]], [["b", 1]]),
    (TREE, "{kids: {any: {label: {is: b}}}}", [tree(*"ab")], [tree(*"acb")], []),
    (TREE, "{anywhere: {label: {is: b}}}", [tree("b"), tree(*"aaaaab")], [tree(*"aaa")], []),
]


@pytest.mark.parametrize(("declared", "condition", "holds", "fails", "unclear"), CONDITIONS)
def test_what_cannot_apply_counts_against_the_request(
    tmp_path, declared, condition, holds, fails, unclear
):
    def judged(*rules):
        text = rule_file(f"x: {declared}", rules, TYPES)
        return verdicts(tmp_path, text, [{"x": x} for x in holds + fails + unclear])

    def expected(if_it_holds, otherwise):
        return [if_it_holds] * len(holds) + [otherwise] * len(fails) + ["deny"] * len(unclear)

    rest, on, off = "id: rest, then: allow", f"{{x: {condition}}}", f"{{x: {{not: {condition}}}}}"
    assert judged(f"id: r, then: allow, when: {on}") == expected("allow", "deny")
    assert judged(f"id: r, then: deny, when: {on}", rest) == expected("deny", "allow")
    assert judged(f"id: r, then: allow, unless: {on}") == expected("deny", "allow")
    assert judged(f"id: r, then: deny, unless: {on}", rest) == expected("allow", "deny")
    assert judged(f"id: r, then: deny, when: {off}", rest) == expected("allow", "deny")


@pytest.mark.parametrize("rule", ["when: {x: {present: false}}", "unless: {x: {present: true}}"])
def test_null_does_not_pass_for_a_parameter_that_a_rule_demands(tmp_path, rule):
    rules = ["id: a, then: allow", f"id: d, then: deny, {rule}"]
    text = rule_file("x: {type: string, nullable: true, optional: true}", rules)
    assert verdicts(tmp_path, text, [{"x": "a"}, {}, {"x": None}]) == ["allow", "deny", "deny"]


def test_a_denied_scalar_is_denied_however_its_number_is_written(tmp_path):
    rules = ["id: a, then: allow", "id: d, then: deny, when: {x: {is: 5}}"]
    calls = [{"x": x} for x in (5, 5.0, "5e0", 6, "five")]
    text = rule_file("x: {type: scalar}", rules)
    assert verdicts(tmp_path, text, calls) == ["deny"] * 3 + ["allow"] * 2


def test_a_rule_can_look_at_parameters_that_are_not_declared(tmp_path):
    rules = ["id: a, then: allow", "id: d, then: deny, when: {path: {matches: '/etc.*'}}"]
    rules += ["id: f, then: ask, when: {all_parameters: {field: {force: {is: true}}}}"]
    text = rule_file(f"path: {STRING}", rules, f"all_parameters: {{others: {ANY}}}")
    more = [{"a": 1}, {"force": True}, {"force": False}, {"PATH": "/etc"}]
    assert verdicts(tmp_path, text, [{"path": "/a"} | m for m in more]) == [
        *["allow", "ask", "allow", "deny"]
    ]


def test_a_port_that_is_named_for_one_key_is_not_allowed_for_another(tmp_path):
    rule = "id: r, then: allow, when: {x: {a: {port: 81}, b: {host: h.test}}}"
    text = rule_file("x: {type: object, others: {type: url}}", [rule])
    call = {"x": {"a": "http://h.test:81", "b": "http://h.test:82"}}
    assert verdicts(tmp_path, text, [call]) == ["deny"]
    text = text.replace("host: h.test", "host: h.test, port: 82")
    assert verdicts(tmp_path, text, [call]) == ["allow"]


def executed(warden, folder, text, parameter_sets):
    (folder / "rules.yaml").write_text(text)
    given = lines({"tool_name": "t", "parameters": each} for each in parameter_sets)
    done = warden("exec", "--rules", folder / "rules.yaml", "--agent=a", input=given)
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.parametrize(
    ("declared", "sent", "passed"),
    [
        ("{type: string, nullable: true, optional: true}", None, {"x": None}),
        ("{type: string, nullable: true, default: a}", None, {"x": None}),
        ("{type: string, optional: true}", None, {}),
        (union("{type: boolean}", STRING), "true", {"x": "true"}),
        (union("{type: integer}", "{type: boolean}"), "true", {"x": True}),
        (union(MAP, STRING), '{"a": "b"}', {"x": '{"a": "b"}'}),
        (SHAPES, '{"kind": "box", "w": "1"}', {"x": {"kind": "box", "w": 1}}),
        (ANY, {"b": None, "a": ["1"]}, {"x": {"b": None, "a": ["1"]}}),
    ],
)
def test_only_what_does_not_fit_is_repaired(warden, tmp_path, declared, sent, passed):
    text = rule_file(f"x: {declared}", ["id: r, then: allow"])
    (result,) = executed(warden, tmp_path, text, [{"x": sent}])
    assert json.dumps(result["parameters"]) == json.dumps(passed)


def test_a_job_gets_a_union_s_value_as_text_or_as_json(warden, tmp_path):
    run = "run: {kind: command, command: [echo, 'x=${x}']}"
    text = rule_file(f"x: {ANY}", ["id: r, then: allow"], run)
    results = executed(warden, tmp_path, text, [{"x": x} for x in ("a", None, {"a": [1]})])
    assert [r["output"]["stdout"] for r in results] == ["x=a\n", "x=null\n", 'x={"a":[1]}\n']


@pytest.mark.parametrize(
    ("declared", "sent", "reason"),
    [
        (NULLABLE, 1, '"x" must be a string or null, not a number'),
        (SHAPES, {"kind": "box", "w": []}, '"x.w" must be a number, not'),
        (SHAPES, {"kind": "box"}, '; or else the parameter "x.w" is missing'),
        (MAP, {"Due date": 1}, '"x.Due date" must be a string'),
        (TUPLE, ["a", 1, 2], '"x" must have at most 2 items'),
        (TREE, {"label": "", "kids": [{}]}, '"x.kids[0].label" is missing'),
        (f"{{type: any, also: [{MAP}]}}", {"a": 1}, '"x.a" must be a string'),
        (f"{{type: union, exactly_one_of: [{ANY}, {STRING}]}}", "a", "may fit only one"),
    ],
)
def test_a_misfit_is_explained(tmp_path, declared, sent, reason):
    (answer,) = answers(tmp_path, rule_file(f"x: {declared}", tool=TYPES), [{"x": sent}])
    assert answer["verdict"] == "invalid" and reason in answer["reason"]


@pytest.mark.parametrize(
    ("declared", "rule", "types", "error"),
    [
        (SHAPES, "when: {x: {kind: {is: cirlce}}}", "", "this value can never occur"),
        (SHAPES, "when: {x: {radius: {min: 1}}}", "", 'unknown object field or condition "radius"'),
        (ANY, "when: {x: {matchs: a}}", "", 'did you mean "matches"'),
        (ANY, "when: {x: {a: {matches: '('}}}", "", "bad regular expression"),
        (OPEN, "when: {x: {idd: {is: a}}}", "", "write field: {NAME: ...}"),
        (TUPLE, "when: {x: {2: {is: a}}}", "", "0 to 1"),
        (AMOUNT, "when: {x: {is_a: list}}", "", "this never holds"),
        (AMOUNT, "over: {sum: x, max: 1, within: 1h}", "", "a limit cannot count"),
        (union("{type: command}"), "", "", "nor in a union"),
        (TREE, "", "", 'the tool has no "types"'),
        (TREE, "", f"types: {{node: {union(TREE, STRING)}}}", "leads back to itself"),
        (TREE, "", "types: {node: {type: string, sensitive: true}}", "put that on the parameter"),
    ],
)
def test_a_mistake_does_not_load(tmp_path, declared, rule, types, error):
    done = check(tmp_path, rule_file(f"x: {declared}", [f"id: r, then: deny, {rule}"], types))
    assert done.returncode == 2 and error in done.stderr, done.stderr


def test_keys_of_a_framework_are_recorded_but_neither_judged_nor_passed_on(stack):
    rules = [
        "id: a, then: allow",
        "id: d, then: deny, when: {all_parameters: {anywhere: {is: c7}}}",
    ]
    text = rule_file(f"x: {STRING}", rules).replace(
        "a: {auth: topic,", "a: {auth: topic, ignored_parameters: [toolCallId, x],"
    )
    s = stack(text, executors=0)
    sent = {"x": "kept", "toolCallId": "c7"}
    request_id = s.ask("a", "t", sent)
    assert s.result("a", request_id)["parameters"] == {"x": "kept"}
    assert "toolCallId" in s.run("audit", "show", request_id, "--json").stdout
    assert s.result("b", s.ask("b", "t", sent))["status"] == "invalid"


def test_keys_that_an_agent_chooses_are_masked_and_shown_as_text(stack):
    declared = f"vault: {{type: any, sensitive: true}}, x: {union(STRING, SECRET)}"
    text = rule_file(declared, ["id: r, then: ask"], f"all_parameters: {{others: {ANY}}}")
    s = stack(text.replace("  a: {auth", "  worker: {auth"), executors=0)
    s.add_user("auditor1", role="auditor")
    s.add_user("approver1")
    vault = {"hunter": {"hunter two": "hunter3"}, "hunters": 1, "[masked] 1": 1}
    sent = {"vault": vault, "x": '{"pin": "hunter4"}', "Asked from a <b>cell": "yes"}
    request_id = ask(s, "t", sent).id

    def page(account):
        return signed_in(s, account).get(f"/requests/{request_id}").text

    assert "hunter two" in page("approver1")
    assert "&quot;Asked from a &lt;b&gt;cell&quot;" in page("approver1")
    assert "[masked] 2" in page("auditor1") and "hunter" not in page("auditor1")
