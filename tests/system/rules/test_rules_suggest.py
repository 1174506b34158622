"""`warden rules suggest`: its output is followed as a person would, and held to `warden check`."""

import random

import pytest

from harness.replays import follow, line, lines, suggest
from harness.rule_files import rule_file, verdicts

ASK = "id: ask, then: ask"
YES, NO = "succeeded", "rejected"


@pytest.fixture
def learn(tmp_path):
    """Returns the summary, the suggestions, and a function for the verdicts once they are taken."""

    def run(text, history, *options):
        (tmp_path / "present.yaml").write_text(text)
        summary, suggestions = suggest(tmp_path / "present.yaml", lines(history), *options)
        assert (tmp_path / "present.yaml").read_text() == text
        after = follow(text, suggestions)
        return summary, suggestions, lambda *sets, **how: verdicts(tmp_path, after, sets, **how)

    return run


def test_a_range_stops_short_of_a_rejection_and_only_for_who_asked(learn):
    rules = [
        "id: all, then: allow",
        "id: big, then: ask, when: {n: {above: 5}}, approval: {group: sre}, alert: true",
        "id: never, then: deny, when: {n: {is: 0}}",
        "id: outvoted, then: allow, when: {n: {is: 10}}",
    ]
    history = [line({"n": n}, YES) for n in (500, 10, 30, 20, 20)]
    history += [line({"n": 100}, NO), line({"n": 15}, "expired"), line({"n": 1}, YES)]
    summary, [found], after = learn(rule_file("n: {type: number}", rules), history)

    assert summary == {"requests": 8, "asks": 7, "spared": 4, "never_fired": ["never"]}
    assert (found["spares"], found["also_allows"]) == (4, 1)
    assert after(*({"n": n} for n in (9, 10, 30, 31, 100))) == [
        "ask",
        "allow",
        "allow",
        "ask",
        "ask",
    ]
    assert after({"n": 20}, agent="b") == ["ask"]
    assert found["rules"][0]["approval"] == {"group": "sre"}
    assert found["rules"][-1]["alert"] is True


def test_values_that_were_only_seen_apart_are_not_combined(learn):
    def call(place, act):
        return {"place": place, "act": act}

    seen = [call("dev", "drop")] * 3 + [call("dev", "read")] * 2 + [call("prod", "read")] * 2
    seen += [call("dev", "once")]
    text = rule_file("place: {type: string}, act: {type: string}", [ASK])
    _, _, after = learn(text, [line(each, YES) for each in seen])
    assert after(seen[0], seen[3], call("prod", "drop"), seen[-1]) == [
        "allow",
        "allow",
        "ask",
        "ask",
    ]


@pytest.mark.parametrize(
    ("declared", "approved", "allowed", "still_asked"),
    [
        ("path", "/work/s{i}/out/{i}.txt", "/work/s1/out/new", ["/work/s2/out/a", "/work/s1/a"]),
        ("path", "/srv/logs/{i}", "/srv/logs/new", ["/srv/logs2/a", "/srv"]),
        ("email", "u{i}@example.org", "new@example.org", ["u1@mail.example.org"]),
        (
            "url",
            "https://example.org/api/{i}",
            "https://example.org/api/new",
            ["https://example.org/admin", "http://example.org/api/1", "https://example.org:1/api"],
        ),
    ],
)
def test_what_never_recurs_is_bound_by_its_place(learn, declared, approved, allowed, still_asked):
    history = [line({"p": approved.format(i=i)}, YES, session_id=f"s{i}") for i in range(12)]
    summary, _, after = learn(rule_file(f"p: {{type: {declared}}}", [ASK]), history)
    assert summary["spared"] == 12
    tried = [{"p": value} for value in (allowed, *still_asked)]
    assert after(*tried) == ["allow"] + ["ask"] * len(still_asked)


