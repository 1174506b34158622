"""Postgres or Kafka is absent, away, silent or full; a topic is made anew."""

import signal
from contextlib import closing

import psycopg
import pytest
from confluent_kafka.admin import NewTopic

from harness import work
from harness.disk import Disk
from harness.programs import BIN, Process, wait_for
from harness.proxy import PostgresProxy
from harness.servers import Kafka, Postgres
from harness.stream import RULES, assert_each_once, stored, stream

# So that seconds outlast every time-out that minutes would.
HASTY = {
    "postgres_timeout": "2s",
    "kafka_properties": {
        "heartbeat.interval.ms": 300,
        "session.timeout.ms": 3000,
        "max.poll.interval.ms": 3000,
        "message.timeout.ms": 2000,
    },
}


@pytest.fixture
def disk(tmp_path):
    with closing(Disk(tmp_path, "128m")) as disk:
        yield disk


@pytest.fixture
def own_postgres(tmp_path, disk):
    postgres = Postgres(tmp_path, disk=disk.path)
    yield postgres.wait()
    postgres.stop()


@pytest.fixture
def absent_kafka(tmp_path):
    kafka = Kafka(tmp_path)
    kafka.stop()
    yield kafka
    kafka.stop()


@pytest.fixture
def proxy(servers):
    with closing(PostgresProxy(servers[1].port)) as proxy:
        yield proxy


def launch_warden(s):
    """Without the steps of start_warden() that need the servers."""
    own = {"listen": s.listen, "signing_key": s.key("warden")[0]}
    log = s.folder / f"launched-{len(s.wardens)}.log"
    s.wardens.append(Process([BIN / "warden", "serve"], log, s.env(own)))
    return s.wardens[-1]


def logs_again(process, text):
    """A condition that holds when the text has come once more."""
    before = process.log().count(text)
    return lambda: process.log().count(text) > before


def test_servers_that_come_late_and_go_away_are_waited_for(absent_kafka, own_postgres, stack):
    kafka, postgres = absent_kafka, own_postgres
    s = stack(RULES, HASTY, wardens=0, kafka=kafka, postgres=postgres)
    postgres.stop()
    impatient, warden = launch_warden(s), launch_warden(s)
    for each in s.wardens:
        each.wait_for_log("cannot connect to Postgres")
    assert impatient.stop() == 0
    postgres.start()
    warden.wait_for_log("cannot reach the topic")
    kafka.start()
    kafka.wait()
    s.run("topics", "--create")
    s.publish("requests.worker", *stream(0, 20))
    assert_each_once(s, 20)

    postgres.stop()
    dropped_out = logs_again(warden, "leaving group")
    s.publish("requests.worker", *stream(20, 20))
    wait_for(dropped_out, "the warden to lose its place in the group")

    kafka.stop()
    kept = logs_again(warden, "the messages are kept")
    postgres.start()
    wait_for(kept, "results that cannot be sent")
    kafka.start()
    kafka.wait()
    s.publish("requests.worker", *stream(40, 20))
    assert_each_once(s, 60)
    assert warden.running() and s.executors[0].running()


@pytest.mark.parametrize(
    ("change", "cause"), [("password=wrong", "password"), ("colour=red", "colour")]
)
def test_a_mistake_in_the_connection_string_is_not_waited_for(stack, change, cause):
    s = stack(RULES, wardens=0, executors=0)
    s.settings["postgres"] += f" {change}"
    warden = launch_warden(s)
    assert (warden.wait(), cause in warden.log()) == (1, True)


def test_a_full_database_delays_and_loses_nothing(own_postgres, disk, stack):
    s = stack(RULES, postgres=own_postgres)
    s.publish("requests.worker", *stream(0, 10))
    assert_each_once(s, 10)
    disk.fill()
    s.publish("requests.worker", *stream(10, 190))
    s.wardens[0].wait_for_log("No space left on device")
    assert stored(s) < 200
    disk.make_room()
    assert_each_once(s, 200)
    assert not work.events(s, "message.unusable")


