"""A schema, the declaration made from it and the schema that is listed all mean the same."""

import json
import os
import random

import pytest
import yaml
from jsonschema import Draft202012Validator
from jsonschema.validators import validator_for

from harness import drawn, schemas
from harness.agents import Agent
from harness.programs import json_lines
from harness.replays import lines

RULES_SCHEMA = Draft202012Validator(json.loads((schemas.FOLDER / "rules.schema.json").read_text()))
SEED = int(os.environ.get("WARDEN_TEST_SEED", 22))
TEXT, NUMBER = {"type": "string"}, {"type": "number"}
OLD = {"$schema": "http://json-schema.org/draft-07/schema#"}


def draft_of(warden, tools):
    """With every tool allowed."""
    definitions = [{"name": name, "inputSchema": schema} for name, schema in tools.items()]
    done = warden(
        "rules", "init", "--from=-", "--agent=a", input=json.dumps(definitions), check=True
    )
    return done.stdout.replace(", then: ask}", ", then: allow}")


def passed_on(warden, folder, draft, calls):
    """For each call, the parameters that its tool would get, or None if it is invalid."""
    (folder / "draft.yaml").write_text(draft)
    given = lines({"tool_name": name, "parameters": parameters} for name, parameters in calls)
    done = warden("exec", "--rules", folder / "draft.yaml", "--agent=a", input=given)
    results = json_lines(done.stdout)
    assert len(results) == len(calls), done.stderr
    assert {result["status"] for result in results} <= {"allowed", "invalid"}
    return [r["parameters"] if r["status"] == "allowed" else None for r in results]


def fits(schema, value):
    return validator_for(schema, Draft202012Validator)(schema).is_valid(value)


def check_agreement(tools, calls, results):
    """What is valid arrives unchanged. All else is refused, or repaired into something valid."""
    counts = {"valid": 0, "refused": 0, "repaired": 0}
    for (name, sent), got in zip(calls, results, strict=True):
        case = json.dumps([tools[name], sent, got], ensure_ascii=False)
        if fits(tools[name], sent):
            assert drawn.canonical(got) == drawn.canonical(sent), case
            counts["valid"] += 1
        else:
            assert got is None or fits(tools[name], got), case
            counts["refused" if got is None else "repaired"] += 1
    return counts


@pytest.fixture(scope="module")
def cases():
    rng = random.Random(SEED)
    tools = {f"t{n}": drawn.tool_schema(rng) for n in range(200)}
    calls = [(name, drawn.value(rng, schema)) for name, schema in tools.items() for _ in range(20)]
    return tools, [call for call in calls if isinstance(call[1], dict)]


def test_warden_agrees_with_jsonschema_on_drawn_schemas(warden, tmp_path, cases):
    tools, calls = cases
    draft = draft_of(warden, tools)
    assert draft.count("# check:") == 0
    counts = check_agreement(tools, calls, passed_on(warden, tmp_path, draft, calls))
    print(counts)
    assert counts["valid"] > 1000 and counts["refused"] > 1000 and counts["repaired"] > 10


def test_the_listed_schemas_mean_the_same_again(warden, stack, cases):
    tools, calls = cases
    s = stack(draft_of(warden, tools).replace("auth: topic", "auth: token"), executors=0)
    agent = Agent(s, s.agent_token("a"))
    listed = {t["name"]: t["inputSchema"] for t in agent.get("/v1/tools?format=mcp").json["tools"]}
    for name, sent in calls:
        assert fits(listed[name], sent) == fits(tools[name], sent), (tools[name], sent)

    combined = [name for name, schema in listed.items() if "allOf" in schema]
    assert combined
    for tool in agent.get("/v1/tools?format=anthropic").json["tools"]:
        schema = tool["input_schema"]
        assert not {"allOf", "anyOf", "oneOf", "not"} & schema.keys()
        assert ("allOf" in schema.get("description", "")) == (tool["name"] in combined)


def test_an_editor_takes_the_drafts(warden, cases):
    RULES_SCHEMA.validate(yaml.safe_load(draft_of(warden, dict(list(cases[0].items())[:25]))))


def holding(schema, **more):
    return {"type": "object", "properties": {"x": schema}, "required": ["x"]} | more


def nested(depth, wrap, innermost):
    return innermost if depth == 0 else wrap(nested(depth - 1, wrap, innermost))


