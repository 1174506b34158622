"""Compressed batches: ordinary ones are read, and no other stalls a partition or fills memory."""

import gzip
import json
import re
from pathlib import Path

import pytest
from confluent_kafka import Producer

from harness import batches, wait_for
from harness.programs import PATIENCE
from harness.work import RULES, Work, events

CODECS = "gzip", "snappy", "lz4", "zstd"
MB = 1_000_000


@pytest.fixture(scope="module")
def shared(module_stack):
    return module_stack(RULES)


def note(request_id, padding=0):
    request = {"request_id": request_id, "tool_name": "note", "parameters": {"text": "a"}}
    return json.dumps(request).encode() + b" " * padding


def send(s, topic, codec, *batches_of_bodies):
    sizes = dict.fromkeys(["message.max.bytes", "batch.size"], 900 * MB)
    own = {"compression.codec": codec, "linger.ms": 10_000, "batch.num.messages": MB}
    own |= {"queue.buffering.max.messages": MB, "bootstrap.servers": s.kafka.address}
    producer, errors = Producer(own | sizes), []
    producer.list_topics(s.topic(topic), PATIENCE)
    for bodies in batches_of_bodies:
        for body in bodies:
            producer.produce(
                s.topic(topic), body, partition=0, on_delivery=lambda error, _: errors.append(error)
            )
        assert producer.flush(PATIENCE) == 0
    assert not any(errors)


def passed_over(s, topic):
    """The offsets and reasons that the audit trail has, once the alerts say the same."""

    def among(found):
        ours = [each for each in found if each["source"]["topic"] == s.topic(topic)]
        return sorted((each["source"]["offset"], each["reason"]) for each in ours)

    audited = among(json.loads(event["payload"]) for event in events(s, "message.unusable"))
    wait_for(
        lambda: among(a for a in s.read("alerts") if a["kind"] == "unusable") == audited, "alerts"
    )
    return audited


def answered(s, last):
    s.result("worker", last)
    return [(result["request_id"], result["status"]) for result in s.read("results.worker")]


def peak_mb(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) // 1000


@pytest.mark.parametrize("codec", CODECS)
def test_ordinary_batches_are_read(shared, codec):
    names = [f"{codec}-{i}" for i in range(200)]
    send(shared, "requests.other", codec, [note(names[0])], [note(n, 5000) for n in names[1:]])
    shared.result("other", names[-1])
    results = [r for r in shared.read("results.other") if r["request_id"].startswith(codec)]
    assert [(r["request_id"], r["status"]) for r in results] == [(n, "allowed") for n in names]


def test_batches_that_are_too_large_are_passed_over(stack):
    s = stack(RULES, wardens=0, executors=0)
    s.run("topics", "--create")
    sizes = {"gzip": [200], "snappy": [18], "lz4": [110], "zstd": [110] + [17] * 40}
    for codec in CODECS:
        large = ([b"a" * size * MB] for size in sizes[codec])
        send(s, "requests.worker", codec, [note(f"{codec}-1")], *large, [note(f"{codec}-2")])
    send(s, "requests.worker", "zstd", [b"a" * MB] * 30, [b""] * 100_001, [note("last")])

    warden = s.start_warden()
    good = [f"{codec}-{i}" for codec in CODECS for i in (1, 2)] + ["last"]
    assert answered(s, "last") == [(name, "allowed") for name in good]
    *too_large, too_many = passed_over(s, "requests.worker")
    assert [offset for offset, _ in too_large] == [1, 4, 7, *range(10, 51), 52]
    assert {reason for _, reason in too_large} == {"a compressed batch unpacks to more than 16 MiB"}
    assert too_many == (82, "a compressed batch holds more than 100,000 records")
    assert peak_mb(warden) < 150


def test_a_backlog_keeps_its_order_around_them(stack):
    s = stack(RULES, wardens=0, executors=0)
    s.run("topics", "--create")
    names = [f"n{i}" for i in range(4200)]
    for start in range(0, len(names), 700):
        s.publish("requests.worker", *map(note, names[start : start + 700]))
        send(s, "requests.worker", "zstd", [b"a" * 17 * MB])
    s.publish("requests.worker", note("last"))

    s.start_warden()
    assert answered(s, "last") == [(name, "allowed") for name in [*names, "last"]]
    assert [offset for offset, _ in passed_over(s, "requests.worker")] == [*range(700, 4206, 701)]


def test_a_message_with_a_crowd_of_headers_counts_as_unsigned(shared):
    for count in 63, 64:
        headers = [("warden-agent", b"nobody")] + [("a", b"")] * count
        shared.publish("requests", note("a"), headers=headers)

    def reasons():
        return [alert["reason"] for alert in shared.read("alerts") if alert["kind"] == "forgery"]

    wait_for(lambda: len(reasons()) == 2, "both alerts")
    assert sorted('names "nobody"' in reason for reason in reasons()) == [False, True]


@pytest.mark.parametrize("codec", ["gzip", "lz4", "zstd"])
def test_one_fetch_that_unpacks_to_much_is_read_in_parts(stack, codec):
    s = stack(RULES, wardens=0, executors=0)
    s.run("topics", "--create")
    names = [f"n{i}" for i in range(20)]
    sizes = dict.fromkeys(["message.max.bytes", "batch.size"], 20 * MB)
    producer = Producer({"bootstrap.servers": s.kafka.address, "compression.codec": codec} | sizes)
    for name in names:  # librdkafka's own limit on reading ahead does not count headers
        producer.produce(s.topic("requests.worker"), note(name), headers={"a": b"a" * 15 * MB})
        assert producer.flush(PATIENCE) == 0

    warden = s.start_warden()
    assert answered(s, names[-1]) == [(name, "allowed") for name in names]
    assert passed_over(s, "requests.worker") == []
    assert peak_mb(warden) < 200


def test_batches_that_only_a_broker_can_read_stall_nothing(stack):
    s = stack(RULES, executors=0)
    topic = "requests.worker"
    two = batches.records(note("one"), note("two"))
    batches.send(s, topic, "gzip", 2, batches.in_two_streams("gzip", two))
    for count in 1, 11:
        lost = batches.records(*[note("lost")] * count)
        batches.send(s, topic, "snappy", count, batches.in_two_streams("snappy", lost))
    batches.send(s, topic, "gzip", 1, gzip.compress(batches.records(note("three"))) + b"more")
    s.publish(topic, note("four"))

    assert answered(s, "four") == [(name, "allowed") for name in ("one", "two", "three", "four")]
    assert passed_over(s, topic) == [(offset, "a compressed batch is damaged") for offset in (2, 3)]


def test_outcomes_and_jobs_go_on_as_well(shared):
    for topic in "outcomes", "jobs.default":
        send(shared, topic, "zstd", [b"a" * 110 * MB])
    works = [Work(shared) for _ in range(30)]  # so that one follows it in its partition
    assert {work.status() for work in works} == {"succeeded"}
    assert [offset for offset, _ in passed_over(shared, "outcomes")] == [0]
