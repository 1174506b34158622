"""What the release stored opens whole, and the requests that waited in it go on."""

import shutil
from pathlib import Path

import pytest

from harness import backup, json_lines, trails
from harness.programs import run

RELEASE = Path(__file__).parents[1] / "release"
KEY = (RELEASE / "warden.pub").read_text().strip()
EXPORT = RELEASE / "export.jsonl"


@pytest.fixture(scope="module")
def s(module_stack):
    s = module_stack(RELEASE / "rules.yaml", trails.QUICK, wardens=0, executors=0)
    s.settings["audit_keys"] = [KEY, s.key("warden")[1]]
    load = "--set=ON_ERROR_STOP=1", "--file", RELEASE / "database.sql"
    run(backup.program("psql"), *load, s.database, check=True)
    shutil.copy(RELEASE / "checkpoints.jsonl", s.settings["checkpoint_file"])
    assert s.sql("SELECT max(version) FROM migrations") == [{"max": 7}]
    s.sql("UPDATE requests SET due_at = now() + '1h' WHERE status IN ('pending', 'queued')")
    s.ids = {row["request_id"]: row["id"] for row in s.sql("SELECT * FROM requests")}
    s.start_warden()
    s.start_executor()
    s.token = s.run("user", "token", "first").stdout.strip()
    return s


def test_the_export_verifies(warden):
    assert warden("audit", "verify", EXPORT, "--key", KEY, "--strict").returncode == 0


def test_the_trail_is_whole(s):
    old = [line for line in json_lines(EXPORT.read_text()) if "seq" in line]
    new = [line for line in json_lines(s.run("audit", "export").stdout) if "seq" in line]
    assert len(old) > 20 and new[: len(old)] == old
    trails.covered(s)


def test_a_finished_request_keeps_its_answer(s):
    s.ask("worker", "echo", {"script": "echo done"}, request_id="succeeded")
    assert s.result("worker", "succeeded")["output"]["stdout"] == "done\n"
    assert all(job["request_id"] != "succeeded" for job in s.read("jobs.default"))


@pytest.mark.parametrize("name", ["pending", "previewed"])
def test_a_waiting_request_is_approved_and_runs(s, name):
    s.run("approvals", "approve", s.ids[name], settings={"token": s.token})
    assert s.result("worker", name)["output"]["stdout"] == f"{name} ran\n"
    s.run("audit", "verify")


def test_a_queued_job_that_nobody_takes_expires(s):
    s.sql("UPDATE requests SET due_at = now() WHERE request_id = 'queued'")
    assert s.result("worker", "queued")["status"] == "expired"