def test_an_executor_with_a_full_disk_says_so_and_goes_on(disk, stack):
    tool = work.TOOLS["shell"] | {"sandbox": {"workspace": True}}
    s = stack(work.RULES | {"tools": work.TOOLS | {"shell": tool}}, executors=0)
    (disk.path / "workspaces").mkdir(0o700)
    folder, s.folder = s.folder, disk.path  # its key and its log are on that disk too
    s.start_executor({"executor.workspaces": disk.path / "workspaces"}, prefix=disk.enter)
    s.folder = folder

    def shell(script):
        return s.result("worker", s.ask("worker", "shell", {"script": script}, session_id="s"))

    assert shell("echo before >note")["status"] == "succeeded"
    disk.fill()
    refused = shell("echo during >note")
    assert refused["status"] == "failed" and "executor.disk_reserve" in refused["reason"]
    disk.make_room()
    assert shell("cat note")["output"]["stdout"] == "before\n"


def test_connections_that_fall_silent_or_break_at_a_commit_lose_nothing(proxy, stack):
    s = stack(RULES, HASTY, wardens=0)
    warden = s.start_warden({"postgres": proxy.reroute(s.settings["postgres"])})
    s.publish("requests.worker", *stream(0, 20))
    assert_each_once(s, 20)
    proxy.stall()
    proxy.traps += ["before", "after"] * 3
    s.publish("requests.worker", *stream(20, 60))
    assert_each_once(s, 80)
    assert len(proxy.sprung) == 6
    assert "silent for longer than postgres_timeout" in warden.log()


def test_a_statement_that_waits_for_a_lock_is_ended_and_tried_again(stack):
    s = stack(RULES, HASTY, executors=0)
    with psycopg.connect(s.database) as connection:
        connection.execute("LOCK TABLE requests")
        s.publish("requests.worker", *stream(1, 1))
        s.wardens[0].wait_for_log("intake: Postgres: canceling statement due to statement timeout")
    assert s.result("worker", "r1")["status"] == "allowed"


def test_on_a_slow_database_the_offsets_move_through_a_backlog(stack):
    s = stack(RULES, wardens=0, executors=0)
    s.run("migrate")
    s.run("topics", "--create")
    s.sql(
        "CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql"
        " AS 'BEGIN PERFORM pg_sleep(1); RETURN NULL; END';"
        "CREATE TRIGGER slow AFTER INSERT ON requests EXECUTE FUNCTION dawdle()"
    )
    s.publish("requests.worker", *stream(0, 12_000))
    s.start_warden()
    assert wait_for(lambda: max(s.committed("intake", "requests.worker"), 0)) < 6000


def test_an_outcome_that_waits_in_kafka_outlasts_its_lease(stack):
    s = stack(work.RULES, executors=0)
    executor = work.PlayedExecutor(s, "played")
    finished, lost = work.Work(s), work.Work(s)
    assert executor.claim(finished.job()) and executor.claim(lost.job())
    s.wardens[0].stop()
    executor.report(finished.job(), "Done.")

    with psycopg.connect(s.database) as connection:
        connection.execute("LOCK TABLE executors")  # no outcome can be checked
        s.start_warden({"lease": "1s"})
        s.sql("UPDATE requests SET due_at = now()")
        wait_for(lambda: s.sql("SELECT 1 FROM requests WHERE due_at < now() - interval '3s'"))
        assert not work.events(s, "job.lapsed")
    assert (finished.status(), lost.status()) == ("succeeded", "unknown")


def recreate(s, *topics):
    admin, names = s.kafka.admin(), [s.topic(topic) for topic in topics]
    known = admin.list_topics().topics
    for deleting in admin.delete_topics(names).values():
        deleting.result()
    fresh = [NewTopic(name, len(known[name].partitions)) for name in names]
    for creating in admin.create_topics(fresh).values():
        creating.result()
    del s.producer


@pytest.mark.parametrize(("more", "unseen"), [(10, False), (40, True)], ids=["short", "long"])
def test_topics_that_are_made_anew_are_read_from_their_start(stack, more, unseen):
    """A new topic that is long by the next fetch has the old offset too, so no fetch fails."""
    s = stack(RULES, wardens=0, executors=0)
    # With more, the one new job could fill its partition up to the executor's old offset.
    s.run("topics", "--create", "--partitions", 1)
    s.start_warden()
    s.start_executor()
    s.publish("requests.worker", *stream(0, 20))
    assert_each_once(s, 20)
    wait_for(lambda: s.committed("intake", "requests.worker") == 20)
    if unseen:
        s.wardens[0].signal(signal.SIGSTOP)
        recreate(s, "requests.worker")
    else:
        recreate(s, "requests.worker", "outcomes", "jobs.default")
    s.publish("requests.worker", *stream(20, more))
    s.wardens[0].signal(signal.SIGCONT)
    assert_each_once(s, 20 + more)
