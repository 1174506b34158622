"""The coding pack lets a real agent work, and asks once a task. No command is run."""

import pytest

from harness.coding_tasks import allowed_share, recorded_tasks, verdicts
from harness.data_folder import needs_data

pytestmark = needs_data


@pytest.mark.parametrize("with_sessions", [True, False])
def test_its_commands_are_allowed_and_only_the_apply_asks(with_sessions):
    judged = verdicts(recorded_tasks(), with_sessions)
    assert allowed_share(judged) >= 0.995
    assert {(task.count("ask"), task[-1]) for task in judged} == {(1, "ask")}
