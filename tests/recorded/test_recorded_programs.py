"""Scripts that people expect to work in any sandbox, under a rule file's default settings."""

import json

import pytest

from harness.data_folder import data_file, needs_data
from harness.jobs import MIB, USERS, shell, temporary_host

pytestmark = needs_data


@pytest.mark.parametrize("user", USERS)
def test_each_script_succeeds(user):
    cases = map(json.loads, data_file("cases/programs.jsonl").read_text().splitlines())
    with temporary_host(user) as host:
        executor = host.start()
        reports = {
            case["name"]: executor.run(shell(case["script"]), processes=64, disk=64 * MIB)
            for case in cases
        }
    assert reports
    assert {name: each for name, each in reports.items() if each["status"] != "succeeded"} == {}
