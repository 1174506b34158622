"""The packs in rules/packs, each through its example."""

import re

import pytest

from harness import ROOT, json_lines, run

PACKS = sorted(path.stem for path in (ROOT / "rules/packs").glob("*.yaml"))
EXAMPLES = ROOT / "rules/packs/examples"


@pytest.mark.parametrize("pack", PACKS)
def test_its_cases_pass_and_reach_every_rule(warden, pack):
    done = warden("rules", "test", "--rules", EXAMPLES / f"{pack}.yaml", "--strict", "--packs")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("pack", PACKS)
def test_it_draws_no_warning(warden, pack):
    done = warden("rules", "lint", "--packs", EXAMPLES / f"{pack}.yaml")
    assert done.returncode == 0, done.stdout + done.stderr


def results(warden, rules, agent, *calls):
    requests = [
        {"tool_name": tool, "parameters": given, "session_id": "s"} for tool, given in calls
    ]
    done = warden("exec", "--rules", rules, "--agent", agent, input=requests)
    found = json_lines(done.stdout)
    assert len(found) == len(calls), done.stderr
    return found


def test_all_go_together_and_reach_nothing_as_they_come(warden, tmp_path):
    rules = tmp_path / "rules.yaml"
    rules.write_text(
        f"version: 1\ninclude: [{', '.join(PACKS)}]\n"
        "agents: {a: {auth: topic, tools: [python, write_file, shell, fetch, send_email]}}\n"
    )
    computed, _, read, fetched, mailed = results(
        warden,
        rules,
        "a",
        ("python", {"code": "print(6 * 7)"}),
        ("write_file", {"path": "note", "content": "kept"}),
        ("shell", {"command": "ls -A; cat note"}),
        ("fetch", {"url": "https://docs.invalid/"}),
        ("send_email", {"to": ["a@example.org"], "subject": "a", "body": "b"}),
    )
    assert computed["output"]["stdout"] == "42\n"
    assert read["output"]["stdout"] == "note\nkept"
    assert fetched["reason"].startswith("The request was not sent") and "grant" in fetched["reason"]
    assert mailed["status"] in ("denied", "rejected")


def test_the_manual_puts_a_repository_under_the_coding_pack(warden, tmp_path):
    manual = (ROOT / "docs/rules.md").read_text()
    rules = tmp_path / "rules.yaml"
    rules.write_text(re.search(r"version: 1\ninclude: \[coding\][^`]*", manual)[0])
    run("git", "init", tmp_path / "repo", check=True)
    written, status, hook = results(
        warden,
        rules,
        "coder",
        ("write_file", {"path": "a.c", "content": "int a;"}),
        ("shell", {"command": "git status -s"}),
        ("write_file", {"path": ".git/hooks/pre-commit", "content": "id"}),
    )
    assert written["status"] == "succeeded", written
    assert status["output"]["stdout"] == "?? a.c\n", status
    assert hook["rule"] == "coding/no-git-settings"


def test_the_coding_pack_edits_and_reads_ranges_under_the_readers_mask(warden, tmp_path):
    rules = tmp_path / "rules.yaml"
    rules.write_text(
        "version: 1\ninclude: [coding]\ntools: {read_file: {mask: 'EMP-[0-9]{6}'}}\n"
        "agents: {a: {auth: topic, tools: [read_file, write_file, edit_file, write_bytes]}}\n"
    )
    _, written, guessed, edited, read, _, raw, hook = results(
        warden,
        rules,
        "a",
        ("write_file", {"path": "f", "content": "boss=EMP-123456 n=1"}),
        ("write_file", {"path": "f", "content": "chief=[masked] n=2"}),
        ("edit_file", {"path": "f", "old": "EMP-1", "new": ""}),
        ("edit_file", {"path": "f", "old": "n=1", "new": "n=2"}),
        ("read_file", {"path": "f", "offset": 9}),
        ("write_bytes", {"path": "g", "base64": "6QA="}),
        ("read_file", {"path": "g"}),
        ("edit_file", {"path": ".git/config", "old": "a", "new": "b"}),
    )
    assert "with an edit" in written["reason"] and "not found" in guessed["reason"]
    assert (edited["status"], read["output"]["stdout"]) == ("succeeded", "[masked] n=2")
    assert raw["output"]["stdout_base64"] == "6QA="
    assert hook["rule"] == "coding/no-git-settings"
