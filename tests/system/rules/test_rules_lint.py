"""`warden rules lint` warns of what it can prove, and of nothing else."""

import random

import pytest

from harness import ROOT, json_lines

PARAMETERS = (
    "{n: {type: integer, optional: true}, s: {type: string, optional: true}, "
    "p: {type: path, optional: true}, u: {type: url, optional: true}, "
    "e: {type: email, optional: true}, c: {type: command, optional: true}, "
    "l: {type: list, items: {type: integer}, optional: true}}"
)


def a_tool_for_each(rule_lists, parameters=PARAMETERS):
    """Returns the file, and which tool each of its lines is about."""
    names = [f"t{i}" for i in range(len(rule_lists))]
    lines = ["version: 1", "programs: [kubectl]", "agents:"]
    lines += [f"  {a}: {{auth: topic, tools: [{', '.join(names)}]}}" for a in "ab"]
    lines += ["tools:", *(f"  {name}: {{parameters: {parameters}}}" for name in names), "rules:"]
    about = {}
    for i, rules in enumerate(rule_lists):
        for k, rule in enumerate(rules):
            lines.append(f"  - {{id: r{i}-{k}, tool: t{i}, {rule}}}")
            about[len(lines)] = i
    return "\n".join(lines) + "\n", about


@pytest.fixture
def lint(warden, tmp_path):
    def run(text):
        (tmp_path / "r.yaml").write_text(text)
        done = warden("rules", "lint", "r.yaml", "--json", cwd=tmp_path)
        warnings = json_lines(done.stdout)
        assert done.returncode == bool(warnings), done.stderr
        return warnings

    return run


def warned(lint, code, rule_lists, **options):
    text, about = a_tool_for_each(rule_lists, **options)
    found = {about[w["line"]] for w in lint(text) if w["code"] == code}
    return [i in found for i in range(len(rule_lists))]


def test_a_rule_is_hidden_only_if_a_stricter_one_always_matches(lint):
    rows = [
        ("n: {min: 5}", "when: {n: {above: 4}}", True),
        ("n: {min: 5}", "when: {n: {above: 5}}", False),
        ("n: {is: [1, 2]}", "when: {n: {max: 2}}", True),
        ("n: {is: [1, 3]}", "when: {n: {max: 2}}", False),
        ("s: {is: web-1}", "when: {s: {matches: 'web-.*'}}", True),
        ("p: {glob: '/a/b/*'}, n: {is: 1}", "when: {p: {under: /a}}", True),
        ("p: {under: /ab}", "when: {p: {under: /a}}", False),
        ("p: {is: /w/example}", "when: {p: {under: '/w/${session}'}}", False),
        ("u: {host: '*.a.x.org'}", "when: {u: {host: '*.x.org'}}", True),
        ("u: {host: x.org}", "when: {u: {host: '*.x.org'}}", False),
        ("l: {every: {min: 2}}", "when: {l: {any: {min: 1}}}", True),
        ("l: {any: {min: 2}}", "when: {l: {every: {min: 1}}}", False),
        ("c: {words: 'kubectl get secret a'}", "when: {c: {words: 'kubectl * secret **'}}", True),
        ("c: {words: 'kubectl get **'}", "when: {c: {words: 'kubectl * secret **'}}", False),
        ("c: {words: ls, env: [A]}", "when: {c: {words: ls, env: [A]}}", False),
        ("n: {is: 1}", "reason: always", True),
        ("n: {is: 1}", "unless: {s: {is: x}}", False),
        ("n: {is: 1}", "agent: b", False),
        ("n: {is: 1}", "hours: Mon 09:00-10:00 UTC", False),
        ("n: {is: 1}", "mode: watch", False),
        ("n: {is: 1}", "over: {calls: 1, within: 1h}", False),
    ]
    pairs = [[f"when: {{{when}}}, then: allow", f"{deny}, then: deny"] for when, deny, _ in rows]
    assert warned(lint, "hidden", pairs) == [row[2] for row in rows]

    narrow = "when: {n: {max: 1}}, then: "
    pairs = [
        [narrow + "allow", "then: ask"],
        [narrow + "allow", "then: allow"],
        [narrow + "ask", "then: allow"],
        [narrow + "ask, alert: true", "then: deny"],
    ]
    found = warned(lint, "hidden", pairs, parameters="{n: {type: integer}}")
    assert found == [True, True, False, False]


