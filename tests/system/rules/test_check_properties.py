"""What holds for any rules and any request, on seeded ones."""

import json
import random
import re
import shlex
from collections import Counter

import pytest

from harness.rule_files import answers, rule_file

PARAMETERS = (
    "c: {type: command}, p: {type: path, base: /data}, u: {type: url},"
    "n: {type: number, optional: true}"
)
CONDITIONS = {
    "c": [
        "words: 'kubectl get **'",
        "words: 'kubectl {get,delete} pod *', flags: {namespace: [prod, default]}",
        "words: 'kubectl **', has_flag: force",
        "words: 'git {status,push} **'",
        "words: ['ls **', 'rm **']",
        "words: '**'",
        "not: {words: 'rm **'}",
        "is: 'rm a'",
        "opaque: true",
    ],
    "p": ["under: /data", "under: /data/a", "glob: '/**/*.txt'", "not: {is: /etc}", "matches: .*b"],
    "u": [
        "host: example.org",
        "host: '*.example.org', scheme: https",
        "path_under: /admin",
        "port: 8443",
        "not: {is: 'https://example.org/'}",
    ],
    "n": ["above: 5", "max: 5", "present: false", "not: {is: 1}"],
}
# A kubectl command is its verb, resource, name, namespace and other flags. The rest are words.
COMMANDS = [
    ("get", "pod", "web", "prod", []),
    ("get", "service", "web", None, []),
    ("delete", "pod", "web", "prod", ["--force"]),
    ("delete", "pod", "db", "dev", []),
    ["git", "status"],
    ["git", "push", "origin", "main"],
    ["ls", "a b"],
    ["rm", "a"],
]
SPELLINGS = {"pod": ["pod", "pods", "po", "Pod"], "service": ["service", "services", "svc"]}
STRICTNESS = {"allow": 0, "ask": 1, "deny": 2}


def random_rule(rng, number, then=None):
    def clause():
        names = rng.sample(sorted(CONDITIONS), rng.choice([1, 1, 2]))
        return ", ".join(f"{name}: {{{rng.choice(CONDITIONS[name])}}}" for name in names)

    then = then or rng.choice(["allow"] * 4 + ["ask", "ask", "deny"])
    unless = f", unless: {{{clause()}}}" if rng.random() < 0.3 else ""
    return f"id: r{number}, then: {then}, when: {{{clause()}}}{unless}"


def random_meaning(rng):
    return {
        "c": rng.choices(COMMANDS, k=rng.choice([1, 1, 1, 2])),
        "p": rng.choice(["/data/a", "/data/a/b.txt", "/data/ab", "/etc", "/etc/b"]),
        "u": (
            rng.choice(["example.org", "api.example.org", "example.net"]),
            rng.choice([443, 443, 443, 8443]),
            rng.choice(["/", "/admin", "/admin/a", "/a/b"]),
        ),
        "n": rng.choice([None, 1, 9]),
    }


def spell_kubectl(rng, verb, resource, name, namespace, flags):
    kind = rng.choice(SPELLINGS[resource])
    target = rng.choice([[kind, name], [f"{kind}/{name}"]])
    place = [["-n", namespace], [f"-n{namespace}"], [f"--namespace={namespace}"]]
    place = rng.choice(place) if namespace else []
    orders = [[*place, verb, *target, *flags], [verb, *flags, *target, *place]]
    return ["kubectl", *rng.choice(orders)]


def spell_word(rng, word):
    cut = rng.randrange(len(word))
    escaped = "".join(f"\\{c}" for c in word)
    return rng.choice([shlex.quote(word), f'"{word}"', escaped, f"'{word[:cut]}'\"{word[cut:]}\""])


def spell_command(rng, commands):
    simple = [spell_kubectl(rng, *c) if isinstance(c, tuple) else c for c in commands]
    if len(simple) == 1 and rng.random() < 0.2:
        return simple[0]
    gap = rng.choice([" ", "  ", "\t", " \\\n"])
    text = rng.choice([";", " ; ", "\n"]).join(
        gap.join(spell_word(rng, word) for word in words) for words in simple
    )
    return rng.choice([text, f" {text} # note", f"sh -c {shlex.quote(text)}"])


def spell_path(rng, path):
    text = re.sub("/", lambda _: rng.choice(["/", "//", "/./"]), path) + rng.choice(["", "/", "/."])
    relative = path.startswith("/data/") and rng.random() < 0.3
    return rng.choice(["", "./"]) + path.removeprefix("/data/") if relative else text


def spell_url(rng, host, port, path):
    def recase(text):
        return "".join(rng.choice([c, c.upper()]) for c in text)

    path = re.sub("[a-z]", lambda m: rng.choice([m[0], recase(f"%{ord(m[0]):x}")]), path)
    path = re.sub("/", lambda _: rng.choice(["/", "/./", "/x/../", "/%2e/", "/x/%2E%2e/"]), path)
    port = rng.choice([f":{port}", "" if port == 443 else f":{port}"])
    return f"{recase('https')}://{recase(host)}{rng.choice(['', '.'])}{port}{path}"


def spell(rng, meaning):
    return {
        "c": spell_command(rng, meaning["c"]),
        "p": spell_path(rng, meaning["p"]),
        "u": spell_url(rng, *meaning["u"]),
        "n": meaning["n"] and rng.choice([int, float, str])(meaning["n"]),
    }


