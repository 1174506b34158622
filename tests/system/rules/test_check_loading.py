"""A rule file with a mistake is refused, with its place and its cause."""

import json
import re

import jsonschema
import pytest
import yaml

from harness import ROOT
from harness.rule_files import check, rule_file, verdicts

EXAMPLES = sorted((ROOT / "examples/rules").glob("*.yaml"))
SCHEMA = jsonschema.Draft202012Validator(
    json.loads((ROOT / "schema/rules.schema.json").read_text())
)
KEY = "ed25519:11qYAYKxCrfVS/7TyWQHOg7hcvPapiMlrwIaaPcHURo="
PARAMETERS = (
    "s: {type: string}, n: {type: number}, p: {type: path}, u: {type: url}, c: {type: command}, "
    "m: {type: string, one_of: [GET, PUT]}, o: {type: string, optional: true}, "
    "l: {type: list, items: {type: email}}"
)
CODE = "run: {kind: code, language: shell, source: '${s}'}"


def rule(text):
    return rule_file(PARAMETERS, [f"id: r, {text}"]), 9


def when(text):
    return rule(f"then: deny, when: {{{text}}}")


def declared(text):
    return rule_file(f"p: {{{text}}}"), 7


def tool(text):
    return rule_file(PARAMETERS, tool=text), 7


def sandbox(text):
    return tool(f"{CODE}, sandbox: {{{text}}}")


def door(keys):
    return sandbox(f"network: [{{door: 8001, to: 'https://a.test', {keys}}}]")


def agent(text):
    return rule_file().replace("b: {auth: topic, tools: [t]}", text), 5


def example(text, then="deny"):
    parameters = "p: {type: path, base: '/w/${session}'}"
    clause = "when: {p: {under: '/w/${session}'}}, hours: Sun 01:00-01:01 UTC"
    return rule_file(parameters, [f"id: r, then: {then}, {clause}, examples: {{{text}}}"]), 9


# The schema refuses these too.
WRONG_FORM = [
    ((rule_file().replace("version: 1", "version: 2"), 1), "version 1"),
    ((rule_file().replace("version: 1\n", ""), 1), "version: 1"),
    ((rule_file().replace("rules:", "rule:"), 8), 'did you mean "rules"'),
    (agent("b: {tools: [t]}"), "exactly one of"),
    (agent(f"b: {{auth: topic, key: '{KEY}', tools: [t]}}"), "exactly one of"),
    (agent("b: {auth: none, tools: [t]}"), "auth: topic"),
    (agent("b: {key: [], tools: [t]}"), "empty"),
    (agent(f"b: {{key: ['{KEY}', abc], tools: [t]}}"), "ed25519"),
    (agent("b.c: {auth: topic, tools: [t]}"), "agent's name"),
    (declared("type: strnig"), 'did you mean "string"'),
    (declared("type: string, min: 1"), 'no option "min"'),
    (declared("type: string, optional: 1"), "true or false"),
    (declared("type: string, one_of: []"), "list of the values"),
    (declared("type: list"), '"items" is missing'),
    (declared("type: object"), 'an object needs "fields"'),
    (declared("type: path, base: data"), "absolute"),
    (declared("type: number, min: ten"), "must be a number"),
    (tool("sandbox: {time: 1s}"), 'without "run"'),
    (tool("run: {kind: ftp}"), "unknown kind"),
    (tool("run: {kind: code, language: perl, source: x}"), "unknown language"),
    (tool("run: {kind: command, command: 'ls ${c}'}"), "of type command"),
    (tool("run: {kind: file, action: write, path: '${p}'}"), '"content" is missing'),
    (tool("run: {kind: file, action: read, path: '${p}', content: x}"), "read has no content"),
    (tool("run: {kind: file, action: edit, path: '${p}', old: x}"), '"new" is missing'),
    (tool("run: {kind: file, action: read, path: '${p}', length: 0}"), "1 or more"),
    (tool("run: {kind: file, action: read, path: '${p}', encoding: hex}"), "text or base64"),
    (tool(f"{CODE}, pool: a.b"), "pool's name"),
    (sandbox("isolation: none"), "must be container, gvisor, microvm or wasm"),
    (sandbox("network: ['example.org']"), "a host and a port"),
    (sandbox("network: [{door: 80, to: 'https://a.test'}]"), "1024"),
    (sandbox("network: [{door: 3128, to: 'https://a.test'}]"), "the proxy's"),
    (door("methods: []"), "no request could pass"),
    (door("auth: {secret: s, user: u, header: H}"), "not both"),
    (sandbox("env: {1A: b}"), "variable's name"),
    (sandbox("memory: 100"), "a size"),
    (sandbox("processes: 0"), "whole number"),
    (sandbox("mounts: [{host: d, at: data}]"), "absolute"),
    (rule("then: permit"), "unknown verdict"),
    (rule("then: deny, priority: 1"), 'unknown key "priority"; expected'),
    (rule("then: deny, reason: Stop, and think"), "put text that has a comma in single quotes"),
    (rule("then: allow, approval: {count: 2}"), "then: ask"),
    (rule("then: ask, approval: {count: 0}"), "whole number"),
    (rule("then: deny, agent: []"), "empty"),
    (rule("then: deny, unless: {}"), "never fire"),
    (rule("then: deny, hours: 'Mon-Fri 09:00-17:00'"), "a zone"),
    (rule("then: deny, hours: 'Mon 9-17 UTC'"), "no span of time"),
    (when("s: GET"), "{is: GET}"),
    (when("s: {}"), "expected conditions"),
    (when("s: {macthes: a}"), 'did you mean "matches"'),
    (when("p: {under: []}"), "empty list"),
    (when("n: {min: [1, 2]}"), "single value"),
]