CHOICES = {
    "n": (
        [
            "min: 2",
            "above: 2",
            "max: 2",
            "below: 2",
            "is: [1, 2]",
            "not: {is: 2}",
            "present: false",
        ],
        [1, 2, 3, None],
    ),
    "e": (
        ["is: a@x.org", "not: {is: A@x.org}", "domain: x.org", "domain: '*.org'", "is: A@x.org"],
        ["a@x.org", "A@x.org", "a@y.org", None],
    ),
    "u": (
        ["path_under: /a", "path_under: /a/b", "not: {path_under: /a}", "is: 'http://h/a'"],
        ["http://h/a", "http://h//a/b", "http://h/a;x", "http://h/a/b", "http://h/"],
    ),
    "c": (
        [
            *(f"words: '{w}'" for w in ("ls", "ls *", "l* **", "**", "/bin/ls **", "/bin/* **")),
            *(f"words: 'kubectl {w}'" for w in ("**", "* **", "logs * *", "logs pod *", "logs *")),
            "words: 'kubectl **', flags: {namespace: [a]}",
            "words: 'kubectl **', has_flag: namespace",
            "words: 'ls **', opaque: true",
            "not: {words: 'ls *'}",
            "is: ls",
        ],
        [
            *("ls", "ls a", "/bin/ls a", "ls $x", "ls; rm a", "kubectl", "kubectl logs x"),
            *("kubectl logs pod/x", "kubectl -n a logs -- x", "kubectl --odd logs x"),
        ],
    ),
}


def test_no_request_shows_a_hidden_warning_to_be_wrong(lint, warden, tmp_path):
    pairs, names = [], []
    for name, (conditions, _) in CHOICES.items():
        for first in conditions:
            for second in conditions:
                stances = random.Random(first + second).choice(["allow deny", "ask deny"]).split()
                both = zip((first, second), stances, strict=True)
                pairs.append([f"when: {{{name}: {{{c}}}}}, then: {then}" for c, then in both])
                names.append(name)
    hidden = [i for i, is_hidden in enumerate(warned(lint, "hidden", pairs)) if is_hidden]
    requests = [
        {"tool_name": f"t{i}", "parameters": {names[i]: value}}
        for i in hidden
        for value in CHOICES[names[i]][1]
    ]
    options = "--rules", "r.yaml", "--agent", "a", "--json", "--explain"
    answers = json_lines(warden("check", *options, input=requests, cwd=tmp_path).stdout)
    matched = [[r["outcome"] == "matched" for r in a["explain"]["rules"]] for a in answers]
    assert [r for r, both in zip(requests, matched, strict=True) if both == [True, False]] == []
    assert matched.count([True, True]) > len(hidden) > 50


def test_a_rule_for_null_is_not_hidden_by_one_that_allows_what_is_present(lint):
    null, present = "then: allow, when: {s: {is: null}}", "when: {s: {present: true}}"
    pairs = [[null, f"then: {then}, {present}"] for then in ("allow", "deny")]
    parameters = "{s: {type: string, nullable: true, optional: true}}"
    assert warned(lint, "hidden", pairs, parameters=parameters) == [False, True]


