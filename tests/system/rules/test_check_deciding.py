"""How the rules that match a request make one verdict."""

from itertools import permutations

import pytest

from harness.rule_files import answers, check, rule_file, verdicts


def decided(*args, **options):
    return [(answer["verdict"], answer["rule"]) for answer in answers(*args, **options)]


def test_deny_beats_ask_beats_allow_in_any_order(tmp_path):
    rules = [
        "id: a, then: allow, when: {n: {min: 1}}",
        "id: z9, then: ask, when: {n: {min: 2}}",
        "id: z10, then: ask, when: {n: {min: 3}}",
        "id: m, then: deny, when: {n: {min: 4}}",
    ]
    for order in permutations(rules):
        text = rule_file("n: {type: integer}", order)
        assert decided(tmp_path, text, [{"n": n} for n in range(5)]) == [
            ("deny", None),
            ("allow", "a"),
            ("ask", "z9"),
            ("ask", "z10"),
            ("deny", "m"),
        ]


def test_the_tool_is_looked_at_before_its_parameters(tmp_path):
    text = rule_file("", ["id: r, then: allow"]).replace("tools:\n", "tools:\n  hidden: {}\n")
    [unknown] = answers(tmp_path, text, [{"x": 1}], tool="hiden")
    assert unknown["verdict"] == "invalid"
    assert "hidden" not in unknown["reason"] and "its tools are: t" in unknown["reason"]
    assert decided(tmp_path, text, [{"x": 1}], tool="hidden") == [("deny", None)]
    assert decided(tmp_path, text, [{"x": 1}, {}]) == [("invalid", None), ("allow", "r")]


def test_a_rule_that_names_agents_is_for_them_alone(tmp_path):
    text = rule_file("", ["id: all, then: allow, agent: [a, b]", "id: r, then: deny, agent: b"])
    assert decided(tmp_path, text, [{}], agent="a") == [("allow", "all")]
    assert decided(tmp_path, text, [{}], agent="b") == [("deny", "r")]


def test_unless_has_to_hold_as_a_whole(tmp_path):
    text = rule_file(
        "x: {type: boolean}, y: {type: boolean, optional: true}",
        ["id: r, then: allow, unless: {x: {is: true}, y: {is: true}}"],
    )
    cases = [{"x": True, "y": True}, {"x": True, "y": False}, {"x": False, "y": True}, {"x": True}]
    assert verdicts(tmp_path, text, cases) == ["deny", "allow", "allow", "allow"]


@pytest.mark.parametrize(
    "rule",
    [
        "then: deny, when: {s: {matches: %s}}",
        "then: allow, when: {s: {not: {matches: %s}}}",
        "then: allow, unless: {s: {matches: %s}}",
    ],
)
def test_what_cannot_be_evaluated_denies(tmp_path, rule):
    rules = ["id: all, then: allow", "id: r, " + rule % r"'(a|aa)+\d'"]
    hard, easy = answers(
        tmp_path, rule_file("s: {type: string}", rules), [{"s": "a" * 80 + "!1"}, {"s": "aa!1"}]
    )
    assert (hard["verdict"], hard["rule"], easy["verdict"]) == ("deny", "r", "allow")
    assert "could not be evaluated" in hard["reason"]


COMMAND_RULES = [
    "id: a-bare, then: allow, when: {c: {words: 'git log'}}",
    "id: b-oneline, then: allow, when: {c: {words: 'git log', flags: {oneline: any}}}",
    "id: c-look, then: allow, when: {c: {words: '{ls,cat} **'}}, unless: {c: {words: 'cat key'}}",
    "id: d-push, then: ask, when: {c: {words: 'git push **', flags: {tags: any}}}",
    "id: e-force, then: allow, when: {c: {words: 'git push x', flags: {force: any}}}",
    "id: f-rm, then: deny, when: {c: {words: 'rm **'}}, unless: {c: {words: 'rm t'}}",
    "id: g-rm, then: allow, when: {c: {words: 'rm t'}}",
    "id: h-exact, then: allow, when: {c: {is: 'A=1 make | tee >/log'}}",
    "id: i-deploy, then: ask, when: {c: {is: make deploy}}",
]