WRONG_MEANING = [
    (agent("b: {auth: topic, tools: [u]}"), 'unknown tool "u"'),
    (agent("a: {auth: topic, tools: [t]}"), '"a"'),
    (declared("type: integer, min: 2, max: 1"), "min is above max"),
    (declared("type: integer, default: 1.5"), "whole number"),
    (declared("type: boolean, default: yes"), "true or false"),
    (declared("type: string, one_of: [a], default: b"), "one of: a"),
    (declared("type: string, one_of: [ab], max_length: 1"), "at most 1"),
    (declared("type: string, default: a, optional: false"), "never used"),
    (declared("type: string, pattern: '('"), "parenthesis"),
    (declared("type: path, base: '/w/${sesion}'"), "only ${session}, ${agent} and ${workdir}"),
    (declared("type: list, items: {type: command}"), "inside a list"),
    (declared("type: list, items: {type: url, optional: true}"), "cannot be left out"),
    (tool("run: {kind: code, language: shell, source: '${x}'}"), 'unknown parameter "x"'),
    (tool("run: {kind: code, language: shell, source: '${${agent}'}"), "unknown parameter"),
    (tool("run: {kind: code, language: shell, source: '${s'}"), "not closed"),
    (tool("run: {kind: code, language: shell, source: '${o}'}"), "may be absent"),
    (tool("run: {kind: code, language: shell, source: 'echo ${s}'}"), "any code"),
    (tool("run: {kind: code, language: shell, source: '${c}'}"), "kind: command"),
    (tool("run: {kind: command, command: '${s}'}"), "of type command"),
    (tool("run: {kind: file, action: read, path: '${s}'}"), "of type path"),
    (sandbox("output: 257KiB"), "256KiB at most"),
    (sandbox("time: 25h"), "24h at most"),
    (sandbox("mounts: [{host: d, at: /}]"), "root"),
    (sandbox("mounts: [{host: d/../e, at: /d}]"), '".."'),
    (sandbox("mounts: [{host: d, at: /d}, {host: e, at: /d/}]"), "two mounts"),
    ((rule_file("", ["id: r, then: deny"] * 2), 10), "also on line 9"),
    ((rule_file("", ["id: r, then: deny"]).replace("tool: t,", "tool: [t, t],"), 9), "twice"),
    (rule("then: deny, agent: c"), 'unknown agent "c"'),
    ((rule("then: deny, agent: a")[0].replace("[t]", "[]", 1), 9), "never fire"),
    (rule("then: deny, hours: Mon 09:00-17:00 Europe/Berln"), "unknown time zone"),
    (rule("then: deny, hours: Mon 09:00-17:00 ../zoneinfo/UTC"), "unknown time zone"),
    (rule("then: deny, hours: Mon 09:00-17:00 Europe"), "time zone"),
    (rule("then: deny, hours: Mo 09:00-17:00 UTC"), "unknown day"),
    (rule("then: deny, hours: Mon 09:00-09:00 UTC"), "is empty"),
    (rule("then: deny, hours: Mon 09:00-24:01 UTC"), "no span of time"),
    (rule("then: deny, outside_hours: Mon-Sun 00:00-24:00 UTC"), "no time is outside"),
    (rule("then: allow, when: {c: {contains: ls}}"), "contains"),
    (when("x: {is: 1}"), 'unknown parameter "x"'),
    (when("s: {under: /a}"), 'unknown string condition "under"'),
    (when("l: {domain: a.org}"), 'unknown list condition "domain"'),
    (when("s: {is: []}"), "empty list"),
    (when('s: {contains: "\\bx"}'), "single quotes"),
    (when('c: {contains: "\\bx"}'), "single quotes"),
    (when("s: {is: '${session}'}"), "only in paths"),
    (when("s: {matches: '${agent}'}"), "only in path"),
    (when("m: {is: [GET, get]}"), "one of: GET, PUT"),
    (when("n: {is: ten}"), "must be a number"),
    (when("n: {min: 2, max: 1}"), "no number fits"),
    (when("n: {above: 1, max: 1}"), "no number fits"),
    (when("l: {count: {is: -1}}"), "at least 0"),
    (when("s: {present: false}"), "optional: true"),
    (when("o: {present: false, is: a}"), "never holds"),
    (when("o: {not: {present: true}}"), "write present: false"),
    (when("p: {under: data}"), "absolute"),
    (when("p: {under: '/a/*'}"), '"glob"'),
    (when("p: {under: /a/../b}"), '".."'),
    (when("p: {glob: '*.pem'}"), "start with / or **/"),
    (when("p: {glob: '/**.pem'}"), "whole segment"),
    (when("p: {glob: '**/*.{pem,key}'}"), "list several"),
    (when("u: {host: 'https://a.org'}"), "host alone"),
    (when("u: {host: 'a.org:443'}"), "host alone"),
    (when("u: {host: 'a.*.org'}"), "only at its start"),
    (when("u: {scheme: 'https:'}"), "scheme"),
    (when("u: {port: 65536}"), "65535"),
    (when("u: {path_under: v1}"), 'start with "/"'),
    (when("l: {any: {domain: '@a.org'}}"), "host name"),
    (when("c: {word: ls}"), 'did you mean "words"'),
    (when("c: {words: 'git log', has_flag: onelin}"), "onelin"),
    (when("c: {is: 'ls *'}"), "opaque"),
    (example("match: [{p: /etc}]"), "does not match"),
    (example("no_match: [{p: a}]", then="allow"), "matches this example"),
    (example("no_match: [{q: a}]"), 'no parameter "q"'),
    (sandbox("network: ['https://example.org:443']"), "no scheme"),
    (sandbox("network: ['example.org:0']"), "from 1 to 65535"),
    (sandbox("network: ['*:443']"), "*.example.org"),
    (sandbox("network: ['0x7f.1:443']"), "in the form 192.0.2.1"),
    (sandbox("network: [{door: 8001, to: 'https://a.test?b'}]"), "no query"),
    (sandbox("network: [{door: 8001, to: 'http://a.test', ca: c}]"), "use https"),
    (door("methods: [TRACE]"), 'not "TRACE"'),
    (door("addresses: [a.test]"), "expected an address"),
    (door("auth: {secret: s, header: host}"), "X-Api-Key"),
    (door("ca: c}, {door: 8001, to: 'https://b.test'"), "two doors"),
    (sandbox("env: {A: '${session}'}"), "nothing is filled in"),
]

