"""Whatever crashes, every request gets one final result and no job starts twice."""

import signal
from collections import Counter

import psycopg
import pytest
from confluent_kafka import Consumer, TopicPartition

from harness.programs import wait_for
from harness.servers import Kafka
from harness.stream import RULES, assert_each_once, stored, stream

# The same name lets a restarted warden have its partitions back at once.
SAME_MEMBER = {"kafka_properties": {"group.instance.id": "the-warden"}}
BLOCKED = "SELECT 1 FROM pg_stat_activity WHERE datname = %s AND wait_event = 'relation'"


def test_killing_the_warden_in_mid_stream_loses_nothing(stack):
    s = stack(RULES, wardens=0, executors=2)
    open_at_kill = []
    for turn in range(3):
        warden = s.start_warden(SAME_MEMBER)
        s.publish("requests.worker", *stream(turn * 500, 500))
        wait_for(lambda turn=turn: stored(s) > turn * 500, "the stream to be under way")
        warden.kill()
        [done] = s.sql("SELECT count(*) FROM requests WHERE status IN ('allowed', 'succeeded')")
        open_at_kill.append((turn + 1) * 500 - done["count"])
    assert any(open_at_kill), "no kill fell in the middle of the stream"
    s.start_warden(SAME_MEMBER)
    assert_each_once(s, 1500)


def test_another_warden_takes_over(stack):
    s = stack(RULES, {"kafka_properties": {"session.timeout.ms": 6000}}, wardens=2)
    s.publish("requests.worker", *stream(0, 300))
    wait_for(lambda: stored(s), "the stream to be under way")
    s.wardens[1].kill()
    s.publish("requests.worker", *stream(0, 600))
    assert_each_once(s, 600)


def test_losing_postgres_connections_loses_nothing(stack):
    s = stack(RULES)
    ended = 0
    for turn in range(6):
        s.publish("requests.worker", *stream(turn * 100, 100))
        ended += len(
            s.sql(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
                " WHERE datname = current_database() AND application_name = 'warden'"
            )
        )
    assert ended
    assert_each_once(s, 600)


def test_reading_every_topic_again_runs_nothing_again(stack):
    s = stack(RULES)
    s.publish("requests.worker", *stream(0, 50))
    assert_each_once(s, 50)
    assert [process.stop() for process in s.executors + s.wardens] == [0, 0]
    for group, topic in [
        ("intake", "requests.worker"),
        ("outcomes", "outcomes"),
        ("executors.default", "jobs.default"),
    ]:
        consumer = Consumer({"bootstrap.servers": s.kafka.address, "group.id": s.topic(group)})
        partitions = consumer.list_topics(s.topic(topic)).topics[s.topic(topic)].partitions
        starts = [TopicPartition(s.topic(topic), number, 0) for number in partitions]
        consumer.commit(offsets=starts, asynchronous=False)
        consumer.close()
    s.start_warden()
    executor = s.start_executor()
    # Jobs and outcomes are sent at least once, so their topics may hold more than five.
    wait_for(lambda: executor.log().count("not ours to run") >= 5, "the jobs to be read again")

    def replayed():
        kinds = Counter(row["kind"] for row in s.sql("SELECT kind FROM audit_events"))
        return kinds["request.repeated"] == 50 and kinds["job.outcome_ignored"] >= 5

    wait_for(replayed, "both topics to be read again")
    assert_each_once(s, 50)


@pytest.fixture
def own_kafka(tmp_path):
    kafka = Kafka(tmp_path)
    try:
        yield kafka.wait()
    finally:
        kafka.stop()


def test_a_broker_that_hangs_does_not_keep_the_servers_from_stopping(stack, own_kafka):
    s = stack(RULES, kafka=own_kafka)
    s.publish("requests.worker", *stream(0, 20))
    assert_each_once(s, 20)
    s.publish("requests.worker", *stream(20, 9))
    wait_for(lambda: stored(s) > 20, "an offset that is yet to be committed")
    both = s.wardens + s.executors
    own_kafka.process.signal(signal.SIGSTOP)
    for process in both:
        process.signal(signal.SIGTERM)
    assert [process.wait() for process in both] == [0, 0]


def test_a_query_that_hangs_does_not_keep_the_warden_from_stopping(stack):
    s = stack(RULES, SAME_MEMBER, executors=0)
    with psycopg.connect(s.database) as connection:
        connection.execute("LOCK TABLE requests")
        s.publish("requests.worker", *stream(1, 1))
        wait_for(lambda: s.sql(BLOCKED, s.prefix), "a query to wait")
        assert s.wardens[0].stop() == 0
    assert "without the answers" in s.wardens[0].log()
    s.start_warden()
    assert s.result("worker", "r1")["status"] == "allowed"
