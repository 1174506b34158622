"""GET /v1/tools, whose schemas have to agree with the validator, and the route that cancels."""

import json
import random
import re

import pytest
import yaml
from jsonschema import Draft202012Validator, ValidationError, validators

from harness import json_lines, run
from harness.agents import Agent, request
from harness.node import node

RULES = """
version: 1
agents:
  worker: {auth: topic, tools: [save, ask]}
  other: {auth: topic, tools: [hidden]}
tools:
  save:
    description: Save a note.
    parameters:
      path: {type: path, description: Where., default: '/work/${session}/note'}
      lines: {type: list, items: {type: string, pattern: 'a.c'}, max_length: 2, optional: true}
    run: {kind: code, language: shell, source: 'true'}
  ask: {}
  hidden: {}
rules:
  - {id: people, tool: ask, then: ask}
"""

# Pattern, and whether it can be said in JSON Schema's dialect.
PATTERNS = {
    r"[a-z]+": True,
    r"a|b.": True,
    r"\d{1,3}(?:\.\d+)?": True,
    r"[^\s\-]+\s?\S*": True,
    r"a\@b\-[.\]]*?}?": True,
    r"(?i)ab": False,
    r"a++b?": False,
    r"[[:alpha:]]+": False,
    r"a{,2}|\Ab": False,
}
# Values in the form that the rules see, which no repair turns into one of another type.
TEXTS = ["", "a", "b", "AB", "ab", "bé", "b\n", "1.5", "12", "a b", "a@b-.]}", "é😀", "a\u00a0"]
SAMPLES = {
    "string": TEXTS,
    "integer": [-3, 0, 1, 2.0, 2.5, 7, 10**30],
    "number": [-3, -0.5, 0, 1, 2.5, 7],
    "boolean": [True, False],
    "path": ["/", "/a", "/data/b.txt", "b"],
    "url": ["https://a.example/", "http://b.example/long/path"],
    "email": ["a@a.example", "somebody@b.example"],
    "command": ["ls", "echo a b"],
}


def declaration(rng, depth=0):
    kinds = [kind for kind in SAMPLES if kind != "command" or depth == 0] + ["string"] * 3
    kind = rng.choice(kinds + ["list", "object"] * 2 * (depth < 2))
    declared = {"type": kind}
    if kind == "object":
        return declared | {"fields": fields(rng, depth + 1)}
    if kind == "list":
        declared["items"] = declaration(rng, depth + 1)
    elif kind != "command" and rng.random() < 0.2:
        whole = [v for v in SAMPLES[kind] if v not in ("", "b", 2.5)]
        return declared | {"one_of": rng.sample(whole, 2)}
    if kind in ("integer", "number"):
        bounds = {"min": rng.choice([-3, 0, 1]), "max": rng.choice([1, 2, 7])}
        declared |= {key: bound for key, bound in bounds.items() if rng.random() < 0.5}
    elif kind != "boolean" and rng.random() < 0.3:
        declared["max_length"] = rng.choice([1, 2, 20])
    if kind == "string" and rng.random() < 0.6:
        declared["pattern"] = rng.choice([p for p, portable in PATTERNS.items() if portable])
    if kind == "path" and rng.random() < 0.3 and len(declared) == 1:
        declared["base"] = rng.choice(["/data", "/work/${session}"])
    return declared


def fields(rng, depth=0):
    made = {name: declaration(rng, depth) for name in "xyz"[: rng.randint(0, 3) or depth == 0]}
    for declared in made.values():
        if "one_of" in declared and rng.random() < 0.5:
            declared["default"] = declared["one_of"][0]
        elif rng.random() < 0.3:
            declared["optional"] = True
    return made


def value(rng, declared):
    if rng.random() < 0.04:
        return rng.choice(
            [[{}], {"w": 1}, True, 1.5] if declared["type"] != "boolean" else [1, "a"]
        )
    if declared["type"] == "list":
        return [value(rng, declared["items"]) for _ in range(rng.randint(0, 3))]
    if declared["type"] == "object":
        return {name: value(rng, d) for name, d in declared["fields"].items() if rng.random() < 0.9}
    return rng.choice(declared.get("one_of", []) * 3 + SAMPLES[declared["type"]])


def ecma_matches(patterns, texts):
    """{(pattern, text): bool}, from a real engine of the dialect that JSON Schema names."""
    script = (
        "const [ps, ts] = JSON.parse(process.argv[1]);"
        "console.log(JSON.stringify(ps.flatMap(p => ts.map(t => new RegExp(p, 'u').test(t)))))"
    )
    found = json.loads(run(node(), "-e", script, json.dumps([patterns, texts]), check=True).stdout)
    return dict(zip([(p, t) for p in patterns for t in texts], found, strict=True))


@pytest.fixture(scope="module")
def s(module_stack):
    s = module_stack(RULES, executors=0)
    s.worker = Agent(s, s.agent_token("worker"))
    return s