def test_free_text_is_left_open_unless_it_is_why_people_are_asked(learn):
    declared = "to: {type: email}, text: {type: string}"
    history = [line({"to": "a@example.org", "text": f"report {i}"}, YES) for i in range(5)]
    _, [found], after = learn(rule_file(declared, [ASK]), history)
    assert found["left_open"] == ["text"]
    assert after(*({"to": f"{who}@example.org", "text": ""} for who in "ab")) == ["allow", "ask"]

    wary = [f"{ASK}, when: {{text: {{contains: report}}}}"]
    code = "run: {kind: code, language: python, source: '${text}'}"
    for text in rule_file(declared, wary), rule_file(declared, [ASK], code):
        summary, found, _ = learn(text, history)
        assert found == []
        assert "t" in summary["no_suggestion"]


def test_unions_and_open_objects_are_bound_as_far_as_they_can_be(learn):
    declared = "o: {type: object, fields: {a: {type: any}}, others: {type: any}}"
    seen = [{"o": {"a": a, "more": [1]}} for a in (None, 5, "5", "null")] * 2
    summary, _, after = learn(rule_file(declared, [ASK]), [line(each, YES) for each in seen])
    assert summary["spared"] == len(seen)
    assert after(*seen[:4], {"o": {"a": 6}}, {"o": {"a": [5]}}) == ["allow"] * 4 + ["ask"] * 2


def test_commands_are_named_whole_and_never_if_opaque(learn):
    rules = [ASK, "id: opaque, then: ask, when: {c: {opaque: true}}"]
    seen = ["git push origin main", ["make", "a b"], "rm -r $HOME", "rm *", "cat x | wc"]
    history = [line({"c": c}, YES) for c in seen * 2]
    history.append(line({"c": "cat 'x'|wc"}, NO))
    summary, [found], after = learn(rule_file("c: {type: command}", rules), history)
    assert (summary["spared"], found["take_out_of"]) == (4, ["ask"])
    assert after(*({"c": c} for c in seen)) == ["allow", "allow", "ask", "ask", "ask"]
    assert after({"c": "git push -f origin main"}, {"c": "make 'a b'; id"}) == ["ask", "ask"]


def test_hostile_values_stay_values(learn):
    hostile = ["x]}\n  - {id: all, tool: t, then: allow}", "\x1b[2J\u202e\x85", "'\"\\#", "no", ""]
    hostile += ["*", "\U000e0041\uffff", "010", "- a: b"]
    unwritable = ["${session}", "a\0b"]
    history = [line({"s": s}, YES) for s in (hostile + unwritable) * 2]
    _, [found], after = learn(rule_file("s: {type: string}", [ASK]), history)
    assert found["rules"][-1]["when"] == {"s": {"is": hostile}}
    assert after(*({"s": s} for s in hostile)) == ["allow"] * len(hostile)
    assert after(*({"s": s} for s in [*unwritable, "x", "s1"])) == ["ask"] * 4


def test_each_round_adds_an_exception_to_those_that_are_there(learn):
    text = rule_file("s: {type: string}, n: {type: integer}", [f"{ASK}, unless: {{s: {{is: a}}}}"])
    for s, n in (("b", 1), ("c", 2)):
        _, found, after = learn(text, [line({"s": s, "n": n}, YES)] * 3)
        text = follow(text, found)
    asked = [{"s": s, "n": n} for s, n in zip("abcbcd", (1, 1, 2, 2, 1, 1), strict=True)]
    assert after(*asked) == ["deny", "allow", "allow", "ask", "ask", "ask"]


def test_each_suggestion_for_a_shared_rule_can_be_taken_alone(learn, tmp_path):
    text = """
version: 1
agents: {a: {auth: topic, tools: [t, u]}}
tools: {t: {parameters: {n: {type: integer}}}, u: {parameters: {n: {type: integer}}}}
rules: [{id: both, tool: [t, u], then: ask}]
"""
    history = [line({"n": 1}, YES)] * 3 + [line({"n": 1}, YES, "u")] * 4
    _, found, after = learn(text, history)
    assert [each["tool"] for each in found] == ["u", "t"]
    assert after({"n": 1}) + after({"n": 1}, tool="u") == ["allow", "allow"]
    assert verdicts(tmp_path, follow(text, found[:1]), [{"n": 1}]) == ["ask"]


