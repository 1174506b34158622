"""`warden audit prune`: old events go to an archive, and what stays still verifies and works."""

import json
import re
import stat

import pytest

from harness import auditor, json_lines, trails, web
from harness.trail import BOOK, wait_for_summaries
from harness.trails import PIN, QUICK, RULES, count, notes, verify_copy
from harness.work import Work


def now(s):
    return s.sql("SELECT clock_timestamp() AS now")[0]["now"].isoformat(timespec="milliseconds")


def prune(s, archive, before=None, **settings):
    settings = {"signing_key": s.key("warden")[0]} | settings
    args = "--before", before or now(s), "--archive", archive
    return s.run("audit", "prune", *args, settings=settings, check=False)


def trail(s):
    return json_lines(s.run("audit", "list", "--limit", 0, "--json").stdout)


@pytest.fixture(scope="module")
def s(module_stack):
    """Pruned twice under a running warden: by age, and then up to a request that still waits."""
    s = module_stack(RULES, QUICK)
    s.settings["audit_keys"] = [s.key("warden")[1]]
    s.token = s.add_user("first", "admin")
    s.job, s.row = trails.waiting(s)
    s.run("approvals", "approve", s.row, settings={"token": s.token})
    s.answer = s.job.result()
    s.result("worker", s.ask("worker", "note", {"text": "x", "pin": PIN}))
    old = now(s)
    notes(s, 60)
    s.later, s.pending = trails.waiting(s)
    notes(s, 5)
    trails.covered(s)
    s.before = trail(s)
    s.archives = [s.folder / "first.jsonl", s.folder / "second.jsonl"]
    for archive, before in zip(s.archives, [old, None], strict=True):
        done = prune(s, archive, before, audit_topic=False)
        assert (done.returncode, "Archived and pruned" in done.stdout) == (0, True), done
    return s


def test_the_archives_and_the_rest_are_the_whole_trail(s, warden):
    lines = [json_lines(archive.read_text()) for archive in s.archives]
    archived = [[line for line in part if "seq" in line] for part in lines]
    rest = trail(s)
    assert (archived[0] + archived[1] + rest)[: len(s.before)] == s.before
    assert (rest[0]["id"], rest[0]["kind"]) == (s.pending, "request.received")
    assert PIN in s.archives[0].read_text()
    for archive, events in zip(s.archives, archived, strict=True):
        assert stat.S_IMODE(archive.stat().st_mode) == 0o600
        done = warden("audit", "verify", archive, "--strict", "--key", s.key("warden")[1])
        assert (done.returncode, count(done.stdout, "Signed")) == (0, len(events)), done.stdout

    report = s.run("audit", "verify", "--strict").stdout
    assert count(report, "signed records") == len(archived[0] + archived[1])
    s.run("audit", "verify", settings={"audit_keys": None, "checkpoint_file": None})
    assert auditor.check(s.run("audit", "export").stdout, s.settings["audit_keys"]) > 0


def test_a_changed_archive_shows(s, tmp_path):
    text = s.archives[0].read_text()
    lines = text.splitlines(keepends=True)
    for forged in text.replace(PIN, "other"), "".join(lines[:-1]), "".join(lines[:-2] + lines[-1:]):
        (tmp_path / "forged").write_text(forged)
        assert s.run("audit", "verify", tmp_path / "forged", check=False).returncode == 1


def test_a_repeat_gets_the_stored_answer_and_does_not_run(s):
    assert s.sql("SELECT body, action FROM requests WHERE id = %s", s.row) == [
        {"body": "", "action": ""}
    ]
    received = next(event for event in s.before if event["id"] == s.row)
    assert s.run(
        "submit", "--agent", "worker", "--wait", input=[json.loads(received["payload"]["body"])]
    ).stdout.count('"succeeded"')
    assert Work(s).result()["status"] == "succeeded"
    answers = [r for r in s.read("results.worker") if r["request_id"] == s.job.name]
    assert (answers[-2:], s.job.starts()) == ([s.answer] * 2, 1)


