"""Each type of parameter: what it accepts, and when its conditions hold."""

import pytest

from harness.rule_files import answers, rule_file, verdicts

ABSENT = object()
STRINGS = "type: list, items: {type: string}"
PAIR = "type: object, fields: {n: {type: integer}, not: {type: string, optional: true}}"


def sets(values):
    return [{} if value is ABSENT else {"p": value} for value in values]


# The declaration, values that fit it, and values that do not.
DECLARATIONS = [
    ("type: string", ["", "a\0b", '{"a": 1}'], [1, True, None, [], {}, ABSENT]),
    ("type: string, optional: true", [None, ABSENT], [1]),
    ("type: string, default: x", [None, ABSENT], [1]),
    ("type: string, one_of: [yes, 010, null]", ["yes", "010", "null"], ["10", "Yes", True]),
    ("type: string, pattern: 'a|b+'", ["a", "bb"], ["ab", "a\n", "xa", "a\0"]),
    ("type: string, max_length: 2", ["éé", "😀a"], ["abc"]),
    ("type: integer", [25.0, "7", "1e2", -3, 10**30], [1.5, "1.5", " 7", "07", "", True, "0x1"]),
    ("type: number, min: 0.01, max: 5", [0.01, 5, "5.0"], [0, 5.0001, "NaN", "1,5", [1]]),
    ("type: number, one_of: [1, 2.50]", [1.0, 2.5, "25e-1"], [2]),
    ("type: boolean", [True, False, "true", "false"], ["yes", "True", 1, 0, "", "true false"]),
    ("type: path", ["/", "/a..b", "/%2e%2e/x"], ["a", "", "/a/..", "/a\n", "/\x7f", "/\x85", 1]),
    ("type: path, base: /d", ["a", ".", "~/x"], ["", "..", "../d/a"]),
    ("type: path, base: /d, one_of: [a, '/e/${session}']", ["/d/a", "./a", "/e/s1"], ["/e/s2"]),
    ("type: url", ["https://a.example", "ftp://[::1]:21/"], ["a.example", "https://u@a.example"]),
    ("type: email", ["a+b@Example.org"], ["A <a@example.org>", "a@b.org,c@d.org", "a"]),
    ("type: command", ["ls", ["ls", "a b"]], ["", "ls '", [], [1], {}, 1]),
    ("type: command, max_length: 4", ["ls a", ["ls", "a"]], ["ls ab", ["ls", "ab"]]),
    (STRINGS, [[], ["a"], '["a"]', '```json\n["a"]\n```'], ["a", [1], [None], "{}", '"[]"']),
    (STRINGS + ", max_length: 1", [["abc"]], [["a", "b"]]),
    (PAIR, [{"n": 1}, {"n": "1", "not": None}, '{"n": 1}'], [{}, {"n": 1, "x": 1}, "[]"]),
    (PAIR, ['{"n": 1} '], ['{"n": 1, "n": 2}', '{"n": 1} x']),
]


@pytest.mark.parametrize(("declaration", "fit", "misfit"), DECLARATIONS)
def test_values_have_to_fit_their_declaration(tmp_path, declaration, fit, misfit):
    text = rule_file(f"p: {{{declaration}}}", ["id: r, then: allow"])
    assert verdicts(tmp_path, text, sets(fit + misfit)) == (
        ["allow"] * len(fit) + ["invalid"] * len(misfit)
    )