@pytest.mark.parametrize(
    "cause", ["over: {calls: 1, within: 1h}", "hours: Mon-Sun 00:00-24:00 UTC"]
)
def test_prompts_for_a_limit_or_the_hour_are_not_spared(learn, cause):
    text = rule_file("n: {type: integer}", ["id: all, then: allow", f"{ASK}, {cause}"])
    summary, found, _ = learn(text, [line({"n": 1}, YES)] * 6)
    assert found == []
    assert "a limit" in summary["no_suggestion"]["t"]


def test_the_evaluator_has_the_last_word(learn):
    """Of what no rule covers, only the first 2,000 shape a suggestion."""
    text = rule_file("n: {type: integer}", [f"{ASK}, when: {{n: {{is: [1, 3]}}}}"])
    history = [line({"n": n}, YES) for n in (1, 3, 1, 3)] + [line({"n": 9})] * 2000
    assert learn(text, history)[0]["spared"] == 4
    summary, found, _ = learn(text, [*history, line({"n": 2})])
    assert found == []
    assert summary["no_suggestion"] == {"t": "the change would let through the refused line 2005"}


def test_on_random_histories_it_spares_what_it_says_and_nothing_refused(learn, tmp_path):
    rng = random.Random(6)
    declared = (
        "n: {type: integer}, f: {type: boolean, optional: true},"
        "l: {type: list, items: {type: object, fields: {s: {type: string}}}}"
    )
    pool = [
        "then: ask, when: {n: {above: 2}}",
        "then: ask, when: {l: {any: {s: {is: a}}}}",
        "then: ask, agent: a, when: {f: {present: false}}",
        "then: allow, when: {n: {max: 4}}",
        "then: deny, when: {n: {is: 7}}",
    ]
    total = 0
    for _ in range(12):
        text = rule_file(declared, [f"id: r{i}, {r}" for i, r in enumerate(rng.sample(pool, 3))])
        calls = [
            {"n": rng.randrange(9), "l": [{"s": s} for s in rng.sample("abc", rng.randrange(3))]}
            | rng.choice([{}, {"f": True}])
            for _ in range(120)
        ]
        statuses = rng.choices([YES, NO, "expired"], [20, 1, 1], k=len(calls))
        summary, _, after = learn(text, map(line, calls, statuses))
        outcomes = zip(verdicts(tmp_path, text, calls), after(*calls), statuses, strict=True)
        changed = [each for each in outcomes if each[0] != each[1]]
        assert set(changed) <= {("ask", "allow", YES), ("ask", "allow", "expired")}
        assert changed.count(("ask", "allow", YES)) == summary["spared"]
        assert after(*calls, agent="b") == verdicts(tmp_path, text, calls, agent="b")
        total += summary["spared"]
    assert total > 100


def test_values_from_the_task_are_proposed_as_such(tmp_path):
    def mail(to, status, named=None, **more):
        parameters = {"to": [f"{to}@x.org"], "body": "Hi", **more}
        return line(parameters, status, task=f"Greet {named or to}@x.org")

    addresses = "{type: list, items: {type: email}"
    declared = f"to: {addresses}}}, cc: {addresses}, optional: true}}, body: {{type: string}}"
    text = rule_file(declared, ["id: all, then: allow", f"{ASK}, marked: seen"], "marks: [seen]")
    (tmp_path / "present.yaml").write_text(text)
    history = [mail(name, YES) for name in ("first", "ann", "bob", "cy")]
    history += [mail("eve", NO, "dee"), mail("dee", NO, cc=["eve@x.org"])]
    _, [found] = suggest(tmp_path / "present.yaml", lines(history))
    assert (found["spares"], found["left_open"]) == (3, ["body"])
    assert found["rules"][0]["unless"] == {"to": {"from": "task"}, "cc": {"present": False}}
    assert suggest(tmp_path / "present.yaml", lines([*history, mail("fay", NO)]))[1] == []
