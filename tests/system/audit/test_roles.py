"""The role that wardens serve as. That it suffices is shown by every other test's stack."""

import psycopg
import pytest

from harness.work import RULES


@pytest.fixture(scope="module")
def s(module_stack):
    s = module_stack(RULES, executors=0)
    s.result("worker", s.ask("worker", "note", {"text": "x"}))
    return s


def test_the_serving_role_cannot_change_the_record(s):
    kept = ["audit_blocks", "audit_index", "audit_chains", "rule_sets", "rule_files", "requests"]
    kept += ["audit_prunes", "audit_witnessed", "migrations"]
    changes = [f"{verb} {table}" for table in kept for verb in ("DELETE FROM", "TRUNCATE")]
    changes += [
        "UPDATE audit_blocks SET labels = ''",
        "UPDATE audit_chains SET writer = ''",
        "UPDATE rule_sets SET digest = ''",
        "UPDATE rule_files SET content = ''",
        "ALTER TABLE audit_blocks DISABLE TRIGGER append_only",
        "DROP TABLE audit_blocks",
        "SET session_replication_role = replica",
    ]
    with psycopg.connect(s.settings["postgres"], autocommit=True) as connection:
        assert connection.execute("SELECT count(*) FROM audit_events").fetchone()[0] > 0
        for change in changes:
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                connection.execute(change)
        with pytest.raises(psycopg.Error, match="append-only"):  # the head of another's chain
            connection.execute("UPDATE audit_chains SET length = length + 1")
    assert "can change the audit trail" not in s.wardens[0].log()


def test_a_warden_that_is_the_owner_says_so(s):
    warden = s.start_warden({"postgres": s.database})
    assert "can change the audit trail" in warden.log()
    warden.kill()


def test_a_role_that_cannot_be_restrained_is_refused(s):
    refused = s.run("migrate", settings={"postgres": s.database}, check=False)
    assert (refused.returncode, "name another user" in refused.stderr) == (1, True)


def test_serving_with_a_role_that_cannot_migrate_says_what_to_do(s):
    name = s.prefix + "new"
    owner = s.postgres.create_database(name)
    with psycopg.connect(owner) as connection:  # PostgreSQL 14 lets everybody create tables
        connection.execute("REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    own = {"postgres": s.postgres.address(name, s.prefix), "signing_key": s.key("warden")[0]}
    for cause in ("at version 0", "may not use this database"):
        said = s.run("serve", settings=own, check=False).stderr
        assert cause in said and "`warden migrate` with the setting `postgres_owner`" in said
        s.run("migrate", settings={"postgres": owner, "postgres_owner": None})
    s.run("migrate", settings=own | {"postgres_owner": owner})
    s.run("user", "list", settings=own)


def test_a_reader_gets_no_table(s):
    name = s.prefix + ' "reader'
    assert "CREATE ROLE" in s.run("migrate", "--reader", name, check=False).stderr
    s.sql(f'CREATE ROLE "{s.prefix} ""reader"')
    s.run("migrate", "--reader", name)
    may = "SELECT has_table_privilege(%s, %s, 'SELECT') AS may"
    relations = s.sql(
        "SELECT DISTINCT table_name FROM information_schema.tables WHERE table_schema = 'public'"
    )
    readable = [r["table_name"] for r in relations if s.sql(may, name, r["table_name"])[0]["may"]]
    assert sorted(readable) == ["audit_log", "request_log"]
