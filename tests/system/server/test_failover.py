"""Which Postgres a warden uses: a primary beside its standby, a read-only one, and PgBouncer."""

import os
import socket
from contextlib import contextmanager

import psycopg
import pytest

from harness import backup
from harness.agents import Agent, request
from harness.monitor import Monitor
from harness.programs import Process, free_port, wait_for
from harness.servers import Postgres
from harness.work import RULES

READY = 200, "ready", []
NO_POSTGRES = 503, "unready", ["postgres"]


def sql(postgres, statement):
    with psycopg.connect(postgres.address(), autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchone()[0] if cursor.description else None


def watched(stack, **options):
    monitor = Monitor()
    s = stack(RULES, {"monitor_listen": monitor.listen}, executors=0, **options)
    s.monitor = monitor
    return s


def assert_serves(s):
    s.monitor.wait_for_readiness(*READY)
    reply = Agent(s, s.agent_token("worker")).submit(request("note", {"text": "x"}))
    assert s.result("worker", reply.json["request_id"])["status"] == "allowed"


@pytest.fixture
def pair(stack, tmp_path):
    """A stack whose setting names a primary and its standby."""
    primary, standby = Postgres(tmp_path), None
    try:
        s = watched(stack, postgres=primary.wait(), wardens=0)
        s.run("migrate")
        standby = s.standby = backup.standby_of(primary, tmp_path / "standby")
        s.settings["postgres"] += f" host=127.0.0.1,127.0.0.1 port={primary.port},{standby.port}"
        s.start_warden()
        assert_serves(s)
        yield s
    finally:
        for server in filter(None, (primary, standby)):
            server.stop()


def test_a_restart_of_the_primary_leaves_no_warden_on_the_standby(pair):
    s = pair
    s.postgres.stop()
    s.monitor.wait_for_readiness(*NO_POSTGRES)
    s.run("agent", "list")  # a command that only reads may use the standby
    late = s.start_warden({"monitor_listen": None}, wait=False)
    late.wait_for_log("no server takes writes")
    s.postgres.start()
    s.postgres.wait()
    assert_serves(s)
    assert late.running()


@pytest.mark.parametrize("loses", [False, True])
def test_a_promoted_standby_is_used_unless_it_has_lost_commits(pair, loses):
    s = pair
    end = sql(s.postgres, "SELECT pg_current_wal_lsn()")
    wait_for(lambda: sql(s.standby, f"SELECT pg_last_wal_replay_lsn() >= '{end}'"))
    if loses:
        s.standby.stop()
        assert_serves(s)
    s.postgres.stop()
    if loses:
        s.standby.start()
    assert sql(s.standby.wait(), "SELECT pg_promote()")
    if loses:
        assert s.wardens[0].wait() == 1 and "`warden recover`" in s.wardens[0].log()
        s.run("recover", settings={"signing_key": s.key("warden")[0]})
        s.start_warden()
    assert_serves(s)


def test_a_server_that_turns_read_only_is_left_until_it_takes_writes(stack, tmp_path):
    postgres = Postgres(tmp_path)
    try:
        s = watched(stack, postgres=postgres.wait())
        assert_serves(s)
        sql(postgres, "ALTER SYSTEM SET default_transaction_read_only = on")
        sql(postgres, "SELECT pg_reload_conf()")
        s.monitor.wait_for_readiness(*NO_POSTGRES)
        assert "read-only" in s.run("doctor", "--servers", check=False).stdout
        sql(postgres, "ALTER SYSTEM RESET default_transaction_read_only")
        sql(postgres, "SELECT pg_reload_conf()")
        assert_serves(s)
    finally:
        postgres.stop()


def test_it_is_unready_while_requests_cannot_be_stored(stack):
    s = watched(stack)
    assert_serves(s)
    s.sql("ALTER TABLE requests ADD CONSTRAINT away CHECK (must(false, 'away') IS NULL) NOT VALID")
    s.ask("worker", "note", {"text": "x"})
    s.monitor.wait_for_readiness(503, "unready", ["intake"])
    s.sql("ALTER TABLE requests DROP CONSTRAINT away")
    assert_serves(s)
    s.sql(f"REVOKE INSERT ON requests FROM {s.prefix}")
    s.monitor.wait_for_readiness(*NO_POSTGRES)


def test_it_is_unready_while_its_consumer_cannot_join(stack):
    s = watched(stack, wardens=0)
    too_short = {"session.timeout.ms": 10, "heartbeat.interval.ms": 5}
    s.start_warden({"kafka_properties": too_short}).wait_for_log("Invalid session timeout")
    s.monitor.wait_for_readiness(503, "unready", ["intake"])


@contextmanager
def pgbouncer(s, mode):
    """The setting `postgres` for a way through it."""
    port = free_port()
    (s.folder / "users").write_text(f'"{s.prefix}" "{s.postgres.password}"\n')
    (s.folder / "pgbouncer.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={s.postgres.port}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        f"auth_type = scram-sha-256\nauth_file = users\npool_mode = {mode}\n"
    )
    s.folder.chmod(0o755)
    user = ["--user", "nobody"] if os.getuid() == 0 else []
    argv = ["/usr/sbin/pgbouncer", *user, "pgbouncer.ini"]
    process = Process(argv, s.folder / "pgbouncer.log", cwd=s.folder)

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        process.wait_until(listens, "it listens")
        yield f"{s.settings['postgres']} port={port}"
    finally:
        process.kill()


@pytest.mark.parametrize("mode", ["transaction", "statement"])
def test_the_doctor_fails_a_pooler_that_shares_connections(stack, mode):
    s = watched(stack, wardens=0)
    s.run("migrate")
    with pgbouncer(s, mode) as address:
        done = s.run(
            "doctor", "--servers", settings={"postgres": address, "kafka": None}, check=False
        )
    assert (done.returncode, "pool_mode to session" in " ".join(done.stdout.split())) == (1, True)


def test_a_pooler_in_session_mode_passes_and_works(stack):
    s = watched(stack, wardens=0)
    s.run("migrate")
    with pgbouncer(s, "session") as address:
        s.run("doctor", "--servers", settings={"postgres": address, "kafka": None})
        s.start_warden({"postgres": address})
        assert_serves(s)