# The declaration, a condition, values for which it holds, and values for which it does not.
CONDITIONS = [
    ("type: string", "is: [no, 1.0]", ["no", "1.0"], ["No", "1", "no\0"]),
    ("type: string", "matches: 'a.c|x'", ["abc", "a\nc", "x"], ["abc\n", "xabc"]),
    ("type: string", "contains: ['^rm', 'b.*d']", ["ls\nrm x", "ab\ncd"], ["firm"]),
    ("type: string", "contains: a, not: {contains: b}", ["a"], ["ab", "c"]),
    ("type: string", "not: {contains: a, matches: '.b'}", ["a", "cb"], ["ab"]),
    ("type: string, optional: true", "is: a", ["a"], [ABSENT, None]),
    ("type: string, optional: true", "not: {is: a}", ["b"], ["a", ABSENT, None]),
    ("type: string, optional: true", "not: {not: {is: a}}", ["a"], ["b", ABSENT]),
    ("type: string, optional: true", "present: false", [ABSENT, None], [""]),
    ("type: string, optional: true", "present: true", [""], [ABSENT, None]),
    ("type: string, optional: true", "not: {present: false}", [""], [ABSENT]),
    ("type: string, default: a", "is: a, present: true", [ABSENT, None, "a"], ["b"]),
    ("type: boolean, default: false", "is: false", [False, "false", ABSENT], [True, "true"]),
    ("type: integer", "is: 1e2", [100, 100.0, "100"], [10]),
    ("type: number", "min: -1, max: 1", [-1, 0, 1], [-1.01, 1.01]),
    ("type: number", "above: -1, below: 1", [-0.99, 0.99], [-1, 1]),
    ("type: number", "max: 100", ["100.000"], ["100.000000000000000001", "1e400"]),
    ("type: path", "under: /a/b/", ["/a/b", "//a/./b/c/"], ["/a/bc", "/a", "/A/b", "/a%2fb"]),
    ("type: path", "under: /", ["/", "/a"], []),
    ("type: path", "under: '/${agent}/${session}'", ["/a/s1/x"], ["/a/s12", "/${agent}/s1"]),
    ("type: path", "glob: '/a/*.c'", ["/a/x.c", "/a/.c"], ["/a/b/x.c", "/a/x.cc"]),
    ("type: path", "glob: '**/.ssh/**'", ["/.ssh", "/a/b/.ssh/c/d"], ["/a.ssh/c"]),
    ("type: path", "glob: '/w/${session}/*'", ["/w/s1/x"], ["/w/s2/x"]),
    ("type: path", "matches: '/w/${session}/\\d+'", ["/w//s1/12"], ["/w/s2/12"]),
    ("type: path, base: '/w/${session}'", "is: a", ["a", "/w/s1/./a"], ["/a"]),
    ("type: path, default: '/w/${session}'", "is: /w/s1", [ABSENT], ["/w"]),
    ("type: url", "is: 'HTTPS://A.org.:443/x/../y'", ["https://a.org/y#z"], ["https://a.org/y?z"]),
    ("type: url", "scheme: HTTPS", ["hTTps://a.org"], ["http://a.org"]),
    ("type: url", "host: A.org", ["http://a.ORG./"], ["http://x.a.org", "http://b.org#@a.org"]),
    ("type: url", "host: '*.a.org'", ["http://x.y.a.org"], ["http://a.org", "http://xa.org"]),
    ("type: url", "host: '[2001:DB8::1]'", ["http://[2001:db8:0::0001]/"], ["http://[::1]/"]),
    ("type: url", "port: [443, 81]", ["https://a.org", "http://a.org:81"], ["http://a.org"]),
    (
        "type: url",
        "path_under: /v1/a/",
        ["http://h/v1/a", "http://h/v1/%61/b?c", "http://h/x/%2E./v1/a"],
        ["http://h/v1/ab", "http://h/v1/a/%2e%2e/b", "http://h/?/v1/a", "http://h/#/v1/a"],
    ),
    ("type: url", "path_under: /é", ["http://h/%c3%a9/x", "http://h/é"], ["http://h/e"]),
    ("type: url", "path_under: '/u/${agent}'", ["http://h/u/a/x"], ["http://h/u/b"]),
    ("type: email", "domain: a.org", ["x@A.ORG"], ["x@b.a.org", "a.org@b.org"]),
    ("type: email", "domain: '*.a.org'", ["x@b.a.org"], ["x@a.org"]),
    ("type: email", "is: x@A.org", ["x@a.ORG"], ["y@a.org"]),
    ("type: command", "is: 'git log --oneline'", ["git  'log' --oneline"], ["git log", "ls"]),
    ("type: command", "not: {words: 'rm **'}", ["ls"], ["rm a"]),
    (STRINGS, "any: {is: a}", [["b", "a"]], [[], ["b"]]),
    (STRINGS, "every: {is: a}", [["a", "a"]], [[], ["a", "b"], ["b", "a"]]),
    (STRINGS, "not: {any: {is: a}}", [[], ["b"]], [["a"]]),
    (STRINGS, "count: {is: [0, 2]}", [[], ["a", "b"]], [["a"]]),
    (STRINGS, "count: {above: 1}", [["a"] * 10], [["a"]]),
    (STRINGS, "is: [a, b]", [["a", "b"]], [["a"], ["b", "a"]]),
    (STRINGS, "is: [[a], []]", [["a"], []], [["b"]]),
    (PAIR, "n: {min: 2}", [{"n": 2}], [{"n": 1}]),
    (PAIR, "not: {present: false}", [{"n": 1}], [{"n": 1, "not": ""}]),
    (PAIR, "is: {n: 1}", [{"n": 1.0}], [{"n": 2}, {"n": 1, "not": ""}]),
    (PAIR + ", optional: true", "not: {present: false}", [{"n": 1}], [ABSENT]),
]


@pytest.mark.parametrize(("declaration", "condition", "hold", "miss"), CONDITIONS)
def test_conditions_hold_alike_in_when_and_unless(tmp_path, declaration, condition, hold, miss):
    def judged(*rules):
        return verdicts(tmp_path, rule_file(f"p: {{{declaration}}}", rules), sets(hold + miss))

    clause, everything = f"{{p: {{{condition}}}}}", "id: all, then: allow"
    allowed_if_held = ["allow"] * len(hold) + ["deny"] * len(miss)
    assert judged(f"id: r, then: allow, when: {clause}") == allowed_if_held
    if declaration != "type: command":  # there a rule that names nothing does not cover all
        assert judged(everything, f"id: r, then: deny, unless: {clause}") == allowed_if_held
        assert judged(everything, f"id: r, then: deny, when: {clause}") == (
            ["deny"] * len(hold) + ["allow"] * len(miss)
        )