def test_allowing_what_runs_other_programs(lint):
    rows = {
        "words: 'bash **'": True,
        "words: [ls, '/usr/bin/python3.11 *']": True,
        "words: '{ls,xargs} **'": True,
        "words: 'find . **'": True,
        "words: 'su* **'": True,
        "words: '**'": True,
        "env: [A]": True,
        "words: 'ls **', opaque: true": True,
        "words: 'python3 --version'": False,
        "words: env": False,
        "words: ['grep **', 'kubectl get **', 'shasum *', './scripts/* **']": False,
        "is: 'bash build.sh'": False,
    }
    rules = [[f"when: {{c: {{{c}}}}}, then: allow"] for c in rows]
    rules += [["then: allow"], ["when: {c: {words: 'bash **'}}, then: ask"]]
    assert warned(lint, "shell", rules) == [*rows.values(), True, False]


def test_patterns_that_run_away(lint):
    rows = {
        "matches: '(a+)+b'": True,
        r"matches: 'id-\d{3}:(\w+\s?)*'": True,
        "matches: 'x|y(?:a|aa)+'": True,
        r"contains: '(?i)^([a-z0-9]+[._]?)+@corp'": True,
        "not: {matches: [a, '(.*,)*z']}": True,
        r"matches: '(\w+\.)*example\.org'": False,
        "matches: '(a++)+b'": False,
        r"matches: '[a-z]([-a-z0-9]*[a-z0-9])?'": False,
        r"contains: '\b(drop|truncate)\s+table\b.*;'": False,
    }
    rules = [[f"when: {{s: {{{c}}}}}, then: deny"] for c in rows]
    assert warned(lint, "runaway", rules) == list(rows.values())


SMALL = """\
version: 1
agents:
  a: {auth: topic, tools: [open, shut, banned]}
tools:
  open:
    parameters:
      short: {type: string, pattern: '(a+)+b', max_length: 12}
      long: {type: string, pattern: '(a+)+b'}
    run: {kind: code, language: python, source: '${long}'}
  shut: {}
  banned: {}
  unused: {}
rules:
  - {id: open, tool: open, then: ask}
  - {id: banned, tool: banned, then: deny}
"""


def test_tools_and_comments_that_accept_a_warning(lint):
    found = lint(SMALL)
    assert [(w["line"], w["code"]) for w in found] == [
        (3, "never-allowed"),
        (8, "runaway"),
        (12, "never-allowed"),
    ]
    assert "shut" in found[0]["text"]
    accepting = SMALL.replace("  unused: {}", "  unused: {} # lint-ok: shell, never-allowed")
    accepting = accepting.replace("      long:", "      # lint-ok: runaway\n      long:")
    assert [w["line"] for w in lint(accepting)] == [3]


def test_the_examples_are_clean_and_bad_rules_exit_with_2(warden, tmp_path):
    for path in (ROOT / "examples/rules").glob("*.yaml"):
        done = warden("rules", "lint", "--rules", path)
        assert (done.returncode, done.stdout[:10]) == (0, "0 warnings"), done
    (tmp_path / "bad.yaml").write_text(SMALL.replace("then: ask", "then: aks"))
    done = warden("rules", "lint", env={"WARDEN_RULES": tmp_path / "bad.yaml"})
    assert done.returncode == 2 and "bad.yaml:14:34" in done.stderr


@pytest.mark.parametrize(
    ("words", "warns"),
    [
        ("'$entry'", True),
        ("'--text=$entry!'", True),
        ("'$other $entry'", True),
        ("'${entry}'", False),
        ("'$entry_count', '$', entry", False),
        ("sh, -c, 'entry=$1; echo $entry', sh, '${entry}'", False),
    ],
)
def test_a_parameter_without_its_braces_is_found(lint, words, warns):
    program = "" if words.startswith("sh") else "echo, "
    warnings = lint(f"""
version: 1
agents: {{a: {{auth: topic, tools: [t]}}}}
tools:
  t:
    parameters: {{entry: {{type: string}}}}
    run: {{kind: command, command: [{program}{words}]}}
rules: [{{id: r, tool: t, then: ask}}]
""")
    assert [(w["line"], w["code"]) for w in warnings] == [(7, "placeholder")] * warns