@pytest.mark.parametrize(
    ("command", "verdict", "rule"),
    [
        ("ls | cat; git log", "allow", "a-bare"),
        ("git log --oneline", "allow", "b-oneline"),
        ("ls; cat key", "deny", None),
        ("ls && git push", "ask", "d-push"),
        ("git push; id", "deny", None),
        ("git push y --force", "deny", None),
        ("git push x --force", "ask", "d-push"),
        ("rm t", "allow", "g-rm"),
        ("rm t; rm u", "deny", "f-rm"),
        ("id; git push; rm u", "deny", "f-rm"),
        ("A=1 make|tee > /log", "allow", "h-exact"),
        ("A=2 make | tee >/log", "deny", None),
        ("ls; make deploy", "ask", "i-deploy"),
        ("id; make deploy", "deny", None),
    ],
)
def test_each_part_of_a_command_is_judged_alone(tmp_path, command, verdict, rule):
    text = rule_file("c: {type: command}", COMMAND_RULES)
    assert decided(tmp_path, text, [{"c": command}]) == [(verdict, rule)]


def test_every_combination_of_two_commands_needs_a_rule(tmp_path):
    text = rule_file(
        "c: {type: command}, d: {type: command, optional: true}",
        [
            "id: one, then: allow, when: {c: {words: a}, d: {words: '{x,y}'}}",
            "id: two, then: allow, when: {c: {words: b}, d: {words: x}}",
            "id: three, then: allow, when: {c: {words: c}}",
        ],
    )
    cases = [
        ({"c": "a; b", "d": "x"}, "allow"),
        ({"c": "a", "d": "x; y"}, "allow"),
        ({"c": "a; b", "d": "x; y"}, "deny"),
        ({"c": "c"}, "allow"),
        ({"c": "c", "d": "x >/f"}, "deny"),
        ({"c": "a;" * 64, "d": "x;" * 64}, "allow"),
        ({"c": "a;" * 65, "d": "x;" * 64}, "deny"),
    ]
    assert verdicts(tmp_path, text, [given for given, _ in cases]) == [want for _, want in cases]


@pytest.mark.parametrize(
    ("parameters", "reason"),
    [
        ({"mdoe": "a"}, 'no parameter "mdoe" (did you mean "mode"?); its parameters are: mode, to'),
        ({}, 'The parameter "mode" is missing; its type is string.'),
        ({"mode": "c"}, 'The parameter "mode" must be one of: a, b.'),
        ({"mode": 1}, "must be a string, not a number"),
        ({"mode": "a", "to": [{"n": 1}, {"n": 0}]}, '"to[1].n" must be at least 1'),
        ({"mode": "a", "to": [{"m": 1}]}, '"to[0]" has no field "m"'),
        ({"x" * 100_000: 1}, 'xxx..."'),
        ({"mode": "x" * 100_000}, "must be one of"),
    ],
    ids=range(8),
)
def test_an_invalid_request_is_told_what_would_be_right(tmp_path, parameters, reason):
    text = rule_file(
        "mode: {type: string, one_of: [a, b]}, to: {type: list, optional: true, "
        "items: {type: object, fields: {n: {type: integer, min: 1}}}}"
    )
    [answer] = answers(tmp_path, text, [parameters])
    assert answer["verdict"] == "invalid"
    assert reason in answer["reason"] and len(answer["reason"]) < 200


def test_any_whole_exception_of_a_list_switches_a_rule_off(tmp_path):
    unless = "[{c: {words: ls}, n: {is: 1}}, {c: {words: id}, n: {max: 2}}, {n: {is: 9}}]"
    rules = ["id: usual, then: allow", f"id: asks, then: ask, unless: {unless}"]
    text = rule_file("c: {type: command}, n: {type: integer}", rules)
    rows = [("ls", 1), ("id", 2), ("ls; id", 1), ("pwd", 9), ("ls", 2), ("ls; id", 2), ("pwd", 1)]
    found = verdicts(tmp_path, text, [{"c": c, "n": n} for c, n in rows])
    assert found == ["allow"] * 4 + ["ask"] * 3
    for bad, complaint in (("[]", "1 to 64"), ("[{n: {is: 1}}, {}]", "always holds")):
        assert complaint in check(tmp_path, text.replace(unless, bad)).stderr
