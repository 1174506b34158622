"""How `make bench` judges its figures. Nothing is timed here."""

import random
from collections import Counter

import pytest

import calls
from harness.programs import ROOT, json_lines
from rows import Row, agree


@pytest.mark.parametrize(
    ("ours", "options", "ratio", "target"),
    [
        ([1, 2, 90], {"at_most": 0.2}, "0.200×", "at most 0.2×: met"),
        ([3], {"at_most": 0.2}, "0.300×", "at most 0.2×: **missed**"),
        ([3], {"at_least": 0.25, "stretch": 0.5}, "0.300×", "0.25×: met; then 0.5×: **missed**"),
        ([2], {"at_least": 5, "as_speed": True}, "5.00× as fast", "at least 5×: met"),
        ([4], {"at_least": 5, "as_speed": True}, "2.50× as fast", "at least 5×: **missed**"),
    ],
)
def test_a_target_is_met_or_missed(ours, options, ratio, target):
    row = Row("what", "seconds", ours, "peer", [10], **options)
    assert row.ratio() == ratio
    assert row.target().endswith(target)


def test_a_ratio_is_taken_round_by_round():
    assert Row("what", "seconds", [3, 3, 6], "peer", [2, 4, 4]).ratio() == "1.50×"


def test_another_answer_ends_the_run():
    agree("peer", "apd", "apd")
    for other, cause in [("aad", "call 2: a, where p is due"), ("ap", "2 answers to 3 calls")]:
        with pytest.raises(SystemExit, match=cause):
            agree("peer", other, "apd")


def test_generated_calls_get_verdicts_like_the_recorded_ones(warden):
    rules, some = ROOT / "examples/rules/airline.yaml", calls.generated_airline(random.Random(1))
    checked = warden("check", "--rules", rules, "--agent", "support", "--json", input=some)
    verdicts = Counter(line["verdict"] for line in json_lines(checked.stdout))
    assert verdicts.total() == 1164 and verdicts["invalid"] == 1
    assert 90 < verdicts["ask"] < 130 and 3 < verdicts["deny"] < 20