def test_an_agent_sees_its_own_tools_and_nothing_of_how_they_run(s):
    ask, save = s.worker.get("/v1/tools?session=s1").json["tools"]
    assert (ask["name"], ask["runs"], save["runs"]) == ("ask", False, True)
    assert save["description"] == "Save a note."
    assert save["input_schema"] == {
        "type": "object",
        "properties": {
            "path": {
                "type": "string",
                "pattern": "^/",
                "default": "/work/s1/note",
                "description": 'Where. An absolute path without "..".',
            },
            "lines": {
                "type": "array",
                "maxItems": 2,
                "items": {"type": "string", "pattern": r"^(?:a[\s\S]c)$"},
            },
        },
        "required": [],
        "additionalProperties": False,
    }
    assert s.worker.get("/v1/tools").json["tools"][1]["input_schema"]["required"] == ["path"]


def test_each_format_has_the_shape_that_its_api_takes(s):
    def save(format):
        return s.worker.get(f"/v1/tools?format={format}").json["tools"][1]

    named, schema = {"name": "save", "description": "Save a note."}, save("warden")["input_schema"]
    function = named | {"parameters": schema}
    assert save("anthropic") == named | {"input_schema": schema}
    assert save("mcp") == named | {"inputSchema": schema}
    assert save("openai") == {"type": "function", "function": function}
    assert save("openai-responses") == function | {"type": "function", "strict": False}
    assert s.worker.get("/v1/tools?format=yaml").status == 400
    assert s.worker.get("/v1/tools?session=a/b").status == 400
    assert Agent(s, s.add_user("approver1")).get("/v1/tools").status == 401


def test_the_cancel_route_withdraws_only_the_agents_own_request(s):
    body = request("ask")
    path = f"/v1/requests/{body['request_id']}/cancel"
    assert s.worker.submit(body).status == 202
    assert Agent(s).send("POST", path).status == 401
    Agent(s, s.agent_token("other")).send("POST", path)
    assert s.worker.fetch(body["request_id"]).status == 202
    assert s.worker.send("POST", path).json["status"] == "cancelled"
    assert s.worker.fetch(body["request_id"]).json["status"] == "cancelled"
    assert s.worker.send("POST", "/v1/requests/a%20b/cancel").status == 400


def test_the_name_of_the_mcp_servers_own_tool_is_taken(warden, tmp_path):
    (tmp_path / "r.yaml").write_text(RULES.replace("hidden", "warden_result"))
    done = warden("check", "--rules", tmp_path / "r.yaml", "--agent", "worker")
    assert done.returncode == 2 and "MCP server's own tool" in done.stderr


def test_the_schema_and_the_validator_agree(s, warden):
    rng = random.Random(7)
    tools = {f"t{n}": {"parameters": fields(rng)} for n in range(150)}
    tools |= {
        f"p{n}": {"parameters": {"x": {"type": "string", "pattern": pattern}}}
        for n, pattern in enumerate(PATTERNS)
    }
    rules = yaml.safe_load(RULES)
    rules["tools"] |= tools
    rules["agents"]["many"] = {"auth": "topic", "tools": list(tools)}
    s.write_rules(json.dumps(rules, ensure_ascii=False))
    s.run("topics", "--create")
    s.reload_rules(s.rules)
    listed = Agent(s, s.agent_token("many")).get("/v1/tools").json["tools"]
    schemas = {tool["name"]: tool["input_schema"] for tool in listed}

    cases = [
        (
            name,
            {"x": text} if name[0] == "p" else value(rng, {"type": "object", "fields": declared}),
        )
        for name, declared in ((name, tool["parameters"]) for name, tool in tools.items())
        for text in TEXTS
    ]
    for n, (pattern, portable) in enumerate(PATTERNS.items()):
        described = schemas[f"p{n}"]["properties"]["x"]
        assert "pattern" in described if portable else pattern in described["description"]
        cases = [case for case in cases if portable or case[0] != f"p{n}"]

    patterns = {json.loads(p) for p in re.findall(r'"pattern": ("[^"]*")', json.dumps(schemas))}
    matches = ecma_matches(sorted(patterns), sorted({*TEXTS, *SAMPLES["path"]}))

    def check_pattern(_validator, pattern, instance, _schema):
        if isinstance(instance, str) and not matches[pattern, instance]:
            yield ValidationError("no match")

    validator = validators.extend(Draft202012Validator, {"pattern": check_pattern})
    requests = [{"tool_name": name, "parameters": given} for name, given in cases]
    done = warden("check", "--rules", s.rules, "--agent", "many", "--json", input=requests)
    fitting = 0
    for (name, given), verdict in zip(cases, json_lines(done.stdout), strict=True):
        fits = validator(schemas[name]).is_valid(given)
        assert fits == (verdict["verdict"] != "invalid"), (tools[name], given, verdict)
        fitting += fits
    assert len(cases) / 5 < fitting < len(cases) * 4 / 5