RIGHT = [
    agent(f"b: {{key: '{KEY}', tools: []}}"),
    agent(f"b: {{key: ['{KEY}'], tools: t}}"),
    declared("type: list, items: {type: integer}, default: [1, 2]"),
    declared("type: path, pattern: '/w/\\d+', default: '/w/${session}'"),
    tool("run: {kind: code, language: shell, source: 'sleep ${n}; echo ${m} $${HOME} $$'}"),
    tool('run: {kind: code, language: python, source: "import os\\n${s}\\n"}'),
    tool("run: {kind: file, action: list, path: '/w/${session}'}, pool: gpu, idempotent: true"),
    sandbox("network: ['*.example.org:443', '[fd00::1]:22'], env: {A: 1}"),
    door("auth: {secret: s, user: u}, ca: c, methods: GET, addresses: [10.0.0.1, '[fd00::1]']"),
    sandbox("isolation: container, network: [], output: 256KiB, mounts: [{host: ../d, at: /d}]"),
    rule("then: ask, approval: {group: sre, count: 2, wait: 1h30m, web_only: true}"),
    rule("then: deny, hours: ['Mon, Wed-Fri 9:00-24:00 Etc/GMT+5', Sat 22:00-02:00 UTC]"),
    when("n: {min: 1, max: 1}"),
    example("match: [{p: a}, {p: '/w/${session}/b'}], no_match: [{p: /etc}]", then="allow"),
]