@pytest.mark.parametrize(
    ("kind", "condition", "doubtful"),
    [
        ("url", "path_under: '/admin/a:b'", "http://h//admin///a:b"),
        ("url", "path_under: '/admin/a:b'", "http://h/admin;x=1/a:b"),
        ("url", "path_under: '/admin/a:b'", "http://h/admin/a%3Ab"),
        ("email", "is: ceo@a.org", "CEO@a.org"),
        ("command", "is: make deploy", "ls; /bin/make deploy"),
    ],
)
def test_doubt_counts_against_the_request(tmp_path, kind, condition, doubtful):
    clause = f"{{p: {{{condition}}}}}"

    def answer(*rules):
        return answers(tmp_path, rule_file(f"p: {{type: {kind}}}", rules), [{"p": doubtful}])[0]

    assert answer(f"id: r, then: allow, when: {clause}")["verdict"] == "deny"
    assert answer(f"id: r, then: allow, unless: {clause}")["verdict"] == "deny"
    assert answer(f"id: r, then: deny, when: {clause}")["rule"] == "r"
    assert answer(f"id: r, then: deny, unless: {clause}")["rule"] == "r"


@pytest.mark.parametrize(
    ("rule", "default_port", "other_port"),
    [
        ("then: allow, when: {p: {host: a.org}}", "allow", "deny"),
        ("then: allow, when: {p: {not: {host: b.org}}}", "allow", "deny"),
        ("then: allow, unless: {p: {not: {host: a.org}}}", "allow", "deny"),
        ("then: allow, when: {p: {host: a.org}}, unless: {p: {port: 22}}", "allow", "deny"),
        ("then: allow, when: {p: {host: a.org, port: 80}}", "deny", "allow"),
        ("then: allow, when: {p: {not: {port: 22}}}", "allow", "allow"),
        ("then: allow, when: {p: {is: 'https://a.org:80'}}", "deny", "allow"),
        ("then: allow", "allow", "allow"),
        ("then: ask, when: {p: {host: a.org}}", "ask", "ask"),
    ],
)
def test_an_allow_rule_covers_the_default_port(tmp_path, rule, default_port, other_port):
    text = rule_file("p: {type: url}", [f"id: r, {rule}"])
    urls = ["https://a.org", "https://a.org:443", "https://a.org:80"]
    assert verdicts(tmp_path, text, sets(urls)) == [default_port, default_port, other_port]


def test_the_default_port_goes_for_urls_in_lists(tmp_path):
    text = rule_file(
        "p: {type: list, items: {type: url}}", ["id: r, then: allow, when: {p: {every: {host: h}}}"]
    )
    lists = [["http://h"], ["http://h", "http://h:81"]]
    assert verdicts(tmp_path, text, sets(lists)) == ["allow", "deny"]


@pytest.mark.parametrize("key", ["under", "glob", "matches", "is"])
def test_a_value_that_names_a_missing_session_matches_nothing(tmp_path, key):
    text = rule_file(
        "p: {type: path, base: '/w${session}'}",
        [f"id: r, then: allow, when: {{p: {{{key}: ['/w${{session}}', /d]}}}}"],
    )
    paths = sets(["/w", "/ws1", "/d", "."])
    assert verdicts(tmp_path, text, paths, session=None) == ["deny", "deny", "allow", "invalid"]
    assert verdicts(tmp_path, text, paths) == ["deny", "allow", "allow", "allow"]


@pytest.mark.parametrize("then", ["allow", "deny"])
def test_is_names_a_command_however_its_flags_are_spelled(tmp_path, then):
    same = {
        "kubectl delete pod x -n prod --now": [
            "kubectl --now --namespace=prod delete po/x",
            "sh -c 'kubectl delete -nprod PODS x --now'",
        ],
        "kubectl get pod | wc": ["kubectl get pods -n default | wc"],
        "git push -f -q": ["git push --quiet --force", "git push -qf"],
    }
    others = ["kubectl delete pod x -n dev --now", "kubectl delete pod y -n prod --now", "git push"]
    rules = [f"id: named, then: {then}, when: {{c: {{is: {list(same)}}}}}"]
    asked = [c for named, more in same.items() for c in (named, *more)]
    found = answers(
        tmp_path, rule_file("c: {type: command}", rules), [{"c": c} for c in asked + others]
    )
    assert [answer["rule"] for answer in found] == ["named"] * len(asked) + [None] * len(others)


def test_is_allows_no_other_order_where_order_counts(tmp_path):
    named, other = zip(
        ("kubectl get pod -n a -n b", "kubectl get pod -n b -n a"),
        ("git -C a status", "git -C a -C a status"),
        ("git log a --not b", "git log --not a b"),
        ("kubectl get pod a b && kubectl get pod c", "kubectl get pod a && kubectl get pod b c"),
        ("git status -s && id", "git status --short || id"),
        ("git diff --stat", "git diff --stat >/etc/x"),
        ("git checkout -- a", "git checkout a"),
        strict=True,
    )
    rules = [f"id: r, then: allow, when: {{c: {{is: {list(named)}}}}}"]
    found = verdicts(
        tmp_path, rule_file("c: {type: command}", rules), [{"c": c} for c in named + other]
    )
    assert found == ["allow"] * len(named) + ["deny"] * len(other)