def test_pages_and_commands_cope(s):
    person = web.signed_in(s, "first")
    assert "moved to an archive" in person.get(f"/requests/{s.row}").text
    assert "moved to an archive" not in person.get(f"/requests/{s.pending}").text
    for path in "/", "/overview":
        assert person.get(path).status == 200
    assert web.Client(s, s.token).get(f"/v1/approvals/{s.row}").json["result"] == s.answer
    found = json_lines(s.run("audit", "requests", "--approver=first", "--json").stdout)
    assert [(r["id"], r["status"], r["pruned"]) for r in found] == [(s.row, "succeeded", True)]
    assert "moved to an archive" in person.get("/audit?approver=first").text
    assert PIN not in s.run("audit", "requests", "--limit=0", "--json").stdout
    replayed = s.run("rules", "replay", s.rules)
    assert replayed.stdout.startswith("7 replayed")  # those that were not pruned


def test_pruning_refuses_and_loses_nothing(s, tmp_path):
    s.run("approvals", "approve", s.pending, settings={"token": s.token})
    assert s.later.result()["status"] == "succeeded"
    trails.covered(s)
    s.wardens[0].stop()
    s.run("agent", "token", "worker")
    before, archive = trail(s), tmp_path / "archive"
    changed = trails.copy_of(s, "UPDATE audit_events SET actor = 'x'")
    for path, settings, cause in [
        (archive, {}, "no checkpoint covers"),
        (archive, {"postgres_owner": None}, "postgres_owner"),
        (archive, {"signing_key": None}, "signing_key"),
        (archive, changed, "has faults"),
        (s.archives[0], {}, "exists"),
        (tmp_path / "no/folder", {}, "No such file"),
    ]:
        done = prune(s, path, audit_topic=False, **settings)
        assert (done.returncode != 0, cause in done.stderr) == (True, True), done
    unsent = trails.copy_of(s, "UPDATE audit_topic SET sent = 0")
    assert "nothing was pruned" in prune(s, archive, audit_topic=True, **unsent).stdout
    assert "nothing was pruned" in prune(s, archive, "30d").stdout
    assert (archive.exists(), trail(s)) == (False, before)


def test_a_deletion_cannot_pass_for_pruning(s):
    s.wardens[0].stop()
    first = trail(s)[0]
    end = {"chain": first["chain"], "length": first["seq"], "head": first["hash"]}
    record = {"type": "prune", "through": first["number"], "rows": "", "chains": [end]}
    line = trails.signed_line(s, "stranger", record)
    for change, finding in [
        (
            f"DELETE FROM audit_events WHERE id = {first['number']};"
            f"INSERT INTO audit_prunes VALUES ({first['number']}, '{line}')",
            f"event {first['seq']} (was removed|is the first that is missing)",
        ),
        ("DELETE FROM audit_prunes", "were removed"),
        (f"UPDATE requests SET result = '{{}}' WHERE id = '{s.row}'", "was changed, removed"),
        ("DELETE FROM requests WHERE pruned <> 0 AND prompt = ''", "was changed, removed"),
        (f"UPDATE requests SET pruned = 1 WHERE id = '{s.pending}'", "no signed record"),
    ]:
        done = verify_copy(s, change)
        assert (done.returncode, bool(re.search(finding, done.stdout))) == (1, True), done.stdout
    assert verify_copy(s).returncode == 0


def test_filters_and_counts_are_right_after_pruning_into_a_summed_book(stack):
    s = stack(RULES, QUICK | {"audit_topic": False}, executors=0)
    s.settings["audit_keys"] = [s.key("warden")[1]]
    for book in range(4):
        s.sql("SELECT setval('event_numbers', %s)", book * BOOK + 1)
        notes(s, 1)
        if book == 1:
            middle = now(s)
        notes(s, 2)
    wait_for_summaries(s)
    trails.covered(s)
    assert "with 4 requests" in prune(s, s.folder / "old.jsonl", middle).stdout

    allowed = [event for event in trail(s) if event["status"] == "allowed"]
    assert [event["number"] // BOOK for event in allowed] == [1, 1, 2, 2, 2, 3, 3, 3]
    assert json_lines(s.run("audit", "list", "--json", "--status=allowed").stdout) == allowed
    counts = json_lines(s.run("audit", "count", "--json", "--status=allowed").stdout)
    assert counts == [{"events": 8}]
    request_id = allowed[0]["payload"]["request_id"]
    assert allowed[0]["id"] in s.run("audit", "show", request_id).stdout
