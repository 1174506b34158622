"""`warden rules suggest` and `init` on the airline calls, which test_airline.py describes."""

import json

from harness.data_folder import data_file, needs_data
from harness.programs import json_lines
from harness.replays import follow, suggest

pytestmark = needs_data

RULES = data_file("acceptance/airline.yaml")
CALLS = data_file("data/airline-calls.jsonl")


def verdicts(warden, rules, calls):
    done = warden("check", "--rules", rules, "--agent", "support", "--json", input="".join(calls))
    return [answer["verdict"] for answer in json_lines(done.stdout)]


def learn(warden, tmp_path, first, second):
    """The prompts of each part, and how many of them the suggestions from the first remove."""
    summary, suggestions = suggest(RULES, "".join(first), "--approve")
    (tmp_path / "new.yaml").write_text(follow(RULES.read_text(), suggestions))
    before = verdicts(warden, RULES, second)
    after = verdicts(warden, tmp_path / "new.yaml", second)
    changed = [pair for pair in zip(before, after, strict=True) if pair[0] != pair[1]]
    assert set(changed) <= {("ask", "allow")}
    return summary["asks"], summary["spared"], before.count("ask"), len(changed)


def test_the_prompts_that_suggest_removes_are_those_in_the_docs(warden, tmp_path):
    calls = CALLS.read_text().splitlines(keepends=True)
    half = len(calls) // 2
    by_time = learn(warden, tmp_path, calls[:half], calls[half:])

    # A session is named tTASK-TRIAL.
    tasks = [int(json.loads(call)["session_id"][1:].split("-")[0]) for call in calls]
    early = [call for call, task in zip(calls, tasks, strict=True) if task < 25]
    late = [call for call, task in zip(calls, tasks, strict=True) if task >= 25]
    by_task = learn(warden, tmp_path, early, late)
    assert (by_time, by_task) == ((52, 22, 56, 20), (29, 12, 79, 0))


def test_a_draft_from_the_calls_asks_about_each(warden, tmp_path):
    done = warden("rules", "init", "--from", CALLS, "--agent", "support")
    assert done.returncode == 0, done.stderr
    (tmp_path / "draft.yaml").write_text(done.stdout)
    calls = CALLS.read_text().splitlines(keepends=True)
    assert verdicts(warden, tmp_path / "draft.yaml", calls) == ["ask"] * len(calls)