FORMS = {
    "an old tuple": (
        holding({"items": [TEXT, NUMBER], "additionalItems": False}, **OLD),
        [["a", 1], ["a"], [1], ["a", 1, 2]],
    ),
    "nothing counts beside an old reference": (
        holding({"$ref": "#/definitions/t", "maxLength": 1}, definitions={"t": TEXT}, **OLD),
        ["abc", 1],
    ),
    "bounds of draft 4": (
        holding({"minimum": 1, "exclusiveMinimum": True})
        | {"$schema": "http://json-schema.org/draft-04/schema#"},
        [1, 1.5],
    ),
    "a reference at the top": ({"$ref": "#/$defs/t", "$defs": {"t": holding(TEXT)}}, ["a", 1]),
    "parts at the top": ({"allOf": [holding(TEXT), holding({"maxLength": 1})]}, ["a", "ab", 1]),
    "deeper than a rule file": (
        holding(nested(28, lambda s: {"anyOf": [holding(s), TEXT, NUMBER]}, TEXT)),
        [nested(28, lambda v: {"x": v}, each) for each in ("a", True)],
    ),
}


@pytest.mark.parametrize("name", FORMS)
def test_forms_that_are_not_drawn(warden, tmp_path, name):
    tools, calls = {"t": FORMS[name][0]}, [("t", {"x": x}) for x in FORMS[name][1]]
    draft = draft_of(warden, tools)
    counts = check_agreement(tools, calls, passed_on(warden, tmp_path, draft, calls))
    assert "# check:" not in draft and counts["valid"] and counts["refused"]


BROKEN = {"type": "string", "pattern": "("}
TREE = {"type": "array", "items": {"anyOf": [BROKEN, {"not": {"$ref": "#/properties/x"}}]}}


@pytest.mark.parametrize(
    ("schema", "note", "taken"),
    [
        ({"$ref": "https://example.org/a"}, "#/properties/x/$ref is left out", 1),
        ({"items": BROKEN}, "#/properties/x/items/pattern is left out: bad regular", ["a"]),
        ({"not": BROKEN}, "#/properties/x/not is left out", "a"),
        ({"oneOf": [BROKEN, TEXT]}, "#/properties/x/oneOf lets a value fit several", "a"),
        (TREE, "#/properties/x/items/anyOf/1/not is left out", [["a"]]),
        (
            {"contains": TEXT, "maxContains": 1},
            "#/properties/x/maxContains is left out",
            ["a", "b"],
        ),
        (
            {"allOf": [{}], "unevaluatedProperties": False},
            "unevaluatedProperties is left",
            {"a": 1},
        ),
        (TEXT | {"format": "uri"}, "#/properties/x/format is not checked", "mailto:A@example.org"),
        ({"anyOf": [TEXT, {"$ref": "#/properties/x"}]}, "nothing could be declared", "a"),
    ],
)
def test_what_is_left_out_is_named_and_refuses_nothing(warden, tmp_path, schema, note, taken):
    draft = draft_of(warden, {"t": holding(schema)})
    assert any("# check: " in line and note in line for line in draft.splitlines()), draft
    assert passed_on(warden, tmp_path, draft, [("t", {"x": taken})]) == [{"x": taken}]


def test_a_deep_tree_of_many_kinds_is_read_only_once(warden, tmp_path):
    """jsonschema tries six kinds at each of its levels, and would not finish."""
    kids = {"type": "array", "items": {"$ref": "#/properties/x"}}
    kinds = [{"properties": {"kids": kids, "kind": {"const": kind}}} for kind in "abcdef"]
    draft = draft_of(warden, {"t": holding({"type": "object", "oneOf": kinds})})
    good, bad = (nested(14, lambda v: {"kids": [v], "kind": "f"}, {"kind": k}) for k in "ag")
    calls = [("t", {"x": good}), ("t", {"x": bad})]
    assert passed_on(warden, tmp_path, draft, calls) == [{"x": good}, None]


def test_work_that_doubles_with_each_level_is_cut_short(warden, tmp_path):
    twice = [{"type": "array", "items": {"$ref": "#/properties/x"}, "minItems": n} for n in (0, 1)]
    (tmp_path / "r.yaml").write_text(draft_of(warden, {"t": holding({"anyOf": twice})}))
    calls = [{"tool_name": "t", "parameters": {"x": nested(28, lambda v: [v], x)}} for x in ([], 1)]
    done = warden(
        "check", "--rules", tmp_path / "r.yaml", "--agent=a", "--json", input=lines(calls)
    )
    good, bad = json_lines(done.stdout)
    assert (good["verdict"], bad["verdict"]) == ("allow", "invalid")
    assert "too much work" in bad["reason"]