@pytest.fixture
def worlds(tmp_path):
    """Yields a generator, rules, meanings, and a function that judges. It checks in the end that
    the verdicts were mixed enough to show anything."""
    rng, seen = random.Random(6), Counter()

    def judge(rules, requests):
        found = answers(tmp_path, rule_file(PARAMETERS, rules), requests)
        seen.update(answer["verdict"] for answer in found)
        return found

    def each():
        for _ in range(14):
            rules = [random_rule(rng, number) for number in range(rng.randint(3, 9))]
            yield rng, rules, [random_meaning(rng) for _ in range(60)], judge
        assert set(seen) == set(STRICTNESS)
        assert min(seen.values()) > seen.total() / 20

    return each()


def requests_with_opaque(rng, meanings):
    spelled = [spell(rng, meaning) for meaning in meanings]
    return spelled + [each | {"c": rng.choice(["rm $X", "ls *", "$X a"])} for each in spelled[:10]]


def test_the_order_of_rules_never_matters(worlds):
    for rng, rules, meanings, judge in worlds:
        requests = requests_with_opaque(rng, meanings)
        expected = judge(rules, requests)
        assert judge(rng.sample(rules, len(rules)), requests) == expected
        # Rules are sorted by id when they are loaded, so that order is changed too.
        renamed = [re.sub(r"id: r\d+", f"id: r{9 - i}", rule) for i, rule in enumerate(rules)]
        assert [a["verdict"] for a in judge(renamed, requests)] == [a["verdict"] for a in expected]


def test_adding_a_deny_or_removing_an_allow_never_loosens(worlds):
    tightened = Counter()
    for rng, rules, meanings, judge in worlds:
        requests = requests_with_opaque(rng, meanings)
        before = judge(rules, requests)
        dropped = rng.choice([rule for rule in rules if "then: allow" in rule] or [None])
        for change, changed in [
            ("added", [*rules, random_rule(rng, 99, "deny")]),
            ("removed", [rule for rule in rules if rule != dropped]),
        ]:
            for old, new, request in zip(before, judge(changed, requests), requests, strict=True):
                step = STRICTNESS[new["verdict"]] - STRICTNESS[old["verdict"]]
                assert step >= 0, (changed, request)
                tightened[change] += step > 0
    assert min(tightened.values()) > 20


def test_respelling_a_command_path_or_url_never_changes_a_verdict(worlds):
    for rng, rules, meanings, judge in worlds:
        requests = [spell(rng, meaning) for meaning in meanings for _ in range(4)]
        found = [(a["verdict"], a["rule"]) for a in judge(rules, requests)]
        for i in range(0, len(requests), 4):
            assert len(set(found[i : i + 4])) == 1, json.dumps([rules, requests[i : i + 4]])


def test_is_sees_through_a_bare_shell_but_not_through_its_redirect(tmp_path):
    text = rule_file("c: {type: command}", ["id: r, then: allow, when: {c: {is: 'rm a'}}"])
    commands = [
        "sh -c \"bash -c 'rm a'\"",
        "sh -c 'rm a' >/etc/x",
        "A=1 sh -c 'rm a'",
        "sh -c 'rm a'; id",
    ]
    found = answers(tmp_path, text, [{"c": command} for command in commands])
    assert [answer["verdict"] for answer in found] == ["allow", "deny", "deny", "deny"]


def is_strict_json(data):
    """Python's reader, without what it accepts beyond RFC 8259 and with docs/messages.md's bans."""

    def refuse(_):
        raise ValueError

    def members(pairs):
        if len(dict(pairs)) < len(pairs) or any("\0" in key for key, _ in pairs):
            raise ValueError
        return dict(pairs)

    hooks = {"parse_constant": refuse, "parse_int": str, "parse_float": str}
    try:
        value = json.loads(data.decode(), object_pairs_hook=members, **hooks)
        json.dumps(value, ensure_ascii=False).encode()  # fails for a lone surrogate
    except ValueError:
        return False
    return True


def test_the_json_reader_agrees_with_a_strict_reference(tmp_path, warden):
    rng = random.Random(6)
    sound = [
        rb'{"a":[1,-0.5e+3,true,null],"b":{"a":"\u00e9\ud83d\ude00\n\/"},"\u0063":[]}',
        '["é\U0001f600\x7f",0,10E-2,false, {} ]'.encode(),
    ]
    pieces = [bytes([byte]) for byte in b"\"\\,:[]{}0-+.eEua' \t\r\f\x01\x80\xff"]
    pieces += [rb"\ud800", rb"\udc00", rb"\u0000", rb"\u0061", rb"\x41", b"NaN", b"-Infinity"]
    pieces += [b"\xc0\xaf", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"\xef\xbb\xbf", b"/**/", b""]
    pieces += [b'"a":1,', rb'"\u0062":1,', b"1e999"]
    bodies = []
    for _ in range(6000):
        value = rng.choice(sound)
        for _ in range(rng.choice([1, 1, 2])):
            at = rng.randrange(len(value))
            value = value[:at] + rng.choice(pieces) + value[at + rng.choice([0, 0, 1, 2]) :]
        bodies.append(b'{"tool_name":"t","parameters":{},"other":' + value + b"}")

    (tmp_path / "rules.yaml").write_text(rule_file("", ["id: all, then: allow"]))
    head = b'{"tool_name":"t","parameters":{}}\n'
    (tmp_path / "lines").write_bytes(head + b"\n".join(bodies))
    options = ["--rules", tmp_path / "rules.yaml", "--agent", "a", "--json", tmp_path / "lines"]
    found = warden("check", *options).stdout.split("\n")[1:-1]
    expected = [is_strict_json(body) for body in bodies]
    for body, answer, is_sound in zip(bodies, found, expected, strict=True):
        assert json.loads(answer)["verdict"] == ("allow" if is_sound else "invalid"), body
    assert 300 < sum(expected) < len(bodies) - 300
