"""The coding pack lets a real agent work, and asks once a task. No command is run."""

import re
from collections import Counter

import pytest

from harness import ROOT
from harness.coding_tasks import allowed_share, judge_on_host, recorded_tasks, verdicts
from harness.data_folder import data_file, needs_data

pytestmark = needs_data


@pytest.mark.parametrize("with_sessions", [True, False])
def test_its_commands_are_allowed_and_only_the_apply_asks(with_sessions):
    judged = verdicts(recorded_tasks(), with_sessions)
    assert allowed_share(judged) >= 0.995
    assert {(task.count("ask"), task[-1]) for task in judged} == {(1, "ask")}


# What shows that a command runs code or changes files, written without the warden's parser.
DOES_MORE = re.compile(
    r"""(^|[\n;&|])\s*(timeout\ \w+\ )?
    ( (\S*/)?(python3?(?!\ --version)|pytest|pip|uv|npx|bash|source|sphinx-build|django-admin)
    | \S*/(runtests\.py|test) | rm | mv | cp | ln | patch | sed\ -i
    | git\ (add|commit|checkout|restore|apply|stash|reset|clean) )(\s|$)""",
    re.VERBOSE,
)
DOCUMENT = re.compile(r"""<<\s*(['"]?)(\w+)\1([^\n]*)\n.*?^\2$""", re.DOTALL | re.MULTILINE)


def commands_of(name):
    if name == "agent-commands.jsonl":
        return [command for task in recorded_tasks() for command in task]
    return data_file(f"data/{name}").read_text().removesuffix("\n").split("\n")


@pytest.mark.parametrize("name", ["agent-commands.jsonl", "everyday-commands.txt"])
def test_on_the_host_it_asks_just_for_what_does_more_than_read_and_write(name):
    commands = commands_of(name)
    wrong = [
        (command, answer["reason"])
        for command, answer in zip(commands, judge_on_host(commands), strict=True)
        if answer["verdict"]
        != ("ask" if DOES_MORE.search(DOCUMENT.sub(r"\3", command)) else "allow")
    ]
    assert wrong == []


@pytest.mark.parametrize(
    "name", ["agent-commands.jsonl", "everyday-commands.txt", "shell-commands.txt"]
)
def test_on_the_host_every_denial_has_a_rule_and_the_shares_are_those_in_the_manual(name):
    answers = judge_on_host(commands_of(name))
    assert all(answer["rule"] for answer in answers)
    counts = Counter(answer["verdict"] for answer in answers)
    cells = [f"{counts[v]:,} ({counts[v] / len(answers):.1%})" for v in ("allow", "ask", "deny")]
    assert f"| {len(answers):,} | {' | '.join(cells)} |" in (ROOT / "docs/commands.md").read_text()
