"""`command` with a list of words: a parameter is one word, and never a flag or code."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import json_lines
from harness.rule_files import answers, check, rule_file

PARAMETERS = (
    "a: {type: string, default: x}, b: {type: string, default: x}, n: {type: integer, default: 1},"
    "mode: {type: string, one_of: [-l, '-', --depth=], default: -l},"
    "maybe: {type: string, optional: true}, cmd: {type: command, default: ls}"
)
ECHO = ["python3", "-c", "import json, sys; print(json.dumps(sys.argv[1:]))", "first"]


def rules(words):
    run = json.dumps({"kind": "command", "command": words})
    return rule_file(PARAMETERS, ["id: r, then: allow"], f"run: {run}")


@settings(max_examples=5)
@given(st.lists(st.text(st.characters(min_codepoint=1, codec="utf-8")), max_size=5))
def test_a_value_arrives_as_exactly_one_word(warden, tmp_path_factory, more):
    values = ["", "two words", "$(id); `id` | x > y", "*", "'\"\\\n", "${b}", "--flag", *more]
    path = tmp_path_factory.mktemp("argv") / "rules.yaml"
    path.write_text(rules([*ECHO, "--name=${a}", "--", "${a}", "last"]))
    requests = [{"tool_name": "t", "parameters": {"a": value}} for value in values]
    done = warden("exec", "--rules", path, "--agent", "a", input=requests, check=True)
    seen = [json.loads(result["output"]["stdout"]) for result in json_lines(done.stdout)]
    assert seen == [["first", f"--name={value}", "--", value, "last"] for value in values]


@pytest.mark.parametrize(
    ("word", "good", "bad", "blamed"),
    [
        ("${a}", {"a": "a-b"}, {"a": "--output=/data/x"}, "a"),
        ("${a}", {"a": ""}, {"a": "-"}, "a"),
        ("${a}", {"a": "a"}, {"a": "a\0b"}, "a"),
        ("${a}${b}", {"b": "-p"}, {"a": "", "b": "-p"}, "a"),
        ("${a}-p", {"a": "x"}, {"a": ""}, "a"),
        ("${n}", {"n": 5}, {"n": -5}, "n"),
        ("-${n}", {"n": 5}, {"n": -5}, "n"),
        ("${mode}${a}", {"mode": "--depth=", "a": "-1"}, {"mode": "-", "a": "p"}, "a"),
        ("${mode}", {"mode": "-l"}, {"mode": "-p"}, "mode"),
    ],
)
def test_a_value_cannot_become_a_flag(tmp_path, word, good, bad, blamed):
    allowed, refused = answers(tmp_path, rules(["git", "log", word]), [good, bad])
    assert (allowed["verdict"], refused["verdict"]) == ("allow", "invalid")
    assert f'"{blamed}"' in refused["reason"]


@pytest.mark.parametrize(
    ("words", "verdict"),
    [
        ("grep -- ${b} ${a}", "allow"),
        ("kubectl exec web -- ls -- ${a}", "allow"),
        ("kubectl exec web -- ls ${a}", "invalid"),
        ("env -- git log ${b} ${a}", "invalid"),
    ],
)
def test_two_dashes_do_not_end_the_flags_of_a_later_program(tmp_path, words, verdict):
    plain, dashed = answers(tmp_path, rules(words.split()), [{}, {"a": "--output=x"}])
    assert (plain["verdict"], dashed["verdict"]) == ("allow", verdict)


def test_a_session_cannot_become_a_flag(tmp_path):
    for session, verdict in [("s-1", "allow"), ("-rf", "invalid")]:
        [answer] = answers(tmp_path, rules(["ls", "${session}"]), [{}], session=session)
        assert answer["verdict"] == verdict


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "expected a program"),
        ("${a} x", "has to be fixed"),
        ("/bin/${mode}", "has to be fixed"),
        ("env A=1 ${a}", "choose the program"),
        ("timeout -k 1 ${n} ${a}", "choose the program"),
        ("ls -${a}", "choose the flag"),
        ("ls --${a}=1", "choose the flag"),
        ("ls -l${a}", "choose the flag"),
        ("ls ${maybe}", "may be absent"),
        ("ls ${cmd}", "whole command"),
        ("ls ${c}", "unknown parameter"),
        ("sh -c ${a}", "as code"),
        ("sh -c sleep_${n}", "as code"),
        ("/bin/bash -lc echo_${a}", "as code"),
        ("bash -o pipefail -c -- ${a}", "as code"),
        ("bash -co pipefail ${a}", "as code"),
        ("sh ${mode} ${a}", "as code"),
        ("env A=1 python3.11 -W ignore -c ${a}", "as code"),
        ("nice python3 ${a}", "as code"),
        ("python3 -m ${a}", "as code"),
        ("perl -e 1 -e ${a}", "as code"),
        ("node --eval=${a}", "as code"),
        ("awk -F , ${a}", "as code"),
        ("sed s/${a}/b/", "as code"),
        ("kubectl exec web -- sh -c ${a}", "as code"),
    ],
)
def test_a_dangerous_template_does_not_load(tmp_path, words, cause):
    done = check(tmp_path, rules(words.split()))
    assert done.returncode == 2 and "rules.yaml:7:" in done.stderr and cause in done.stderr


@pytest.mark.parametrize(
    "words",
    [
        "git log -n${n} --author=${a} ${b}",
        "sh -c echo_$1 sh ${a}",
        "python3 /data/tool.py -c ${a}",
        "timeout ${n} grep -c -e ${a}",
        "env NAME=${a} printenv ${b}",
        "kubectl get node ${a}",
        "awk -v n=${a} {print} ${b}",
        "sed -n ${n}p",
    ],
)
def test_an_ordinary_template_loads(tmp_path, words):
    assert answers(tmp_path, rules(words.split()), [{}])[0]["verdict"] == "allow"
