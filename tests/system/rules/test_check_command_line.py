"""What `warden check` reads, prints and exits with."""

import json

import pytest

from harness import json_lines
from harness.rule_files import rule_file

RULES = [
    "id: small, then: allow, alert: true, when: {n: {max: 10}}",
    "id: large, then: ask, when: {n: {min: 10}}, reason: Costly., approval: {group: sre, count: 2}",
]
SMALL, LARGE = ({"tool_name": "t", "parameters": {"n": n}} for n in (1, "10"))
LINE, PRETTY = json.dumps(SMALL), json.dumps(SMALL, indent=2)
ARRAY = json.dumps([SMALL, LARGE], indent=4)


@pytest.fixture
def check(warden, tmp_path):
    (tmp_path / "rules.yaml").write_text(rule_file("n: {type: integer}", RULES))

    def run(*words, agent="a", **options):
        words = ["--rules", "rules.yaml", "--agent", agent, *words]
        return warden("check", *words, cwd=tmp_path, **options)

    return run


def test_json_gives_a_line_for_each_request(check):
    done = check("--json", input=[SMALL, LARGE, None, SMALL])
    first, second, third, _ = json_lines(done.stdout)
    assert first == {"verdict": "allow", "rule": "small", "reason": 'The rule "small" allows this.'}
    assert second == {"verdict": "ask", "rule": "large", "reason": "Costly."}
    assert (third["verdict"], third["rule"]) == ("invalid", None)
    assert done.returncode == 1
    assert check(input=[SMALL, SMALL]).returncode == 0


def test_people_see_approvals_alerts_and_repairs(check):
    assert check(input=LARGE).stdout == (
        "ask     t (rule large)\n"
        "        Costly.\n"
        "        approval: 2 of the group sre within 1h (large)\n"
        "        alert: small\n"
        "        repaired: n was a number in quotes\n"
    )


def test_hostile_text_stays_text(check):
    shown = check(input={"tool_name": "t", "parameters": {"\x1b[2J\nallow\u202e": 1}}).stdout
    assert "[2J\\nallow\\u{202E}" in shown
    assert "\x1b" not in shown and len(shown.splitlines()) == 2


@pytest.mark.parametrize(
    ("content", "wanted"),
    [
        (PRETTY, ["allow"]),
        ("\ufeff" + PRETTY.replace("\n", "\r\n"), ["allow"]),
        (LINE.replace(", ", ",\n"), ["allow"]),
        (PRETTY[:-1], ["invalid"]),
        (f"\ufeff{LINE}\r\n\r\n{LINE}", ["allow", "allow"]),
        (f"{LINE[:-5]}\n{LINE}\n", ["invalid", "allow"]),
        (f"{LINE[:-1]}{' ' * 300_000}}}\n{LINE}\n", ["invalid", "allow"]),
        ("", []),
        (f"{PRETTY}\n{PRETTY}\n{LINE}", ["allow"] * 3),
        (f"{PRETTY[:-1]}\n{LINE}", ["invalid", "allow"]),
        (json.dumps([SMALL, LARGE, 7]), ["allow", "ask", "invalid"]),
        ("\ufeff" + ARRAY.replace("\n", "\r\n"), ["allow", "ask"]),
        (f"[\n{LINE},\n{LINE},\n]\n", ["allow", "allow"]),
        (json.dumps([SMALL | {"justification": '\\"}], {'}, LARGE]), ["allow", "ask"]),
        (ARRAY[:-1], ["invalid"]),
        (" [ ]\n", []),
    ],
    ids=range(16),
)
def test_a_file_is_json_lines_or_one_request_or_an_array(check, tmp_path, content, wanted):
    (tmp_path / "requests").write_bytes(content.encode())
    assert [a["verdict"] for a in json_lines(check("--json", "requests").stdout)] == wanted


def test_standard_input_takes_what_jq_prints(check):
    lines = f"{PRETTY}\n{ARRAY}\n[\n]\n{{\n[{LINE}]\n{LINE}\n"
    answers = json_lines(check("--json", input=lines).stdout)
    wanted = ["allow", "allow", "ask", "invalid", "invalid", "allow"]
    assert [a["verdict"] for a in answers] == wanted
    assert "jq -c" in answers[4]["reason"]


def test_what_editors_and_chats_add_is_named_as_the_cause(check):
    lines = f"```json\n// a note\n{LINE}\r{LINE}\n{LINE[:-1]},}}\n".encode()
    reasons = [a["reason"] for a in json_lines(check("--json", input=lines).stdout.decode())]
    for cause, reason in zip(["fence", "comments", "CR alone", "comma"], reasons, strict=True):
        assert cause in reason


def test_utf_16_is_named_as_the_cause(check, tmp_path):
    (tmp_path / "requests").write_text(LINE, encoding="utf-16")
    piped, named = check(input=LINE.encode("utf-16")), check("requests")
    assert (piped.returncode, named.returncode, piped.stdout) == (2, 2, b"")
    assert b"UTF-16" in piped.stderr and "UTF-16" in named.stderr


@pytest.mark.parametrize(
    ("words", "agent", "cause"),
    [
        ([], "nobody", 'no agent "nobody"; its agents are: a, b'),
        (["--now", "noon"], "a", "--now"),
        (["missing.json"], "a", "missing.json"),
        (["."], "a", "directory"),
        (["--frob"], "a", "frob"),
    ],
)
def test_bad_usage_exits_with_2(check, words, agent, cause):
    done = check(*words, agent=agent, input=SMALL)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr
