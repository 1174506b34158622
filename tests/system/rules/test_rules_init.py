"""`warden rules init`: its draft loads, starts from ask, and accepts the calls it was made from."""

import json
import random

import pytest
import yaml

from harness.replays import lines
from harness.rule_files import verdicts

SCHEMA = {
    "type": "object",
    "required": ["city", "days", "note"],
    "properties": {
        "city": {"type": "string", "pattern": "[A-Z]", "maxLength": 9, "description": "a: #b\n'"},
        "days": {"type": "integer", "minimum": 1, "maximum": 7},
        "note": {"type": ["string", "null"]},
        "unit": {"anyOf": [{"enum": ["yes", "no"]}, {"type": "null"}]},
        "stops": {"type": "array", "maxItems": 1, "items": {"$ref": "#/$defs/stop"}},
        "odd": {"type": "string", "pattern": "("},
    },
    "$defs": {
        "stop": {
            "required": ["site"],
            "properties": {
                "site": {"type": "string", "format": "uri"},
                "next": {"$ref": "#/$defs/stop"},
            },
        }
    },
}
FUNCTION = {"name": "t", "description": "Plans\x1b[2J", "parameters": SCHEMA}


@pytest.fixture
def init(warden):
    def run(given, code=0):
        done = warden("rules", "init", "--from=-", "--agent=a", input=given)
        assert done.returncode == code, done.stderr
        assert all(c == "\n" or c.isprintable() for c in done.stdout)
        return done

    return run


def calls(*parameter_sets):
    return lines({"tool_name": "t", "parameters": each} for each in parameter_sets)


def test_types_are_taken_from_the_values(init, tmp_path):
    first = {"command": "ls", "p": "/a", "u": "https://example.org", "e": "a@example.org", "n": 1}
    first |= {"x": 1, "b": True, "l": [{"k": "v"}], "s": "/a", "none": None}
    second = first | {"command": "rm $X", "x": "2.5", "l": '[{"k": "w", "m": 1}]', "s": "b"}
    third = {key: value for key, value in first.items() if key != "n"} | {"command": ["a", "b"]}
    draft = init(calls(first, second, third)).stdout

    fields = {"k": {"type": "string"}, "m": {"type": "integer", "optional": True}}
    plain = {"command": "command", "p": "path", "u": "url", "e": "email", "x": "number"}
    plain |= {"b": "boolean", "s": "string"}
    assert yaml.safe_load(draft)["tools"]["t"]["parameters"] == {
        **{name: {"type": kind} for name, kind in plain.items()},
        "n": {"type": "integer", "optional": True},
        "none": {"type": "any"},
        "l": {"type": "list", "items": {"type": "object", "fields": fields}},
    }
    assert verdicts(tmp_path, draft, [first, second, third, {}]) == ["ask"] * 3 + ["invalid"]


@pytest.mark.parametrize(
    "definitions",
    [
        [{"type": "function", "function": FUNCTION}],
        {"model": "m", "tools": [{"type": "function", **FUNCTION}]},
        [{"name": "t", "input_schema": SCHEMA}],
        {"jsonrpc": "2.0", "id": 1, "result": {"tools": [{"name": "t", "inputSchema": SCHEMA}]}},
    ],
    ids=["openai-chat", "openai-responses", "anthropic", "mcp"],
)
def test_definitions_keep_their_limits(init, tmp_path, definitions):
    draft = init("\ufeff" + json.dumps(definitions, indent=2).replace("\n", "\r\n")).stdout
    good = {"city": "in Rome", "days": 7, "note": None}
    stop = {"site": "https://example.org/", "next": {"site": "https://example.com/"}}
    fine = [good, good | {"unit": "no", "stops": [stop], "odd": "any"}, good | {"other": 1}]
    wrong = [{"city": "rome"}, {"city": "R" * 10}, {"days": 8}, {"days": None}, {"unit": "x"}]
    wrong += [{"stops": [stop, stop]}, {"stops": [stop | {"next": {}}]}]
    found = verdicts(tmp_path, draft, fine + [good | each for each in wrong])
    assert found == ["ask"] * len(fine) + ["invalid"] * len(wrong)
    assert draft.count("# check:") == 2  # the pattern, and the format


def test_calls_as_the_model_apis_write_them(init):
    forms = [
        {"type": "function", "function": {"name": "t", "arguments": '{"a": 1}'}},
        {"type": "tool_use", "name": "t", "input": {"b": 1}},
        {"method": "tools/call", "params": {"name": "t", "arguments": {"c": 1}}},
        {"role": "assistant", "tool_calls": [{"function": {"name": "t", "arguments": ""}}]},
    ]
    assert list(yaml.safe_load(init(lines(forms)).stdout)["tools"]["t"]["parameters"]) == [*"abc"]


def test_what_no_rule_file_can_take_is_named(init, tmp_path):
    given = calls({"a": 1}, {"a": [1]}, {"a": None, "b\n: x": 1})
    done = init(given + lines([{"name": "x\x1b: y", "input": {}}]), code=1)
    assert [n for n in range(1, 5) if f"line {n}: " in done.stderr] == [4]
    assert "\x1b" not in done.stderr
    assert verdicts(tmp_path, done.stdout, [{"a": [1]}, {"a": {}}]) == ["ask", "invalid"]

    done = init(lines([FUNCTION]) + calls({"city": 1}), code=1)
    assert 'line 2: t: The parameter "city"' in done.stderr

    done = init(calls({"a": 1}) + lines([{"name": "warden_result", "input": {}}]), code=1)
    assert "line 2: warden_result" in done.stderr
    assert verdicts(tmp_path, done.stdout, [{"a": 1}]) == ["ask"]

    for bad, cause in [("", "no call"), (calls({}) + "{", "line 2"), ("[1]", "expected a call")]:
        done = init(bad, code=2)
        assert done.stdout == ""
        assert cause in done.stderr


def test_random_calls_are_accepted_by_their_draft(init, tmp_path):
    rng = random.Random(6)
    strings = ["/a", "/a/../b", "https://example.org", "a@example.org", "1", "[]", "ls", "a 'b"]

    def maker(depth):
        kind = rng.randrange(5 if depth < 3 else 3)
        if kind < 3:
            values = rng.sample([strings, [1, 2.0, 2.5, "3"], [True, False, "true"]][kind], 2)
            return lambda: rng.choice(values)
        inner = maker(depth + 1) if kind == 3 else None
        return (lambda: [inner() for _ in range(rng.randrange(3))]) if inner else record(depth + 1)

    def record(depth):
        fields = {n: maker(depth) for n in rng.sample(["cmd", "command", "no", "1", "-", "is"], 3)}
        return lambda: {
            name: make() if rng.random() < 0.9 else None
            for name, make in fields.items()
            if rng.random() < 0.9
        }

    for _ in range(25):
        make = record(0)
        made = [make() for _ in range(6)]
        assert verdicts(tmp_path, init(calls(*made)).stdout, made) == ["ask"] * 6