def named(rows):
    return [pytest.param(*source, cause, id=cause) for source, cause in rows]


@pytest.mark.parametrize(("text", "line", "cause"), named(WRONG_FORM + WRONG_MEANING))
def test_a_mistake_is_refused_with_its_place(tmp_path, text, line, cause):
    done = check(tmp_path, text)
    assert (done.returncode, done.stdout) == (2, "")
    assert re.search(rf"rules\.yaml:{line}:\d+: ", done.stderr), done.stderr
    assert cause in done.stderr.replace(str(tmp_path), "")


@pytest.mark.parametrize(("text", "line", "cause"), named(WRONG_FORM))
def test_the_schema_refuses_a_wrong_form(text, line, cause):
    assert not SCHEMA.is_valid(yaml.safe_load(text))


@pytest.mark.parametrize("text", [text for text, _ in RIGHT], ids=range(len(RIGHT)))
def test_what_the_format_allows_loads(tmp_path, text):
    done = check(tmp_path, text)
    assert (done.returncode, done.stderr) == (0, "")
    SCHEMA.validate(yaml.safe_load(text))


def test_the_examples_load_and_fit_the_schema(tmp_path):
    SCHEMA.check_schema(SCHEMA.schema)
    assert EXAMPLES
    manual = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/rules.md").read_text(), re.S)[1]
    for text in [manual, *(path.read_text() for path in EXAMPLES)]:
        rules = yaml.safe_load(text)
        SCHEMA.validate(rules)
        assert check(tmp_path, text, agent=next(iter(rules["agents"]))).returncode == 0


TWO_TOOLS = """version: 1
agents: {a: {auth: topic, tools: [t, u]}}
tools:
  t: {parameters: {p: {type: string}}}
  u: {parameters: {p: {type: number}, q: {type: string}}}
rules:
  - {id: r, tool: [t, u], then: allow, %s}
"""


def test_a_rule_is_read_by_the_declarations_of_each_tool(tmp_path):
    text = TWO_TOOLS % "when: {p: {is: 1.0}}, examples: {match: [{p: 1.0}, {p: 1, q: x}]}"
    assert verdicts(tmp_path, text, [{"p": "1.0"}, {"p": "1"}]) == ["allow", "deny"]
    assert verdicts(tmp_path, text, [{"p": 1, "q": ""}], tool="u") == ["allow"]
    error = check(tmp_path, TWO_TOOLS % "when: {p: {matches: a}}").stderr
    assert 'rules.yaml:7:51: unknown number condition "matches"' in error
    assert "(for the tool u)" in error
