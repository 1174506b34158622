"""The database: migrations, and what it refuses."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from harness.programs import ROOT, free_port, run

MIGRATIONS = sorted(path.name for path in (ROOT / "migrations").iterdir())
RULES = """
version: 1
agents: {one: {auth: topic, tools: [note]}}
tools: {note: {parameters: {}}}
rules: [{id: notes, tool: note, then: allow}]
"""


@pytest.fixture
def s(stack):
    return stack(RULES, wardens=0, executors=0)


def test_many_may_migrate_at_once(s):
    with ThreadPoolExecutor(6) as pool:
        runs = list(pool.map(lambda _: s.run("migrate"), range(6)))
    assert sum("migrated" in run.stderr for run in runs) == 1
    assert [row["name"] for row in s.sql("SELECT name FROM migrations ORDER BY 1")] == MIGRATIONS


def test_two_wardens_may_start_together_on_an_empty_database(s):
    s.run("topics", "--create")
    for _ in range(2):
        own = {"postgres": s.database, "signing_key": s.key("warden")[0]}
        s._serve("warden", s.wardens, own | {"listen": f"127.0.0.1:{free_port()}"})
    assert s.result("one", s.ask("one", "note", {}))["status"] == "allowed"
    assert [warden.running() for warden in s.wardens] == [True, True]


def test_commands_ask_for_the_migration(s):
    refused = s.run("audit", "verify", settings={"postgres": s.database}, check=False)
    assert "warden migrate" in refused.stderr
    s.run("migrate")
    s.run("audit", "verify")


@pytest.mark.parametrize("command", [["migrate"], ["serve"], ["audit", "verify"]], ids=" ".join)
def test_a_newer_database_is_refused(s, command):
    s.run("migrate")
    s.sql("INSERT INTO migrations (version, name) VALUES (%s, 'later')", len(MIGRATIONS) + 1)
    refused = s.run(*command, settings={"signing_key": s.key("warden")[0]}, check=False)
    assert refused.returncode != 0
    assert "newer than this warden" in refused.stderr


def test_the_trail_only_grows(s):
    s.start_warden()
    s.result("one", s.ask("one", "note", {}))
    for change in [
        "UPDATE audit_blocks SET labels = 'x'",
        "DELETE FROM audit_blocks",
        "DELETE FROM audit_index",
        "TRUNCATE audit_blocks",
        "DELETE FROM audit_chains",
    ]:
        with pytest.raises(psycopg.errors.RaiseException, match="append-only"):
            s.sql(change)


def test_a_connection_prepares_any_number_of_statements(s):
    program = "build/system/server/prepare_statements"
    run("make", "-s", program, cwd=ROOT, check=True, timeout=900)
    s.run("migrate")
    answers = run(ROOT / program, env=s.env(), check=True).stdout.splitlines()
    assert answers == 2 * [*map(str, range(300)), "300 prepared"]
